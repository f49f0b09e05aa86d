"""PyTorch's three layouts on Windows, and ONNX Runtime beside it."""

import shutil

import pytest

from tests.support import mingw
from tests.support.computer import steps

PINS = {
    "nvidia-cuda-runtime": "13.2.75",
    "nvidia-cublas": "13.4.3.11",
    "nvidia-cuda-cupti": "13.2.75",
    "nvidia-cudnn-cu13": "9.28.1.4",
}
DLLS = {
    "nvidia-cuda-runtime": "cudart64_13.dll",
    "nvidia-cublas": "cublas64_13.dll",
    "nvidia-cuda-cupti": "cupti64_2026.1.2.dll",
}
CARRIED = ["cudart64_12.dll", "cublas64_12.dll", "cudnn64_9.dll"]
ARCHITECTURES = 'char list[] = "\\0sm_75 sm_86 sm_90";'


@pytest.fixture(autouse=True)
def _driver_for_cuda_13(computer):
    computer.play(driver="596.49", cuda=13020)


def nvidia_wheel(wheels, name):
    if name not in DLLS:
        return wheels.cuda(name, PINS[name])
    return wheels.wheel(name, PINS[name], {f"nvidia/cu13/bin/x86_64/{DLLS[name]}": mingw.dll(DLLS[name])})


def torch_2_16(wheels, without=()):
    """Return PyTorch and what it requires. It carries none of NVIDIA's DLLs."""
    files = {
        "torch/__init__.py": "from cuda.pathfinder import load_nvidia_dynamic_lib",
        "torch/version.py": "cuda: Optional[str] = '13.2'\r\n",
        "torch/lib/torch_python.dll": mingw.dll("torch_python.dll", ARCHITECTURES),
        "torch/lib/torch_cpu.dll": mingw.dll("torch_cpu.dll", imports=[DLLS["nvidia-cuda-cupti"]]),
        "torch/lib/torch_cuda.dll": mingw.dll(
            "torch_cuda.dll", imports=["torch_cpu.dll", "cudart64_13.dll", "cublas64_13.dll", "cudnn64_9.dll"]
        ),
    }
    requires = ["cuda-pathfinder", *(f"{name}=={version}" for name, version in PINS.items())]
    required = {name: nvidia_wheel(wheels, name) for name in PINS}
    pathfinder = {"cuda/pathfinder/__init__.py": "def load_nvidia_dynamic_lib(name): pass"}
    required["cuda-pathfinder"] = wheels.wheel("cuda-pathfinder", "1.10.2", pathfinder)
    torch = wheels.wheel("torch", "2.16.0+cu132", files, requires)
    return [torch, *(wheel for name, wheel in required.items() if name not in without)]


def test_torch_2_16_loads_the_wheels_before_what_is_on_path(computer, wheels):
    environment = computer.environment(*torch_2_16(wheels))
    for name in ("cublas64_13.dll", "cudnn_graph64_9.dll"):
        computer.write(computer.bin / name, mingw.dll(name))
    checked = computer.on(environment, "check")
    assert checked.codes() == []
    paths = {name: library["path"] for name, library in checked.libraries("torch").items()}
    assert paths.keys() >= {*DLLS.values(), "cudnn64_9.dll", "cudnn_graph64_9.dll"}
    assert all(path.startswith(str(environment.site / "nvidia")) for path in paths.values())


@pytest.mark.parametrize(
    ("absent", "code"),
    [
        ("nvidia-cuda-cupti", "cuda-library-missing"),
        ("nvidia-cudnn-cu13", "cudnn-missing"),
        ("cuda-pathfinder", "cuda-library-missing"),
    ],
)
def test_a_package_that_torch_2_16_lacks_is_installed(computer, wheels, index, absent, code):
    environment = computer.environment(*torch_2_16(wheels, without=[absent]))
    index.add(
        *torch_2_16(wheels),
        wheels.wheel("nvidia-cublas-cu13", "0.0.1", {}),
        wheels.wheel("nvidia-cuda-nvrtc-cu13", "0.0.1", {}),
    )
    assert computer.on(environment, "check").codes() == [code]
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.codes() == []
    assert f"{absent}=={PINS.get(absent, '1.10.2')}" in fixed.json["requirements"]
    assert {step["kind"] for step in fixed.json["steps"]} == {"install"}


def test_torch_2_16_takes_from_the_toolkit_what_no_wheel_has(computer, wheels):
    environment = computer.environment(*torch_2_16(wheels, without=["nvidia-cublas"]))
    cublas = computer.write(computer.folder / "toolkit/bin/x64/cublas64_13.dll", mingw.dll("cublas64_13.dll"))
    computer.environ["CUDA_PATH"] = str(computer.folder / "toolkit")
    checked = computer.on(environment, "check")
    assert checked.codes("error") == []
    assert checked.libraries("torch")["cublas64_13.dll"]["path"] == str(cublas)


@pytest.fixture
def conda_torch(computer, wheels):
    """conda-forge's recipe moves the DLLs after pip has recorded them."""
    environment = computer.environment(wheels.torch("2.10.0", "12.8", ()))
    record = environment.site / "torch-2.10.0.dist-info/RECORD"
    record.write_text("".join(line for line in record.read_text().splitlines(keepends=True) if "/lib/cu" not in line))
    moved = environment.prefix / "Library/bin"
    moved.parent.mkdir()
    shutil.move(environment.site / "torch/lib", moved)
    computer.write(moved / "c10.dll", mingw.dll("c10.dll"))
    computer.write(moved / "torch_cuda.dll", mingw.dll("torch_cuda.dll", imports=["c10.dll", *CARRIED]))
    computer.write(environment.site / "torch-2.10.0.dist-info/INSTALLER", "conda")
    return environment


@pytest.mark.parametrize(
    ("lost", "codes"),
    [
        (None, []),
        ("torch_cuda.dll", ["install-damaged"]),
        ("c10.dll", ["install-damaged"]),
        ("cublas64_12.dll", ["cuda-library-missing"]),
    ],
)
def test_condas_torch_keeps_its_dlls_in_library_bin(computer, conda_torch, lost, codes):
    if lost:
        (conda_torch.prefix / "Library/bin" / lost).unlink()
    assert computer.on(conda_torch, "check").codes() == codes


def onnxruntime(wheels, cuda):
    provider = "onnxruntime_providers_cuda.dll"
    imports = [f"cudart64_{cuda}.dll", f"cublas64_{cuda}.dll", "cudnn64_9.dll"]
    return wheels.wheel(
        "onnxruntime-gpu", "1.22.0", {f"onnxruntime/capi/{provider}": mingw.dll(provider, imports=imports)}
    )


def test_onnx_runtime_uses_the_dlls_in_torch_lib(computer, wheels):
    environment = computer.environment(wheels.torch("2.7.1+cu126", "12.6", ()), onnxruntime(wheels, 12))
    checked = computer.on(environment, "check")
    assert checked.codes() == []
    assert "import torch" in checked.finding("cuda-library-missing")["advice"]
    assert checked.libraries("onnxruntime")["cudnn64_9.dll"]["path"] == str(
        environment.site / "torch/lib/cudnn64_9.dll"
    )
    assert steps(computer.on(environment, "fix", "--yes")) == []


@pytest.mark.parametrize(("version", "cuda"), [("2.7.1+cu118", "11.8"), ("2.7.1", None)])
def test_a_torch_for_another_cuda_or_none_does_not_help_onnx_runtime(computer, wheels, version, cuda):
    environment = computer.environment(wheels.torch(version, cuda, ()), onnxruntime(wheels, 12))
    findings = computer.on(environment, "check").json["findings"]
    errors = [
        found["code"] for found in findings if found["framework"] == "onnxruntime" and found["severity"] == "error"
    ]
    assert errors == ["cuda-library-missing", "cudnn-missing"]
