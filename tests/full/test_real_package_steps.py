"""The packages' computations on the real packages: right on the CPU, and never green where no kernel runs."""

import json

import msgspec
import pytest

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest.package_steps import Request
from gpuenv_gui.host.worker import merged_answers
from gpuenv_gui.packages.entries import entry_of
from tests.full.package_cases import TORCH_CUDA_12, TORCH_CUDA_13
from tests.support import runtime_standin
from tests.support.gputest import step

CPU_PYTORCH = "python=3.11 pytorch=*=cpu_generic*"


def compute(computer, environment, entry, module, kind):
    request = Request(module, gpu_check=str(entry_of(entry).file("gpu_check.py")), kind=kind)
    file = computer.write(computer.folder / "work/request.json", json.dumps(msgspec.to_builtins(request)))
    return merged_answers(computer.run([environment.python, "-B", resource("scripts", "package_test.py"), file]).out)


@pytest.mark.parametrize(
    ("name", "requirements", "operation"),
    [
        ("ctranslate2", "ctranslate2==4.9.5", "model"),
        ("ctranslate2", "ctranslate2==4.4.0 setuptools==80.9.0", "model"),
        ("xgboost", "xgboost==3.2.0", "tree"),
        ("numba", "numba-cuda[cu13]==0.30.4", "compiled"),
        ("bitsandbytes", f"bitsandbytes==0.51.0 {TORCH_CUDA_13}", "quantisation"),
        ("triton", TORCH_CUDA_13, "compiled"),
    ],
)
def test_the_reference_is_right_and_the_cpu_does_not_pass_for_the_gpu(online, from_pypi, name, requirements, operation):
    environment = from_pypi(*requirements.split())
    online.environ.update(TRITON_INTERPRET="1", NUMBA_ENABLE_CUDASIM="1")
    assert compute(online, environment, name, name, "CPU").get("computed") == operation
    assert "error" in compute(online, environment, name, name, "GPU")


@pytest.mark.parametrize(
    ("entry", "packages", "modules"),
    [
        ("llama_cpp", "python=3.11 llama-cpp-python llama.cpp=*=cpu*", "llama_cpp"),
        ("mmcv", f"{CPU_PYTORCH} mmcv=2.2.0=cpu* py-opencv", "mmcv"),
        (
            "pyg",
            f"{CPU_PYTORCH} pytorch_scatter pytorch_sparse pytorch_cluster",
            "torch_scatter torch_sparse torch_cluster",
        ),
    ],
)
def test_the_reference_is_right_in_a_cpu_build(online, from_conda, entry, packages, modules):
    environment = from_conda(packages)
    for module in modules.split():
        assert "computed" in compute(online, environment, entry, module, "CPU")


@pytest.mark.parametrize(
    ("name", "requirements"),
    [
        ("bitsandbytes", f"bitsandbytes==0.45.5 {TORCH_CUDA_12}"),
        ("xformers", f"xformers==0.0.29.post3 {TORCH_CUDA_12}"),
        ("sageattention", f"sageattention==1.0.6 {TORCH_CUDA_13}"),
        ("triton", TORCH_CUDA_13),
        ("vllm", "vllm==0.36.0"),
    ],
)
def test_a_package_accepts_the_call_and_a_kernel_that_never_ran_is_noticed(online, from_pypi, name, requirements):
    environment = from_pypi(*requirements.split())
    online.play(driver="580.95.05", cuda=13000)
    online.environ.update(runtime_standin.build(online.folder / "runtime", online.driver, environment, ["cudart"]))
    online.environ["PATH"] += ":/usr/bin:/bin"  # Triton needs the C compiler
    assert "wrong answer" in step(online.on(environment, "test"), name)["detail"]
