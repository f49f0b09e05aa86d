"""The start-up hook under real TensorFlow, JAX, ONNX Runtime and cuDNN, judged by what the process maps."""

import json
import os

from tests.support.hooks import as_first_released
from tests.support.installing import install_from_pypi

OPENS_CUDNN = "import ctypes; ctypes.CDLL('libcudnn.so.9').cudnnGetVersion()"
WITH_CFFI = "import cffi; cudnn = cffi.FFI().dlopen('libcudnn.so.9')"
# A session can't start on the stand-in driver, so this opens cuDNN from native code, as its provider would.
ONNXRUNTIME = "import ctypes, onnxruntime; ctypes.CDLL(None).dlopen(b'libcudnn.so.9', 2)"
JAX_PLUGIN = "from jax_cuda12_plugin import _versions; _versions.cudnn_get_version()"
REPORT = """
import ctypes, json, tensorflow
gpus = len(tensorflow.config.list_physical_devices("GPU"))
version = ctypes.CDLL("libcudnn.so.9").cudnnGetVersion()
files = [line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "libcudnn" in line]
print("\\n" + json.dumps([gpus, version, files]))
"""


def loaded_after(computer, environment, first):
    """Run `first`, then return TensorFlow's GPUs, its cuDNN's version, and the folders of cuDNN's files."""
    done = computer.run([environment.python, "-B", "-c", f"{first}\n{REPORT}"])
    assert done.code == 0, done.err
    gpus, version, files = json.loads(done.out.splitlines()[-1])
    return gpus, version, set(map(os.path.dirname, files))


def test_the_repair_holds_in_any_import_order(online, from_pypi, stale):
    environment = from_pypi("tensorflow[and-cuda]==2.19.1")
    online.search_first(stale / "cudnn/lib")
    assert online.on(environment, "fix", "--yes").codes() == []
    # ONNX Runtime comes later, and finds the rest of CUDA as it would a toolkit's, so it gets no hook of its own.
    install_from_pypi(environment.python, "onnxruntime-gpu==1.22.0", "cffi")
    for folder in environment.site.glob("nvidia/*/lib"):
        if folder.parent.name != "cudnn":
            online.search_first(folder)
    wheel = environment.site / "nvidia/cudnn/lib"
    for first in (
        ONNXRUNTIME,
        f"import onnxruntime; onnxruntime.preload_dlls(); {OPENS_CUDNN}",
        OPENS_CUDNN,
        WITH_CFFI,
    ):
        assert loaded_after(online, environment, first) == (1, 90300, {str(wheel)})
    checked = online.on(environment, "check")
    assert checked.codes() == []
    assert checked.libraries("onnxruntime")["libcudnn.so.9"]["path"] == str(wheel / "libcudnn.so.9")

    as_first_released(environment)
    assert str(stale / "cudnn/lib") in loaded_after(online, environment, ONNXRUNTIME)[2]
    assert online.on(environment, "check").codes() == ["hook-bypassed"]


def test_jax_gets_the_parts_of_its_own_cudnn(online, from_pypi, stale):
    environment = from_pypi("jax[cuda12]==0.4.38", "nvidia-cudnn-cu12==9.3.0.75")
    online.search_first(stale / "cudnn/lib")
    create = "import ctypes; ctypes.CDLL('libcudnn.so.9').cudnnCreate(ctypes.byref(ctypes.c_void_p()))"
    command = [environment.python, "-B", "-c", f"{JAX_PLUGIN}; {create}"]
    assert "Could not load symbol" in online.run(command).err
    assert online.on(environment, "check").codes() == ["cudnn-version-mismatch"]
    assert online.on(environment, "fix", "--yes", "--offline").codes() == []
    assert online.run(command).code == 0


def test_the_hook_steps_aside_for_a_later_install(online, from_pypi, stale):
    environment = from_pypi("tensorflow[and-cuda]==2.19.1")
    plain = dict(online.environ)
    online.search_first(stale / "cudnn/lib")
    assert online.on(environment, "fix", "--yes").codes() == []
    install_from_pypi(environment.python, "--reinstall", "--no-deps", "nvidia-cudnn-cu12==9.3.0.75")
    assert loaded_after(online, environment, "")[1] == 90300

    online.environ.update(plain)
    install_from_pypi(environment.python, "--target", online.folder / "own", "--no-deps", "nvidia-cudnn-cu12==9.3.0.75")
    online.search_first(own := online.folder / "own/nvidia/cudnn/lib")
    install_from_pypi(environment.python, "--no-deps", "nvidia-cudnn-cu12==9.1.0.70")
    assert loaded_after(online, environment, "") == (1, 90300, {str(own)})
    assert online.on(environment, "check").finding("hook-outdated")["severity"] == "info"
    fixed = online.on(environment, "fix", "--yes", "--offline")
    assert fixed.codes() == []
    assert [step["kind"] for step in fixed.json["steps"]] == ["remove"]
    assert list(environment.site.glob("_gpuenv_hook*")) == []
