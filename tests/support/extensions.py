"""Miniatures of GPU packages that have no entry, and of a PyTorch that they can really be imported with."""

import struct
import sysconfig

from tests.support.wheels import OPENER, TENSORFLOW_PINS

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
OLD, NEW, KEPT = "_ZN3c104cuda9SetDeviceEa", "_ZN3c104cuda9SetDeviceEab", "_ZN2at5emptyEv"
_TORCH_WHEELS = ("nvidia-cuda-runtime-cu12", "nvidia-cublas-cu12")
_TORCH = """import ctypes, glob, os
for _path in sorted(glob.glob(os.path.join(os.path.dirname(__file__), "lib", "*.so"))):
    ctypes.CDLL(_path)
"""
_MODULE = """
static struct { long head[5]; const char *name, *doc; long size; void *rest[5]; } definition = {{1}, "%s", 0, -1};
void *PyModule_Create2(void *, int);
void *PyInit_%s(void) { return PyModule_Create2(&definition, 1013); }
"""
_FLAGS = {"": 0, "a": 0x100000, "f": 0x200000}


def fatbin(*targets, ptx=(8, 4)):
    """Return C source for a section with code for these targets, such as sm_90a and compute_80."""
    entries = b""
    for target in targets:
        kind, number = target.split("_")
        major, minor = ptx if kind == "compute" else (1, 7)
        fields = (
            1 + (kind == "sm"),
            64,
            0,
            minor,
            major,
            int(number.rstrip("af")),
            _FLAGS[number.lstrip("0123456789")],
        )
        entries += struct.pack("<H2xIQ8xHHI8xQ16x", *fields)
    data = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    return f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{",".join(map(str, data))}}};'


def defining(*functions):
    return "".join(f"int {function}(void) {{ return 0; }}" for function in functions)


def calling(*functions):
    declared = "".join(f"int {function}(void);" for function in functions)
    return f"{declared} int call(void) {{ return {'+'.join(['0', *(f'{name}()' for name in functions)])}; }}"


def naming(*texts):
    return "\n" + OPENER + "".join(f'const char *text_{number} = "{text}";' for number, text in enumerate(texts))


class Extensions:
    def __init__(self, wheels):
        self._wheels = wheels
        self.library = wheels.library

    def nvidia(self, *names):
        return [self._wheels.cuda(name, TENSORFLOW_PINS[name]) for name in names or _TORCH_WHEELS]

    def torch(self, version="2.8.0", cuda="12.4"):
        """Return a PyTorch that defines NEW and KEPT, with NVIDIA's wheels unless it is for the CPU."""
        files = {
            "torch/__init__.py": _TORCH,
            "torch/version.py": f"cuda = {cuda!r}\n",
            "torch/lib/libtorch_cpu.so": self.library("libtorch_cpu.so", defining(NEW, KEPT)),
            "torch/lib/libtorch_python.so": self.library(
                "libtorch_python.so", 'char list[] = "\\0sm_61 sm_86 sm_120";', ["libtorch_cpu.so"], ["$ORIGIN"]
            ),
        }
        if not cuda:
            return [self._wheels.wheel("torch", version, files)]
        rpath = [f"$ORIGIN/../../nvidia/{folder}/lib" for folder in ("cuda_runtime", "cublas")]
        needs = ["libcudart.so.12", "libcublas.so.12"]
        files["torch/lib/libtorch_cuda.so"] = self.library("libtorch_cuda.so", needs=needs, rpath=rpath)
        return [self._wheels.wheel("torch", version, files, _TORCH_WHEELS), *self.nvidia()]

    def extension(self, source="", needs=(), name="_C", runpath=()):
        """Return a module that Python can import."""
        return self.library(f"{name}.so", source + _MODULE % (name, name), needs, runpath)

    def for_torch(self, *functions, name="_C", targets=("sm_86",), needs=()):
        return self.extension(
            calling(*functions) + fatbin(*targets), ["libtorch_cpu.so", "libtorch_cuda.so", *needs], name
        )

    def package(self, start, files, requires=(), name="kernels"):
        """Return the package whose __init__.py is `start`."""
        files = {f"{name}/{path}": data for path, data in {"__init__.py": start, **files}.items()}
        return self._wheels.wheel(name, "1.0", files, requires)

    def application(self, *requires):
        return self._wheels.wheel("studio", "1.0", {"studio/__init__.py": ""}, requires)


def said(computer, environment):
    """Return the code and the severity of each finding about a GPU package."""
    findings = computer.on(environment, "check").json["findings"]
    return [(found["code"], found["severity"]) for found in findings if found["package"]]


def import_error(computer, environment, code="import kernels"):
    """Run the code, and return what it printed if it failed."""
    done = computer.run([environment.python, "-B", "-c", code])
    return done.err if done.code else None
