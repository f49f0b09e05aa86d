"""A miniature GPU package that has no entry, and NVIDIA's wheels for any major release of CUDA."""

import json
import os
from functools import cache

from gpuenv_gui.knowledge.components import dll_name
from tests.support.hooks import binary, printed
from tests.support.platforms import WINDOWS

FOLDER = "bin" if WINDOWS else "lib"
_NATIVE = "_native.pyd" if WINDOWS else "_native.so"
_INIT = f"""
import ctypes, os
ctypes.CDLL(os.path.join(os.path.dirname(__file__), "{_NATIVE}"))
"""
_LOADED_ON_LINUX = """
lines = [line for line in open("/proc/self/maps") if "/libcublas" in line or "/libcudnn" in line]
paths = {line.split(None, 5)[5].strip() for line in lines}
"""
_LOADED_ON_WINDOWS = """
import ctypes, _winapi
modules, size = (ctypes.c_void_p * 1024)(), ctypes.c_ulong()
ctypes.WinDLL("psapi").EnumProcessModules(ctypes.c_void_p(-1), modules, ctypes.sizeof(modules), ctypes.byref(size))
paths = {path for path in map(_winapi.GetModuleFileName, filter(None, modules)) if "cublas" in path or "cudnn" in path}
"""


def file_name(soname):
    return dll_name(soname) if WINDOWS else soname


@cache
def package(wheels, *sonames, name="fast-math", version="1.0", module="fastmath", rpath=(), requires=()):
    """Its import fails unless the loader finds these libraries."""
    native = binary(wheels, _NATIVE, "void *PyInit__native(void) { return 0; }", [*map(file_name, sonames)], rpath)
    return wheels.wheel(name, version, {f"{module}/__init__.py": _INIT, f"{module}/{_NATIVE}": native}, requires)


@cache
def cublas(wheels, version, requires=()):
    cuda = version.partition(".")[0]
    return _wheel(
        wheels, f"nvidia-cublas-cu{cuda}", version, [f"libcublasLt.so.{cuda}", f"libcublas.so.{cuda}"], requires
    )


@cache
def cudnn_8(wheels, version="8.9.7.29"):
    first, minor, patch = map(int, version.split(".")[:3])
    stamp = f"const int cudnn_ops_infer_version = {first << 16 | minor << 8 | patch};"
    sonames = ["libcudnn_ops_infer.so.8", "libcudnn_adv_infer.so.8", "libcudnn.so.8"]
    return _wheel(wheels, "nvidia-cudnn-cu12", version, sonames, ["nvidia-cublas-cu12"], stamp)


@cache
def with_cudnns_main_file(wheels, function):
    """Like CTranslate2 4.4, it carries that under another name, but none of the parts that it opens."""
    parts = "".join(f'const char *{part} = "libcudnn_{part}.so.8";' for part in ("ops_infer", "adv_infer"))
    main = "libcudnn-463fd6d5.so.8.9.7"
    files = {f"fastmath/{main}": wheels.library(main, f"{parts} int {function}(void) {{ return 0; }}")}
    source = f"int {function}(void); long PyInit__native(void) {{ return {function}(); }}"
    files[f"fastmath/{_NATIVE}"] = binary(wheels, _NATIVE, source, [main], ["$ORIGIN"])
    return wheels.wheel("fast-math", "1.0", {"fastmath/__init__.py": _INIT, **files})


def _wheel(wheels, name, version, sonames, requires, source=""):
    """The other libraries link to the first."""
    folder, (first, *others) = f"nvidia/{name.split('-')[1]}/{FOLDER}", map(file_name, sonames)
    source += f'char release[] = "{version}";'
    files = {
        f"{folder}/{first}": binary(wheels, first, source),
        **{f"{folder}/{other}": binary(wheels, other, source, [first], ["$ORIGIN"]) for other in others},
        "nvidia/__init__.py": "",
    }
    return wheels.wheel(name, version, files, requires)


def folders_loaded(computer, environment, code="import fastmath"):
    """Run the code, and return the folders in site-packages that cuBLAS and cuDNN have come from."""
    listing = _LOADED_ON_WINDOWS if WINDOWS else _LOADED_ON_LINUX
    paths = json.loads(printed(computer, environment, f"{code}\n{listing}\nimport json; print(json.dumps([*paths]))"))
    folders = (os.path.relpath(os.path.dirname(os.path.realpath(path)), environment.site) for path in paths)
    return {folder.replace(os.sep, "/") for folder in folders}


def imports(computer, environment, module="fastmath"):
    return computer.run([environment.python, "-B", "-c", f"import {module}"]).code == 0
