"""Faults made with real wheels, each judged before and after its repair by the real framework."""

import os
import subprocess

import pytest
import uv

from tests.full.frameworks import assert_loads_what_was_predicted, start_framework
from tests.support.computer import steps
from tests.support.installing import install_from_pypi

GTX_1080 = ("NVIDIA GeForce GTX 1080", "6.1", 8192)
TORCH_CUDNN = "import torch; print(torch.backends.cudnn.version())"


def python(computer, environment, code):
    return computer.run([environment.python, "-B", "-c", code])


def fix_and_verify(computer, environment, framework):
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0, fixed.out
    assert fixed.codes() == [], fixed.out
    assert_loads_what_was_predicted(computer, environment, framework)
    return fixed


def test_cudnn_for_cuda_12_and_13_overwriting_each_other(online, from_pypi):
    online.play(driver="580.95.05", cuda=13000)
    environment = from_pypi("torch==2.14.1")
    install_from_pypi(environment.python, "--no-deps", "nvidia-cudnn-cu12==9.3.0.75")
    assert "cuDNN version incompatibility" in python(online, environment, TORCH_CUDNN).err
    assert online.on(environment, "check").codes() == ["package-conflict", "cudnn-version-mismatch"]
    assert steps(fix_and_verify(online, environment, "torch")) == [
        "Reinstall nvidia-cudnn-cu13 9.24.0.43",
        "Remove nvidia-cudnn-cu12 9.3.0.75",
    ]
    assert python(online, environment, TORCH_CUDNN).out == "92400\n"

    online.on(environment, "undo", "--yes")
    subprocess.run(
        [uv.find_uv_bin(), "pip", "uninstall", "--python", environment.python, "nvidia-cudnn-cu12"], check=True
    )
    assert "libcudnn.so.9" in python(online, environment, "import torch").err
    assert online.on(environment, "check").codes() == ["install-damaged", "cudnn-missing"]
    fix_and_verify(online, environment, "torch")
    assert python(online, environment, TORCH_CUDNN).out == "92400\n"


def test_an_old_cudnn_in_ld_preload(online, from_pypi, stale):
    online.play(driver="580.95.05", cuda=13000)
    environment = from_pypi("torch==2.14.1")
    online.environ["LD_PRELOAD"] = str(stale / "cudnn/lib/libcudnn.so.9")
    assert "cuDNN version incompatibility" in python(online, environment, TORCH_CUDNN).err
    run = online.on(environment, "fix", "--yes")
    assert run.codes() == ["cudnn-version-mismatch"]
    assert steps(run) == []
    assert "LD_PRELOAD" in run.finding("cudnn-version-mismatch")["advice"]


def test_a_truncated_library(online, from_pypi):
    environment = from_pypi("tensorflow[and-cuda]==2.19.1")
    library = environment.site / "nvidia/cusolver/lib/libcusolver.so.11"
    with open(library, "rb") as file:
        start = file.read(20_000_000)
    library.unlink()  # it is linked to uv's cache
    library.write_bytes(start)
    assert python(online, environment, "import tensorflow as tf; tf.config.list_physical_devices()").code == -7
    assert online.on(environment, "check").codes() == ["install-damaged"]
    assert steps(fix_and_verify(online, environment, "tensorflow")) == ["Reinstall nvidia-cusolver-cu12 11.6.3.83"]


def test_tensorflow_2_10_with_numpy_2_and_condas_libraries(online, from_conda):
    environment = from_conda("python=3.10 cudatoolkit=11.2 cudnn=8.1", "tensorflow==2.10.1")
    assert python(online, environment, "import tensorflow").code == 1
    assert online.on(environment, "check").codes("error") == [
        "package-conflict",
        "cuda-library-missing",
        "cudnn-missing",
    ]
    fixed = fix_and_verify(online, environment, "tensorflow")
    assert [line.partition("==")[0] for line in fixed.json["requirements"]] == ["numpy", "nvidia-cuda-nvcc-cu11"]
    assert (
        online.on(environment, "check").libraries()["libcudnn.so.8"]["path"]
        == f"{environment.prefix}/lib/libcudnn.so.8"
    )


def test_tensorflow_1_15_finds_condas_libraries_but_has_no_code_for_an_rtx_3090(online, from_conda):
    environment = from_conda("python=3.7 cudatoolkit=10.0 cudnn=7.6", "tensorflow-gpu==1.15.5")
    assert "Descriptors cannot" in python(online, environment, "import tensorflow").err
    assert online.on(environment, "check").codes() == ["gpu-too-new", "package-conflict"]
    online.play(gpus=[GTX_1080])
    assert [line[:10] for line in fix_and_verify(online, environment, "tensorflow").json["requirements"]] == [
        "protobuf=="
    ]


@pytest.mark.parametrize(
    ("framework", "requirement"),
    [
        ("tensorflow", "tensorflow==2.13.1"),
        ("onnxruntime", "onnxruntime-gpu==1.18.1"),
        ("onnxruntime", "onnxruntime-gpu[cuda,cudnn]==1.22.0"),
        ("cupy", "cupy-cuda12x==13.6.0"),
        ("jax", "jax[cuda12-local]==0.10.2"),
    ],
)
def test_a_gpu_build_that_lacks_its_libraries(online, from_pypi, framework, requirement):
    environment = from_pypi(requirement)
    assert start_framework(online, environment, framework)[0]
    assert online.on(environment, "check").codes()[0] == "cuda-library-missing"
    fix_and_verify(online, environment, framework)


def test_paddle_opens_its_libraries_by_names_that_no_wheel_has(online, from_pypi):
    environment = from_pypi("paddlepaddle-gpu==2.6.2", "setuptools")
    assert online.on(environment, "check").codes() == ["cuda-library-missing", "cudnn-missing"]
    assert online.on(environment, "fix", "--yes").codes() == []
    version = online.on(environment, "check").libraries("paddle")["libcudnn.so"]["version"]
    online.remove_driver()  # Paddle crashes on the stand-in
    asked = python(online, environment, "import paddle; print(paddle.base.core.cudnn_version())")
    assert asked.out.split()[-1] == "{}{}{:0>2}".format(*version.split("."))


@pytest.mark.parametrize(
    ("framework", "installed", "expected"),
    [
        ("tensorflow", "tensorflow-cpu==2.19.1", "tensorflow==2.19.1"),
        ("onnxruntime", "onnxruntime==1.22.0", "onnxruntime-gpu==1.22.0"),
        ("jax", "jax[cuda13]==0.10.2", "jax-cuda12-plugin==0.10.2"),
        ("cupy", "cupy-cuda13x[ctk]==14.2.0", "cupy-cuda12x==14.2.0"),
    ],
)
def test_a_build_that_does_not_fit_is_swapped_for_the_same_version(online, from_pypi, framework, installed, expected):
    environment = from_pypi(installed)
    before = environment.contents()
    assert expected in fix_and_verify(online, environment, framework).json["requirements"]
    assert online.on(environment, "undo", "--yes").code == 0
    assert environment.contents() == before


def test_torch_and_torchvision_move_on_for_an_rtx_5090(online, from_pypi):
    online.play(gpus=[("NVIDIA GeForce RTX 5090", "12.0", 32607)], driver="620.70.01", cuda=13050)
    environment = from_pypi("torch==2.5.1", "torchvision==0.20.1")
    assert online.on(environment, "check").codes() == ["gpu-too-new"]
    fix_and_verify(online, environment, "torch")
    done = python(online, environment, "import torch, torchvision; print(torch._C._cuda_getArchFlags())")
    assert "sm_120" in done.out.split(), done.err
    checked = subprocess.run([uv.find_uv_bin(), "pip", "check", "--python", environment.python], capture_output=True)
    assert checked.returncode == 0, os.fsdecode(checked.stderr)
