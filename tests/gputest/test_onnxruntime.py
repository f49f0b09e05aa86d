"""ONNX Runtime's step loads NVIDIA's libraries as the check expects the user's program to."""

import pytest

from gpuenv_gui.gputest import details
from gpuenv_gui.gputest.steps import script_files, script_options
from gpuenv_gui.host.worker import answers
from gpuenv_gui.model.snapshot import Environment, Framework, Library
from tests.support.gputest import failure
from tests.support.platforms import linux_only

# In the miniature's place. A session goes as far as to say which cuBLAS its provider gets.
ONNXRUNTIME = """
import ctypes, os
import onnxruntime.capi
HERE = os.path.dirname(__file__)
class SessionOptions: pass
def InferenceSession(*_):
    ctypes.CDLL(HERE + "/capi/libonnxruntime_providers_cuda.so")
    files = {line.split()[-1] for line in open("/proc/self/maps") if "libcublas.so" in line}
    raise RuntimeError("the provider started with " + " and ".join(sorted(file.split("/")[-3] for file in files)))
def preload_dlls():
    for name in ("cublas/lib/libcublas.so.12", "curand/lib/libcurand.so.10", "cufft/lib/libcufft.so.11",
                 "cuda_runtime/lib/libcudart.so.12", "cudnn/lib/libcudnn.so.9"):
        ctypes.CDLL(HERE + "/../nvidia/" + name)
"""
NUMPY = "import types\ndef ascontiguousarray(values, dtype): return types.SimpleNamespace(shape=[1], dtype=dtype)"


@pytest.fixture
def documented_install(computer, miniatures):
    environment = computer.environment(miniatures.onnxruntime(), *miniatures.cuda_12())
    (environment.site / "onnxruntime/__init__.py").write_text(ONNXRUNTIME)
    (environment.site / "numpy.py").write_text(NUMPY)
    return environment


@linux_only("a miniature of ELF files")
def test_the_documented_install_starts_and_the_warning_about_preloading_stays(computer, documented_install):
    run = computer.on(documented_install, "test")
    assert "the provider started with cublas”" in failure(run)["detail"]
    assert "preload_dlls()" in run.finding("cuda-library-missing")["advice"]


@linux_only("a miniature of ELF files")
def test_the_wheels_are_not_preloaded_over_the_libraries_that_a_program_gets(computer, documented_install):
    for library in documented_install.site.glob("nvidia/*/lib/*.so.*"):
        computer.write(computer.home / "toolkit/lib" / library.name, library.read_bytes())
    computer.search_first(computer.home / "toolkit/lib")
    assert "the provider started with toolkit”" in failure(computer.on(documented_install, "test"))["detail"]


@pytest.mark.parametrize(
    ("version", "torch_loads", "options"),
    [("1.19.2", "libcudnn.so.9", ["--torch-first"]), ("1.19.2", "libcudnn.so.8", []), ("1.21.0", "libcudnn.so.9", [])],
)
def test_a_release_that_cannot_preload_comes_after_a_torch_with_its_libraries(version, torch_loads, options):
    ours = Framework("onnxruntime", version, "onnxruntime-gpu", "", libraries=(Library("libcudnn.so.9", "cudnn"),))
    torch = Framework("torch", "2.5.1", "torch", "", libraries=(Library(torch_loads, "cudnn", "found", "path"),))
    assert script_options(Environment("python", frameworks=(torch, ours)), ours) == options


@pytest.mark.parametrize(("found_by", "options"), [("framework", ["--torch-first"]), ("PATH", ["--no-preloading"])])
def test_torch_comes_first_where_the_check_counts_on_its_dlls(found_by, options):
    cudnn = Library("cudnn64_9.dll", "cudnn", "found", "torch/lib/cudnn64_9.dll", found_by)
    ours = Framework("onnxruntime", "1.22.0", "onnxruntime-gpu", "", libraries=(cudnn,))
    torch = Framework("torch", "2.7.1", "torch", "", libraries=(cudnn,))
    assert script_options(Environment("python", frameworks=(torch, ours)), ours) == options


def test_torch_is_imported_before_onnx_runtime_and_nothing_else_is_preloaded(computer):
    environment = computer.environment()
    (environment.site / "numpy.py").write_text(NUMPY)
    (environment.site / "torch.py").write_text("")
    (environment.site / "onnxruntime.py").write_text(
        "import sys\nassert 'torch' in sys.modules\npreload_dlls = None\ndef SessionOptions(): sys.exit('a session')"
    )
    run = computer.run([environment.python, "-B", *script_files("onnxruntime"), "GPU", "--torch-first"])
    assert answers(run.out)[-1]["message"] == "a session"


def test_a_pass_names_the_preloading_that_it_rests_on():
    assert "ran “import torch” first" in str(details.framework_success([], "import torch"))
    assert "first" not in str(details.framework_success([], None))
