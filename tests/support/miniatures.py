"""Miniatures of the other frameworks, and of old TensorFlow. Importing one opens its libraries as the real one does."""

import os
from functools import cache

from tests.support.platforms import WINDOWS
from tests.support.wheels import OPENER, TENSORFLOW_PINS

CUDA_12 = {
    **TENSORFLOW_PINS,
    "nvidia-curand-cu12": "10.3.6.82",
    "nvidia-cuda-nvrtc-cu12": "12.5.82",
    "nvidia-cuda-cupti-cu12": "12.5.82",
}
CUDA_10 = [f"lib{name}.so.10.0" for name in ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse")]
_MATHS = ["libcublas.so.12", "libcufft.so.11", "libcusparse.so.12", "libcusolver.so.11"]
_START = """
import ctypes, os
import {trigger}
_native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), {binary!r}))
_native.open_library.restype = ctypes.c_void_p
assert all(_native.open_library(name.encode()) for name in {names!r})
if any("libcudnn" in line for line in open("/proc/self/maps")):
    ctypes.CDLL("libcudnn.so." + {cudnn!r}).cudnnGetVersion()
_maps = [line for line in open("/proc/self/maps") if "/libcu" in line or "/libnv" in line]
loaded = sorted({{line.split(None, 5)[5].strip() for line in _maps}})
"""


class Miniatures:
    def __init__(self, wheels):
        self._wheels = wheels
        self._library = cache(wheels.library)

    def cuda_12(self):
        return [self._wheels.cuda(*pin) for pin in CUDA_12.items()]

    def plain(self, name, version, *requires):
        return self._wheels.wheel(name, version, {f"{name.replace('-', '_')}/__init__.py": f"# {version}"}, requires)

    def onnxruntime(self, version="1.22.0", gpu=True):
        files = {
            "onnxruntime/capi/__init__.py": "",
            "onnxruntime/capi/onnxruntime_pybind11_state.so": self._library(
                "state.so", f"char a[{9000 * gpu + 1}] = {{1}};"
            ),
            "onnxruntime/__init__.py": "loaded = []",
        }
        if not gpu:
            return self._wheels.wheel("onnxruntime", version, files)
        provider = "libonnxruntime_providers_cuda.so"
        needs = ("libcublas.so.12", "libcurand.so.10", "libcufft.so.11", "libcudart.so.12", "libcudnn.so.9")
        files[f"onnxruntime/capi/{provider}"] = self._library(provider, OPENER, needs)
        files["onnxruntime/__init__.py"] = _start("onnxruntime.capi", f"capi/{provider}", [])
        extras = [f'nvidia-{name}-cu12~={bound}; extra == "cuda"' for name, bound in _ONNXRUNTIME_EXTRA.items()]
        requires = [*extras, 'nvidia-cudnn-cu12~=9.0; extra == "cudnn"', 'nvidia-cublas-cu12; extra == "cudnn"']
        return self._wheels.wheel("onnxruntime-gpu", version, files, requires)

    def cupy(self, package="cupy-cuda12x", version="13.6.0"):
        binary = "../cupy_backends/cuda/libs/cublas.so"
        files = {
            "cupy/__init__.py": _start("cupy._environment", binary, [*_MATHS, "libcurand.so.10", "libnvrtc.so.12"]),
            "cupy/_environment.py": "",
            "cupy/.data/_wheel.json": f'{{"cuda": "{package[-3:-1]}.x"}}',
            binary[3:]: self._library("cublas.so", f"{OPENER} char a[{int(package[-3:-1]) * 900}] = {{1}};"),
        }
        return self._wheels.wheel(package, version, files)

    def paddle(self):
        names = [f"lib{name}.so" for name in ("cublas", "curand", "cusparse", "cusolver", "cudnn")]
        files = {
            "paddle/__init__.py": _start("paddle.version", "libs/libphi.so", names),
            "paddle/version/__init__.py": "cuda_version     = '12.0'\ncudnn_version    = '9.1.0'\n",
            "paddle/libs/libphi.so": self._library("libphi.so", OPENER, runpath=("$ORIGIN",)),
        }
        return self._wheels.wheel("paddlepaddle-gpu", "2.6.2.post120", files)

    def jax(self, version="0.5.3", cuda=True):
        """jax, jaxlib, and with `cuda` the plugin's two packages."""
        names = ["libcudart.so.12", "libcudnn.so.9", "libcupti.so.12", *_MATHS]
        start = _start("jax._src", "../jax_cuda12_plugin/_versions.so", names)
        requires = [f"jaxlib=={version}", f'jax-cuda12-plugin[with-cuda]=={version}; extra == "cuda12"']
        core = [
            self._wheels.wheel("jax", version, {"jax/__init__.py": start, "jax/_src/__init__.py": ""}, requires),
            self.plain("jaxlib", version),
        ]
        if not cuda:
            return core
        folders = ("cuda_runtime", "cudnn", "cuda_cupti", "cublas", "cufft", "cusparse", "cusolver")
        checker = self._library(
            "_versions.so", OPENER, rpath=tuple(f"$ORIGIN/../nvidia/{folder}/lib" for folder in folders)
        )
        extra = [f'{name}>={pin}; extra == "with-cuda"' for name, pin in CUDA_12.items() if "curand" not in name]
        pjrt = {"jax_plugins/xla_cuda12/xla_cuda_plugin.so": self._library("xla_cuda_plugin.so")}
        plugin = {"jax_cuda12_plugin/_versions.so": checker}
        return [
            *core,
            self._wheels.wheel("jax-cuda12-plugin", version, plugin, [f"jax-cuda12-pjrt=={version}", *extra]),
            self._wheels.wheel("jax-cuda12-pjrt", version, pjrt),
        ]

    def old_tensorflow(self, version):
        """For CUDA 10.0 and cuDNN 7.6. It names no folder of libraries."""
        binary = "../tensorflow_core/libtensorflow_framework.so.1"
        files = {
            "tensorflow/__init__.py": _start("tensorflow.python", binary, [*CUDA_10, "libcudnn.so.7"], "7"),
            "tensorflow/python/__init__.py": "",
            "tensorflow_core/python/platform/build_info.py": "is_cuda_build = True\ncuda_version_number = '10.0'\n",
            binary[3:]: self._library("libtensorflow_framework.so.1", OPENER, runpath=("$ORIGIN",)),
        }
        return self._wheels.wheel("tensorflow-gpu", version, files)

    def cuda_10(self, folder, cudnn, *, with_cuda=True):
        """Lays libraries out as a toolkit or conda does. Only the cuDNN's own code tells its version."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in CUDA_10 if with_cuda else ():
            (folder / name).write_bytes(self._library(name))
        source = f"unsigned long cudnnGetVersion(void) {{ return {cudnn}; }}"
        (folder / "libcudnn.so.7").write_bytes(self._library("libcudnn.so.7", source))
        return folder


_ONNXRUNTIME_EXTRA = {"cuda-runtime": "12.0", "cufft": "11.0", "curand": "10.0"}


def _start(trigger, binary, names, cudnn="9"):
    return _START.format(trigger=trigger, binary=binary, names=names, cudnn=cudnn)


def assert_loads_what_was_predicted(computer, environment, framework):
    checked = computer.on(environment, "check")
    assert (checked.code, checked.codes()) == (0, [])
    code = f"import json, {framework}; print(json.dumps({framework}.loaded))"
    done = computer.run([environment.python, "-B", "-c", code])
    assert done.code == 0, done.err
    predicted = {os.path.realpath(library["path"]) for library in checked.libraries(framework).values()}
    # A hook may load more than the framework goes on to use.
    assert predicted <= set(done.json)
    assert predicted


def fix_and_undo(computer, environment, framework, *options):
    """Holds a repair to all its promises, and returns its result."""
    before = environment.contents()
    fixed = computer.on(environment, "fix", "--yes", *options)
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert_loads_what_was_predicted(computer, environment, framework)
    assert computer.on(environment, "undo", "--yes").code == 0
    assert environment.contents() == before
    return fixed


BUILT_FOR_NUMPY_1 = "2.10.1" if WINDOWS else "2.17.1"
