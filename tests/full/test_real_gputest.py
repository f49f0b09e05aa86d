"""The GPU test's scripts under real frameworks. These compute on the CPU only: the stand-in can't run their kernels."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest.steps import script_files
from gpuenv_gui.host.worker import answers
from tests.support import headers
from tests.support.gputest import failure, statuses, step
from tests.support.installing import install_from_pypi

CHECKS = ["start", "product", "convolution", "training", "random", "one_hot", "lstm", "modulo", "compiled"]
GRAPHS = Path(__file__).with_name("tensorflow_graphs.py")


def assert_checks_pass_on_cpu_only(computer, environment, name, not_offered=()):
    before = dict(computer.environ)
    computer.environ["CUDA_VISIBLE_DEVICES"] = ""
    if name == "paddle":  # it crashes on the stand-in as it is imported
        computer.remove_driver()
    run = computer.run([environment.python, "-B", *script_files(name), "CPU"])
    found = [(answer["check"], answer.get("error"), answer.get("offered", True)) for answer in answers(run.out)[1:]]
    assert found == [(check, None, check not in not_offered) for check in CHECKS], run.err
    # With no GPU to see, the framework must not pass on the CPU instead.
    run = computer.run([environment.python, "-B", *script_files(name), "GPU"])
    assert [(answer["check"], "error" in answer) for answer in answers(run.out)[1:]] == [("start", True)], run.err
    computer.environ = before
    run = computer.on(environment, "test")
    assert run.code == 1
    assert statuses(run)[:3] == (["passed"] * 3)
    assert failure(run)["name"] in ("cublas", name)
    assert "passed" not in statuses(run)[3:]
    assert [library for library in step(run, name)["libraries"] if library["instead_of"]] == []
    return run


def assert_graphs_suit_the_gpu(computer, environment):
    """Every operation has a GPU kernel for its types, and cuDNN's LSTM is called as this release's Keras calls it."""
    computer.environ["CUDA_VISIBLE_DEVICES"] = ""
    run = computer.run([environment.python, "-B", GRAPHS, resource("scripts"), script_files("tensorflow")[1]])
    del computer.environ["CUDA_VISIBLE_DEVICES"]
    assert run.code == 0, run.err
    found = json.loads(run.out.splitlines()[-1])
    assert found["not for the GPU"] == []
    [lstm] = found["our LSTM"]
    assert lstm in found["Keras' LSTM"]
    assert {"MatMul", "Conv2D", "OneHot", "CudnnRNNV3", "CudnnRNNBackpropV3"} <= set(found["operations"])
    return found["operations"]


@pytest.mark.parametrize(
    ("python", "requirements", "not_offered"),
    [
        ("3.7", ("tensorflow-gpu==1.15.5", "protobuf<3.21"), ["compiled"]),
        ("3.10", ("tensorflow==2.10.1", "numpy<2"), []),
    ],
)
def test_old_tensorflow(online, from_conda, python, requirements, not_offered):
    environment = from_conda(f"python={python}")
    install_from_pypi(environment.python, *requirements)
    assert_checks_pass_on_cpu_only(online, environment, "tensorflow", not_offered)
    assert_graphs_suit_the_gpu(online, environment)


@pytest.mark.parametrize("version", ["2.19.1", "2.22.0"])
def test_tensorflows_graphs_are_those_that_cudnn_9_accepts(online, from_pypi, version):
    assert "FloorMod" in assert_graphs_suit_the_gpu(online, from_pypi(f"tensorflow=={version}"))


def test_tensorflow_and_the_headers_of_its_wheels(online, from_pypi, stale, tmp_path):
    environment = from_pypi("tensorflow[and-cuda]==2.19.1", "nvidia-cuda-cccl-cu12==12.5.39.post1")
    loaded = step(assert_checks_pass_on_cpu_only(online, environment, "tensorflow"), "tensorflow")["libraries"]
    assert {"libcublas.so.12", "libcudnn.so.9"} <= {library["path"].rpartition("/")[2] for library in loaded}

    ours, wheels = headers.script("with_libraries"), environment.site / "nvidia"
    for name, header in (("cublas", "cublas_api.h"), ("cudnn", "cudnn.h")):
        signatures = {function: kinds for function, kinds in ours.SIGNATURES.items() if function.startswith(name)}
        numbers = headers.constants(ours, name.upper())
        folders = [wheels / wheel / "include" for wheel in ("cuda_runtime", "cuda_nvcc", "cuda_cccl")]
        headers.assert_declared(tmp_path, wheels / name / "include" / header, signatures, numbers, folders)

    # A library that is loaded behind the check's back is flagged.
    preload = f"import ctypes; ctypes.CDLL({str(stale / 'cudnn/lib/libcudnn.so.9')!r})"
    (environment.site / "sitecustomize.py").write_text(preload)
    [flagged] = [
        finding for finding in online.on(environment, "test").json["findings"] if "other libraries" in finding["title"]
    ]
    assert flagged["code"] == "not-checked"
    assert str(stale) in flagged["evidence"][0]


@pytest.mark.parametrize(
    ("name", "requirements", "not_offered"),
    [
        ("torch", ["torch==2.7.1"], []),
        ("jax", ["jax==0.10.2"], []),
        ("onnxruntime", ["onnxruntime-gpu==1.22.0"], ["compiled"]),
        ("paddle", ["paddlepaddle-gpu==2.6.2", "setuptools"], ["compiled"]),
    ],
)
def test_other_frameworks(online, from_pypi, name, requirements, not_offered):
    online.environ["PATH"] += ":/usr/bin"  # Paddle runs cat and grep as it starts
    assert_checks_pass_on_cpu_only(online, from_pypi(*requirements), name, not_offered)


def test_real_cublas_and_cudnn_are_loaded_and_do_not_pass_on_the_stand_in(online, from_pypi):
    run = online.on(from_pypi("nvidia-cublas-cu12==12.5.3.2", "nvidia-cudnn-cu12==9.3.0.75"), "test")
    assert statuses(run)[3:] == ["failed", "skipped"]
    assert "cublasCreate_v2: CUBLAS_STATUS_" in failure(run)["detail"]


@pytest.mark.parametrize(
    ("package", "targets"),
    [("nvidia-cuda-nvcc-cu11==11.8.89", (35, 37, 53, 62, 72, 87)), ("nvidia-cuda-nvcc==13.0.88", (110, 121))],
)
def test_other_releases_of_ptxas_assemble_the_kernel(tmp_path, package, targets):
    install_from_pypi(sys.executable, "--target", tmp_path, "--no-deps", package)
    for target in targets:
        command = [
            next(tmp_path.rglob("ptxas")),
            f"-arch=sm_{target}",
            resource("ptx", "mix.ptx"),
            "-o",
            tmp_path / "out",
        ]
        subprocess.run(command, check=True)
        assert (tmp_path / "out").read_bytes().startswith(b"\x7fELF")
