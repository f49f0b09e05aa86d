"""Has a real framework open its CUDA libraries, and says which files its process then maps."""

import json
import os

# Each makes the framework's own code open the libraries. A driver that can't compute stops none of them.
START_SCRIPTS = {
    "tensorflow": """
import tensorflow as tf
assert len(tf.config.experimental.list_physical_devices("GPU")) == 1
""",
    "torch": """
import torch
torch.backends.cudnn.version()
ctypes.CDLL(glob.glob(torch.__path__[0] + "/lib/libtorch_cuda*.so")[0])
for path in glob.glob(torch.__path__[0] + "/lib/libtorch_cuda_linalg.so"):
    ctypes.CDLL(path)
""",
    "jax": """
import jax
plugin = importlib.import_module("jax_plugins." + next(pkgutil.iter_modules(__import__("jax_plugins").__path__)).name)
getattr(plugin, "_load_nvidia_libraries", lambda: None)()
versions = importlib.import_module(plugin.__name__.replace("jax_plugins.xla", "jax") + "_plugin._versions")
for name in "cudnn cufft cupti cublas cusparse cusolver cuda_runtime".split():
    try:
        getattr(versions, name + "_get_version")()
    except RuntimeError as error:  # the runtime asks the driver for more than the stand-in has
        assert name in ("cuda_runtime", "cupti"), error
""",
    "onnxruntime": """
import onnxruntime
cudnn = "9" if tuple(map(int, onnxruntime.__version__.split("."))) >= (1, 19) else "8"
folder = onnxruntime.__path__[0] + "/capi/"
ctypes.CDLL(folder + "libonnxruntime_providers_shared.so", ctypes.RTLD_GLOBAL)
# The provider's own start-up code needs a session, so its libraries are opened here, by the names that it links to.
links = subprocess.getoutput("/usr/bin/readelf -d " + folder + "*_cuda.so")
for name in re.findall(r"lib(?:cu[bdfr]|nvrtc)\\w*\\.so[.\\d]*", links) + ["libcudnn.so." + cudnn]:
    ctypes.CDLL(name)
""",
    "cupy": """
import cupy
from cupy_backends.cuda.libs import cublas, curand, cusolver, cusparse, nvrtc
from cupy.cuda import cufft
nvrtc.getVersion()
""",
}
_BEFORE = "import ctypes, glob, importlib, json, os, pkgutil, re, subprocess\ntry:\n    exec(%r)\n    failure = None\n"
_AFTER = """
except Exception as error:
    failure = repr(error)
for major in () if failure else (7, 8, 9):
    try:
        cudnn = ctypes.CDLL("libcudnn.so.%d" % major, os.RTLD_NOLOAD | os.RTLD_NOW)
    except OSError:
        continue
    for part in ("GetVersion", "OpsVersionCheck", "CnnVersionCheck", "AdvVersionCheck")[: 4 if major == 9 else 1]:
        getattr(cudnn, "cudnn" + part)()
mapped = {line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if ".so" in line}
print("\\n" + json.dumps([failure, sorted(mapped)]))
"""


def start_framework(computer, environment, framework):
    """Return what stopped the framework, if anything did, and the files that were mapped."""
    done = computer.run([environment.python, "-B", "-c", _BEFORE % START_SCRIPTS[framework] + _AFTER])
    assert done.code == 0, done.err
    return json.loads(done.out.splitlines()[-1])


def assert_loads_what_was_predicted(computer, environment, framework="tensorflow"):
    checked = computer.on(environment, "check")
    predicted = checked.libraries(framework)
    failure, mapped = start_framework(computer, environment, framework)
    errors = checked.codes("error")
    # Of these faults, TensorFlow and JAX notice the wrong cuDNN only when they compute.
    assert bool(failure) == bool(errors) or (errors == ["cudnn-version-mismatch"] and framework != "torch"), failure
    assert predicted
    for name, library in predicted.items():
        real = os.path.realpath(library["path"])
        stem = name.partition(".so")[0] + ".so"
        same_name = [path for path in mapped if os.path.basename(path) in (name, os.path.basename(real))]
        # A library that failed to load is unmapped again, and cuDNN opens some parts only when it computes.
        assert same_name == [real] or (not same_name and (failure or stem.startswith("libcudnn_"))), (name, same_name)
