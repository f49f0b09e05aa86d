"""Where XLA finds its compiler tools, where CuPy finds its libraries, and which cuDNN others need."""

import pytest

from tests.support.miniatures import CUDA_12
from tests.support.platforms import linux_only
from tests.support.wheels import OPENER, unpack

pytestmark = linux_only("ELF miniatures")

CUDNN, NVCC = "nvidia-cudnn-cu12", "nvidia-cuda-nvcc-cu12"


@pytest.fixture
def without_tools(computer, wheels, miniatures):
    def make(framework, version):
        own = miniatures.jax(version) if framework == "jax" else [wheels.tensorflow(version)]
        pins = {**CUDA_12, CUDNN: "9.10.2.21"}
        return computer.environment(*own, *(wheels.cuda(*pin) for pin in pins.items() if pin[0] != NVCC))

    return make


def put_tools(computer, root):
    computer.compiler(root / "bin/ptxas", "12.2")
    computer.write(root / "nvvm/libdevice/libdevice.10.bc", "BC")


@pytest.mark.parametrize(
    ("framework", "version", "place", "found"),
    [
        ("jax", "0.5.0", "prefix", False),
        ("jax", "0.5.1", "prefix", True),
        ("jax", "0.8.0", "CUDA_HOME", False),
        ("jax", "0.8.1", "CUDA_HOME", True),
        ("tensorflow", "2.18.1", "prefix", False),
        ("tensorflow", "2.19.1", "prefix", True),
        ("tensorflow", "2.20.0", "CUDA_HOME", False),
        ("tensorflow", "2.21.0", "CUDA_HOME", True),
    ],
)
def test_later_releases_of_xla_look_in_more_places(computer, without_tools, framework, version, place, found):
    environment = without_tools(framework, version)
    computer.environ["CUDA_HOME"] = str(computer.folder / "toolkit")
    put_tools(computer, environment.prefix if place == "prefix" else computer.folder / "toolkit")
    assert computer.on(environment, "check").codes("error") == ([] if found else ["compiler-tools-missing"])


def test_condas_jax_looks_in_the_prefix_before_pypis_does(computer, without_tools):
    environment = without_tools("jax", "0.5.0")
    computer.write(environment.site / "jax-0.5.0.dist-info/INSTALLER", "conda")
    assert computer.on(environment, "check").codes() == ["compiler-tools-missing"]
    put_tools(computer, environment.prefix)
    assert computer.on(environment, "check").codes() == []


def test_jax_falls_back_on_the_wheel_when_cuda_root_names_no_toolkit(computer, miniatures):
    environment = computer.environment(*miniatures.jax(), *miniatures.cuda_12())
    computer.environ["CUDA_ROOT"] = str(computer.folder / "removed")
    assert computer.on(environment, "check").codes() == []


@pytest.fixture
def cupy_14(wheels):
    files = {
        "cupy/_environment.py": "from cuda import pathfinder",
        "cupy/.data/_wheel.json": '{"cuda": "12.x"}',
        "cupy_backends/cuda/libs/cublas.so": wheels.library("cublas.so", OPENER),
    }
    return wheels.wheel("cupy-cuda12x", "14.2.0", files, ["cuda-pathfinder>=1.3.4"])


def test_cupy_finds_its_wheels_only_with_pathfinder(computer, miniatures, cupy_14, index):
    environment = computer.environment(cupy_14, *miniatures.cuda_12())
    index.add(miniatures.plain("cuda-pathfinder", "1.10.2"), *miniatures.cuda_12())
    assert "cuda-pathfinder" in computer.on(environment, "check").finding("cuda-library-missing")["title"]
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.json["requirements"] == ["cuda-pathfinder==1.10.2"]
    assert fixed.codes() == []


def test_pathfinder_opens_cuda_13s_wheel_in_place_of_cupys(computer, miniatures, wheels, cupy_14):
    environment = computer.environment(cupy_14, miniatures.plain("cuda-pathfinder", "1.10.2"), *miniatures.cuda_12())
    assert computer.on(environment, "check").codes() == []
    files = {"nvidia/cu13/lib/libnvrtc.so.13": wheels.library("libnvrtc.so.13")}
    environment.install(wheels.wheel("nvidia-cuda-nvrtc", "13.0.48", files))
    assert computer.on(environment, "check").codes() == ["cuda-library-missing"]
    fixed = computer.on(environment, "fix", "--yes", "--offline")
    assert [step["kind"] for step in fixed.json["steps"]] == ["hook"]
    assert fixed.codes() == []


def test_pathfinder_does_not_look_on_pythonpath(computer, miniatures, cupy_14):
    environment = computer.environment()
    for wheel in (cupy_14, miniatures.plain("cuda-pathfinder", "1.10.2"), *miniatures.cuda_12()):
        unpack(wheel, computer.folder / "target")
    computer.environ["PYTHONPATH"] = str(computer.folder / "target")
    assert computer.on(environment, "check").codes("error") == ["cuda-library-missing"]


@pytest.fixture
def paddle_3(computer, wheels):
    """Paddle 3.2 for CUDA 12.6, which was compiled with a newer cuDNN than it asks pip for."""

    def make(installed_cudnn):
        files = {
            "paddle/version/__init__.py": "cuda_version = '12.6'\ncudnn_version = '9.9.0'\n"
            "with_pip_cuda_libraries = 'ON'\n",
            "paddle/libs/libphi.so": wheels.library("libphi.so", OPENER),
        }
        pins = {**CUDA_12, CUDNN: "9.5.1.17"}
        paddle = wheels.wheel("paddlepaddle-gpu", "3.2.2", files, [f"{name}=={pin}" for name, pin in pins.items()])
        installed = {**pins, CUDNN: installed_cudnn}
        return computer.environment(paddle, *(wheels.cuda(*pin) for pin in installed.items() if pin[1]))

    return make


def test_the_cudnn_that_paddle_pins_is_right(computer, paddle_3):
    assert computer.on(paddle_3("9.5.1.17"), "check").codes() == []


@pytest.mark.parametrize(
    ("installed", "errors", "warnings"), [("9.1.0.70", [], ["cudnn-version-mismatch"]), (None, ["cudnn-missing"], [])]
)
def test_paddle_gets_the_cudnn_that_it_pins(computer, paddle_3, wheels, index, installed, errors, warnings):
    environment = paddle_3(installed)
    index.add(wheels.cuda(CUDNN, "9.5.1.17"), wheels.cuda(CUDNN, "9.10.2.21"))
    checked = computer.on(environment, "check")
    assert checked.codes("error") == errors
    assert checked.codes("warning") == warnings
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.json["requirements"] == [f"{CUDNN}==9.5.1.17"]
    assert fixed.codes() == []


def test_condas_onnx_runtime_names_its_cudnn_only_in_its_code(computer, wheels):
    provider = "libonnxruntime_providers_cuda.so"
    source = 'const char name[] = "libcudnn.so.9";'
    library = wheels.library(provider, source, ["libcublas.so.12"], rpath=["$ORIGIN/../../../.."])
    environment = computer.environment(
        wheels.wheel("onnxruntime-gpu", "1.30.0", {f"onnxruntime/capi/{provider}": library})
    )
    computer.write(environment.prefix / "lib/libcublas.so.12", wheels.library("libcublas.so.12"))
    assert computer.on(environment, "check").codes("error") == ["cudnn-missing"]
