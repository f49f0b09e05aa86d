"""Miniatures of the add-ons that have an entry: the names and links of their binaries, and the files that are read."""

import itertools
import struct

from tests.support.wheels import OPENER, TENSORFLOW_PINS

GTX_1080 = ("NVIDIA GeForce GTX 1080", "6.1", 8192)
RTX_5090 = ("NVIDIA GeForce RTX 5090", "12.0", 32768)
_IMPORT_TORCH = ("bitsandbytes", "xformers", "sageattention", "vllm", "deepspeed", "torch_scatter", "mmcv")
_NUMBERS = itertools.count()  # libraries with one soname would pass for each other
_TORCH_NEEDS = ("cuda-runtime", "cublas", "cudnn", "cusparse", "nvjitlink")


def gpu_code(*targets):
    """Return C source for a section with machine code for these GPUs, such as 86."""
    entries = b"".join(struct.pack("<H2xIQ12xI8xQ16x", 2, 64, 0, target, 0) for target in targets)
    data = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    return f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{",".join(map(str, data))}}};'


class AddOns:
    def __init__(self, wheels):
        self._wheels = wheels

    def torch(self, cuda="12.4", **pins):
        """Return PyTorch and NVIDIA's wheels for it. `pins` are further requirements."""
        needed = [(name, TENSORFLOW_PINS[name]) for name in (f"nvidia-{part}-cu12" for part in _TORCH_NEEDS)]
        torch = self._wheels.torch("2.6.0", cuda, (*needed, *pins.items()))
        return [torch, *(self._wheels.cuda(*pin) for pin in needed)]

    def package(self, name, version, module, files=None, requires=()):
        start = "import torch" if module in _IMPORT_TORCH else ""
        files = {f"{module}/{path}": data for path, data in {"__init__.py": start, **(files or {})}.items()}
        return self._wheels.wheel(name, version, files, requires)

    def for_cpu(self, *needs):
        return self._wheels.library(f"plain_{next(_NUMBERS)}.so", "int compute;", needs)

    def for_cuda(self, *needs, targets=(61, 75, 86), names=()):
        """Return a library that holds GPU code and the `names` of libraries that it may open."""
        texts = "".join(f'const char *name_{number} = "{name}";' for number, name in enumerate(names))
        return self._wheels.library(f"cuda_{next(_NUMBERS)}.so", OPENER + gpu_code(*targets) + texts, needs)

    def unloadable(self):
        """Return a binary for another CUDA and another GPU."""
        return self.for_cuda("libcudart.so.11.0", targets=(90,))

    def bitsandbytes(self, *cudas, version="0.45.5", source="", suffix="so"):
        files = {"cextension.py": source, "libbitsandbytes_cpu.so": self.for_cpu()}
        for cuda in cudas:
            library = self.for_cuda("libcublas.so.12") if cuda.startswith("12") else self.unloadable()
            files[f"libbitsandbytes_cuda{cuda}.{suffix}"] = library
        return self.package("bitsandbytes", version, "bitsandbytes", files)

    def triton(self, version="3.2.0"):
        return self.package("triton", version, "triton", {"runtime/build.py": 'cc = os.environ.get("CC")'})


def about(run, package):
    """Return the code and the severity of each finding about this distribution."""
    return [(found["code"], found["severity"]) for found in run.json["findings"] if found["package"] == package]


def finding_about(run, package):
    (finding,) = (found for found in run.json["findings"] if found["package"] == package)
    return finding
