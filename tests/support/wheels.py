"""Miniature TensorFlow, PyTorch and CUDA wheels: real ELF files, linked and laid out as the real ones are."""

import base64
import hashlib
import random
import subprocess
import zipfile
from functools import cache

TENSORFLOW_PINS = {
    "nvidia-cublas-cu12": "12.5.3.2",
    "nvidia-cuda-nvcc-cu12": "12.5.82",
    "nvidia-cuda-runtime-cu12": "12.5.82",
    "nvidia-cudnn-cu12": "9.3.0.75",
    "nvidia-cufft-cu12": "11.2.3.61",
    "nvidia-cusolver-cu12": "11.6.3.83",
    "nvidia-cusparse-cu12": "12.5.1.3",
    "nvidia-nvjitlink-cu12": "12.5.82",
}
SEARCHED = ("cuda_runtime", "cublas", "cufft", "cusolver", "cusparse", "cudnn")
_PLAIN_LIBRARIES = {
    "cufft": "libcufft.so.11",
    "curand": "libcurand.so.10",
    "cuda_nvrtc": "libnvrtc.so.12",
    "cuda_cupti": "libcupti.so.12",
}

OPENER = """#include <dlfcn.h>
void *open_library(const char *name) { void *volatile handle = dlopen(name, RTLD_NOW); return handle; }
"""
_CUDNN = """#include <dlfcn.h>
unsigned long cudnnGetCudartVersion(void) { return %d; }
unsigned long cudnnGetVersion(void) {
    dlopen("libcudnn_ops.so.9", RTLD_NOW);
    return *(unsigned long *)dlsym(dlopen("libcudnn_graph.so.9", RTLD_NOW), "version");
}
"""
# Like the real one, it opens its libraries by name from native code. It can't compute.
_TENSORFLOW = """
import ctypes, os
_native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "..", "libtensorflow_framework.so.2"))
_native.open_library.restype = ctypes.c_void_p
_NAMES = "cudart.so.12 cublas.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12 cudnn.so.9".split()
usable = all([_native.open_library(b"lib" + name.encode()) for name in _NAMES])
cudnn = ctypes.CDLL("libcudnn.so.9").cudnnGetVersion() if usable else None
_maps = [line for line in open("/proc/self/maps") if "/libcu" in line or "/libnvJ" in line]
loaded = sorted({line.split(None, 5)[5].strip() for line in _maps})
"""


class Wheels:
    pins = TENSORFLOW_PINS

    def __init__(self, folder):
        self._folder = folder
        self.cuda = cache(self._cuda)
        self.tensorflow = cache(self._tensorflow)
        self.torch = cache(self._torch)

    def pinned(self):
        return [self.cuda(name, version) for name, version in self.pins.items()]

    def wheel(self, name, version, files, requires=()):
        stem = f"{name.replace('-', '_')}-{version}"
        info = f"{stem}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        files = {
            **files,
            f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {line}\n" for line in requires),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files = {path: data if isinstance(data, bytes) else data.encode() for path, data in files.items()}
        record = "".join(f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items())
        files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
        target = self._folder / hashlib.sha256(record.encode()).hexdigest()[:8] / f"{stem}-py3-none-any.whl"
        target.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(target, "w") as archive:
            for path, data in files.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = (0o100755 if "/bin/" in path else 0o100644) << 16
                archive.writestr(entry, data)
        return target

    def library(self, soname, source="", needs=(), runpath=(), rpath=()):
        """`needs` are sonames."""
        build = self._folder / "build"
        build.mkdir(exist_ok=True)
        for needed in needs:
            if not (build / needed).exists():
                self.library(needed)
        flags = [f"-Wl,-soname,{soname},--no-as-needed", f"-L{build}", *(f"-l:{needed}" for needed in needs)]
        if runpath or rpath:
            flags.append(f"-Wl,--{'enable' if runpath else 'disable'}-new-dtags,-rpath,{':'.join(runpath or rpath)}")
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-xnone", *flags, "-Wl,--allow-shlib-undefined", "-ldl"]
        subprocess.run([*command, "-o", build / soname], input=source, text=True, check=True)
        return (build / soname).read_bytes()

    def _cuda(self, name, version):
        folder = name.removeprefix("nvidia-").rpartition("-")[0].replace("-", "_")
        first, minor, patch = map(int, version.split(".")[:3])
        requires, files = [], {}

        def add(soname, source="", needs=(), beside=()):
            runpath = ["$ORIGIN", *(f"$ORIGIN/../../{other}/lib" for other in beside)]
            files[f"lib/{soname}"] = self.library(soname, f'char release[] = "{version}";\n{source}', needs, runpath)

        if folder == "cuda_runtime":
            add("libcudart.so.12")
            files["include/cuda_fp16.h"] = "/* */"
        elif folder in _PLAIN_LIBRARIES:
            add(_PLAIN_LIBRARIES[folder])
        elif folder == "cublas":
            add("libcublasLt.so.12")
            add("libcublas.so.12", _offers("cublasSince", minor), ["libcublasLt.so.12"])
        elif folder == "nvjitlink":
            add("libnvJitLink.so.12", _offers("__nvJitLinkCreate", minor))
        elif folder == "cusparse":
            add("libcusparse.so.12", _calls("__nvJitLinkCreate", minor), ["libnvJitLink.so.12"], ["nvjitlink"])
            requires = ["nvidia-nvjitlink-cu12"]
        elif folder == "cusolver":
            needs = ["libcublas.so.12", "libnvJitLink.so.12", "libcusparse.so.12"]
            add("libcusolver.so.11", _calls("cublasSince", minor - 1), needs, ["cublas", "nvjitlink", "cusparse"])
            requires = ["nvidia-cublas-cu12", "nvidia-nvjitlink-cu12", "nvidia-cusparse-cu12"]
        elif folder == "cudnn":
            stamp = f"const int cudnn_graph_version = {first << 16 | minor << 8 | patch};"
            add("libcudnn_graph.so.9", f"{stamp} unsigned long version = {first * 10000 + minor * 100 + patch};")
            add("libcudnn_ops.so.9", needs=["libcudnn_graph.so.9"])
            add("libcudnn.so.9", _CUDNN % (int(name[-2:]) * 1000))
            files[f"include/only_in_{minor}/cudnn.h"] = "/* */"
            files["lib/ballast"] = random.Random(0).randbytes(1_500_000)  # long enough to watch it download
            requires = ["nvidia-cublas-cu12"] if name.endswith("12") else []
        elif folder == "cuda_nvcc":
            files = {"bin/ptxas": compiler_script(f"{first}.{minor}"), "nvvm/libdevice/libdevice.10.bc": "BC"}
        files = {f"nvidia/{folder}/{path}": data for path, data in {**files, "__init__.py": ""}.items()}
        return self.wheel(name, version, {**files, "nvidia/__init__.py": ""}, requires)

    def _tensorflow(self, version="2.19.1", searched=SEARCHED):
        runpath = ["$ORIGIN", *(f"$ORIGIN/../nvidia/{folder}/lib" for folder in searched)]
        facts = [
            ("cuda_compute_capabilities", ["sm_60", "sm_70", "sm_80", "sm_89", "compute_90"]),
            ("cuda_version", "12.5.1"),
            ("cudnn_version", "9"),
            ("is_cuda_build", True),
        ]
        files = {
            "tensorflow/__init__.py": "from tensorflow.python import cudnn, loaded, usable\n",
            "tensorflow/python/__init__.py": _TENSORFLOW,
            "tensorflow/python/platform/build_info.py": f"build_info = collections.OrderedDict({facts})\n",
            "tensorflow/libtensorflow_framework.so.2": self.library(
                "libtensorflow_framework.so.2", OPENER, runpath=runpath
            ),
        }
        requires = [f'{name}=={pin}; extra == "and-cuda"' for name, pin in TENSORFLOW_PINS.items()]
        return self.wheel("tensorflow", version, files, requires)

    def _torch(self, version, cuda, pins):
        """`pins` are (name, version) pairs."""
        needs = ["libcudnn.so.9", *(["libcublas.so.12", "libcusparse.so.12"] if cuda.startswith("12") else [])]
        rpath = [f"$ORIGIN/../../nvidia/{folder}/lib" for folder in SEARCHED]
        files = {
            "torch/version.py": f"__version__ = '{version}'\ncuda: Optional[str] = '{cuda}'\n",
            "torch/lib/libtorch_cuda.so": self.library("libtorch_cuda.so", needs=needs, rpath=rpath),
            "torch/lib/libtorch_python.so": self.library("libtorch_python.so", 'char list[] = "\\0sm_75 sm_86 sm_90";'),
        }
        return self.wheel("torch", version, files, [f"{name}=={pin}" for name, pin in pins])


def _offers(function, minor):
    return "".join(f"int {function}_12_{number};" for number in range(minor + 1))


def _calls(function, minor):
    return f"extern int {function}_12_{minor}; int *use = &{function}_12_{minor};"


def compiler_script(release):
    return f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.82'\n"


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        for entry in archive.infolist():
            archive.extract(entry, folder)
            (folder / entry.filename).chmod(entry.external_attr >> 16 & 0o777)


def _digest(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
