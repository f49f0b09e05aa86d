"""Repairs by the least change with real packages, judged by the packages' own imports. Only PyPI is asked."""

import shutil

import pytest

from tests.full.package_cases import _BITSANDBYTES, _CTRANSLATE2_CUBLAS, _XFORMERS, _XGBOOST
from tests.support.computer import closed_port_url, steps
from tests.support.installing import install_from_pypi

RTX_5090 = ("NVIDIA GeForce RTX 5090", "12.0", 32607)
TORCH_2_6 = ("torch==2.6.0", "setuptools")  # its Triton imports setuptools without requiring it
# Only a session loads the provider, so this asks whether the libraries that it links to are in the process.
LOADS_THE_CUDA_PROVIDER = """
import ctypes, onnxruntime
assert "CUDAExecutionProvider" in onnxruntime.get_available_providers()
folder = onnxruntime.__path__[0] + "/capi/libonnxruntime_providers_"
for name in ("cublasLt.so.12", "cublas.so.12", "cudart.so.12", "cufft.so.11", "curand.so.10", "cudnn.so.9"):
    ctypes.CDLL("lib" + name, mode=4)  # RTLD_NOLOAD
assert b"libcublas.so.12" in open(folder + "cuda.so", "rb").read(50_000_000)
"""


@pytest.fixture(autouse=True)
def _machine(online):
    online.play(driver="580.95.05", cuda=13000)
    online.environ["GPUENV_PUBLISHER_MIRROR"] = closed_port_url()
    for program in ("gcc", "as", "ld"):  # Triton compiles a helper when bitsandbytes is imported
        (online.bin / program).symlink_to(shutil.which(program))
    (online.bin / "libcuda.so").symlink_to(online.driver / "libcuda.so.1")
    online.environ["LIBRARY_PATH"] = str(online.bin)


def fix(computer, environment, *options):
    return computer.on(environment, "fix", "--torch-mirror", closed_port_url(), *options)


def error_of(computer, environment, code):
    done = computer.run([environment.python, "-B", "-c", code])
    return done.err if done.code else None


def test_an_rtx_5090_gets_the_nearest_pytorch_and_keeps_its_packages(online, from_pypi):
    online.play(gpus=[RTX_5090], driver="580.95.05", cuda=13000)
    packages = ("faster-whisper==1.2.1", "ctranslate2==4.9.5", "bitsandbytes==0.45.2", "speechbrain==1.0.3", "requests")
    environment = from_pypi(*TORCH_2_6, "torchaudio==2.6.0", "huggingface-hub<1", *packages)
    loading = f"{_BITSANDBYTES}\nimport speechbrain, faster_whisper\n{_CTRANSLATE2_CUBLAS}"
    has_code = "import torch; assert 'sm_120' in torch._C._cuda_getArchFlags()"
    assert error_of(online, environment, loading) is None
    assert "AssertionError" in error_of(online, environment, has_code)

    fixed = fix(online, environment, "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert {"Replace torch 2.6.0 with 2.8.0", "Replace bitsandbytes 0.45.2 with 0.45.5"} <= set(steps(fixed))
    assert fixed.json["choices"][0]["use"] == ["torch==2.7.1+cu128"]
    assert error_of(online, environment, f"{has_code}\n{loading}") is None
    assert error_of(online, environment, f"import faster_whisper\n{_CTRANSLATE2_CUBLAS}") is None


def test_onnx_runtime_goes_back_to_the_cuda_of_pytorch(online, from_pypi):
    environment = from_pypi(*TORCH_2_6, "onnxruntime-gpu==1.32.0")
    assert error_of(online, environment, LOADS_THE_CUDA_PROVIDER)
    fixed = fix(online, environment, "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert [step for step in steps(fixed) if "Replace" in step] == ["Replace onnxruntime-gpu 1.32.0 with 1.23.2"]
    assert error_of(online, environment, f"{LOADS_THE_CUDA_PROVIDER}\nimport torch") is None


def test_an_xformers_for_another_pytorch_becomes_the_release_that_fits(online, from_pypi):
    environment = from_pypi(*TORCH_2_6, "numpy")
    install_from_pypi(environment.python, "--no-deps", "xformers==0.0.32.post2")
    assert "undefined symbol" in error_of(online, environment, _XFORMERS)
    fixed = fix(online, environment, "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert steps(fixed) == ["Replace xformers 0.0.32.post2 with 0.0.29.post3"]
    assert error_of(online, environment, _XFORMERS) is None


def test_the_nccl_of_xgboost_gives_way_to_that_of_pytorch(online, from_pypi):
    environment = from_pypi("torch==2.14.1", "numpy")
    install_from_pypi(environment.python, "xgboost==3.2.0", "nvidia-nccl-cu12==2.21.5")
    assert "undefined symbol" in error_of(online, environment, "import torch")
    fixed = fix(online, environment, "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert error_of(online, environment, f"import torch\n{_XGBOOST}") is None


def test_a_package_without_an_entry_goes_back_as_far_as_the_driver_forces(online, from_pypi):
    online.play(driver="470.256.02", cuda=11040)
    environment = from_pypi("warp-lang==1.4.2")
    # Its releases for CUDA 11 crash on the stand-in driver as they start, so its library is asked.
    suits_the_driver = """
import ctypes, warp
assert ctypes.CDLL(warp.__path__[0] + "/bin/warp.so").cuda_toolkit_version() // 1000 == 11
"""
    assert "AssertionError" in error_of(online, environment, suits_the_driver)
    fixed = fix(online, environment, "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert steps(fixed) == ["Replace warp-lang 1.4.2 with 1.2.2"]
    assert fixed.json["choices"][0]["title"].startswith("Update the driver")
    assert error_of(online, environment, suits_the_driver) is None
