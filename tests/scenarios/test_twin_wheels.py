"""NCCL's wheels for two releases of CUDA own one file, and xgboost asks for another one than PyTorch does."""

import pytest

from tests.support.add_ons import gpu_code
from tests.support.computer import steps
from tests.support.platforms import linux_only

pytestmark = linux_only("NCCL")

RTX_3090, GTX_1080 = ("NVIDIA GeForce RTX 3090", "8.6", 24576), ("NVIDIA GeForce GTX 1080", "6.1", 8192)
FUNCTIONS = ("ncclAllReduce", "ncclCommResume")


def nccl(wheels, cuda, functions=FUNCTIONS, version="2.30.7"):
    # Real ones differ in size.
    source = f"char code[{cuda * 1000}] = {{1}};" + "".join(f"void {name}(void) {{}}" for name in functions)
    files = {"nvidia/nccl/lib/libnccl.so.2": wheels.library("libnccl.so.2", source)}
    return wheels.wheel(f"nvidia-nccl-cu{cuda}", version, files)


def torch(wheels, cuda):
    calls = "".join(f"void {name}(void); void *use_{name} = {name};" for name in FUNCTIONS)
    rpath = ["$ORIGIN/../../nvidia/nccl/lib"]
    files = {
        "torch/__init__.py": "import ctypes; ctypes.CDLL(__path__[0] + '/lib/libtorch_cuda.so')",
        "torch/version.py": f"cuda = '{cuda}.0'\n",
        "torch/lib/libtorch_cuda.so": wheels.library("libtorch_cuda.so", calls, ["libnccl.so.2"], rpath=rpath),
        "torch/lib/libtorch_python.so": wheels.library("libtorch_python.so", 'char list[] = "\\0sm_60 sm_75 sm_86";'),
    }
    return wheels.wheel("torch", "2.14.1", files, [f"nvidia-nccl-cu{cuda}==2.30.7"])


def xgboost(wheels, cuda):
    files = {"xgboost/__init__.py": "", "xgboost/lib/libxgboost.so": wheels.library("libxgboost.so", gpu_code(86))}
    return wheels.wheel("xgboost", "3.2.0", files, [f"nvidia-nccl-cu{cuda}"])


def imports_torch(computer, environment):
    return computer.run([environment.python, "-B", "-c", "import torch"]).code == 0


@pytest.fixture(autouse=True)
def _driver_for_cuda_13(computer):
    computer.play(driver="580.95.05", cuda=13000)


@pytest.mark.parametrize(("order", "notes"), [((13, 12), ["package-conflict"]), ((12, 13), [])])
def test_a_twin_that_serves_is_left_alone(computer, wheels, order, notes):
    environment = computer.environment(torch(wheels, 13), xgboost(wheels, 12), *(nccl(wheels, cuda) for cuda in order))
    assert imports_torch(computer, environment)
    checked = computer.on(environment, "check")
    assert checked.codes() == []
    assert checked.codes("info") == notes
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert steps(fixed) == []


def test_a_twin_that_lacks_a_function_is_an_error(computer, wheels, index):
    environment = computer.environment(torch(wheels, 13), nccl(wheels, 13), nccl(wheels, 12, FUNCTIONS[:1]))
    index.add(nccl(wheels, 13))
    assert not imports_torch(computer, environment)
    checked = computer.on(environment, "check")
    assert checked.codes("error") == ["package-conflict", "cuda-library-conflict"]
    assert checked.finding("cuda-library-conflict")["follows"] == "package-conflict"
    assert computer.on(environment, "fix", "--yes").codes() == []
    assert imports_torch(computer, environment)


@pytest.mark.parametrize(
    ("gpus", "version", "cuda", "severity"),
    [
        ([RTX_3090] * 2, "580.95.05", 13000, "info"),
        ([RTX_3090] * 2, "560.35.03", 12060, "error"),
        ([GTX_1080] * 2, "580.95.05", 13000, "error"),
        ([RTX_3090], "560.35.03", 12060, "warning"),
    ],
)
def test_a_twin_for_a_newer_cuda_must_run_on_this_machine(computer, wheels, gpus, version, cuda, severity):
    computer.play(gpus=gpus, driver=version, cuda=cuda)
    environment = computer.environment(torch(wheels, 12), xgboost(wheels, 13), nccl(wheels, 12), nccl(wheels, 13))
    assert computer.on(environment, "check").finding("package-conflict")["severity"] == severity


def test_twins_that_share_only_a_file_that_is_not_loaded(computer, wheels, miniatures):
    def cupti(version):
        cuda = version[:2]
        files = {
            f"nvidia/cuda_cupti/lib/libcupti.so.{cuda}": wheels.library(f"libcupti.so.{cuda}"),
            "nvidia/cuda_cupti/lib/libnvperf_host.so": wheels.library(
                "libnvperf_host.so", f"char a[{cuda}000] = {{1}};"
            ),
        }
        return wheels.wheel(f"nvidia-cuda-cupti-cu{cuda}", version, files)

    environment = computer.environment(*miniatures.jax(), *miniatures.cuda_12(), cupti("12.5.82"), cupti("11.8.87"))
    assert computer.on(environment, "check").codes() == []


def test_an_older_release_of_torchs_own_nccl_is_upgraded(computer, wheels, index):
    environment = computer.environment(torch(wheels, 13), nccl(wheels, 13, FUNCTIONS[:1], "2.27.7"))
    index.add(nccl(wheels, 13))
    assert not imports_torch(computer, environment)
    assert computer.on(environment, "check").codes() == ["cuda-library-conflict"]
    assert computer.on(environment, "fix", "--yes").codes() == []
    assert imports_torch(computer, environment)
