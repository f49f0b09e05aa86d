"""`setup` builds real extensions of real PyTorch. NVIDIA's compiler is repacked from its wheels, and served here."""

import os
import re
import shutil
import sys

import pytest

from tests.full.test_real_toolkit import COMPILER, files_of
from tests.support.computer import Environment, steps
from tests.support.installing import install_from_pypi
from tests.support.publishers import FLASH_ATTENTION, MJUN, publishing
from tests.support.redist import Link, Redist
from tests.support.setups import project, set_up

HEADERS = {
    "libcublas": "nvidia-cublas==13.1.0.3",
    "libcusparse": "nvidia-cusparse==12.6.3.3",
    "libcusolver": "nvidia-cusolver==12.0.4.66",
}
USE_IT = """
import torch, torch_linear_assignment as it
print(it._backend.has_cuda(), it.batch_linear_assignment(torch.tensor([[[9., 1.], [1., 9.]]])).tolist())
"""


@pytest.fixture
def workstation(online):
    online.play(driver="580.95.05", cuda=13000)
    online.environ["PATH"] = os.path.dirname(shutil.which("gcc"))
    redist = Redist(online.folder / "redist")
    online.environ["GPUENV_TOOLKIT_ARCHIVES"] = redist.url
    with publishing(online) as servers:
        servers.release(FLASH_ATTENTION)
        servers.release(MJUN)
        yield online, redist
    redist.close()
    shutil.rmtree(online.home / "envs", ignore_errors=True)


def made(computer, *lines):
    run = set_up(computer, project(computer, "torch==2.14.1", *lines), "--yes", "--no-test", "--python", sys.executable)
    assert "error" not in run.json, run.out
    return run, Environment(computer.home / "envs/new")


def test_a_real_cuda_extension_is_built_within_setup(workstation):
    computer, redist = workstation
    unpacked = computer.folder / "compiler"
    install_from_pypi(sys.executable, "--target", unpacked, "--no-deps", *COMPILER.values(), *HEADERS.values())
    components = {name: files_of(unpacked, wheel.partition("==")[0]) for name, wheel in COMPILER.items()}
    components |= {name: files_of(unpacked, wheel.partition("==")[0], "include/") for name, wheel in HEADERS.items()}
    components["cuda_cudart"]["lib/libcudart.so"] = Link("libcudart.so.13")  # a wheel can hold no link
    redist.publish("13.0.3", components)

    run, environment = made(computer, "torch-linear-assignment==0.0.6")
    assert run.code == 0, run.out
    assert any(step.startswith("Install CUDA toolkit 13.0.3") for step in steps(run))
    used = computer.run([environment.python, "-c", USE_IT])
    assert used.out.splitlines()[-1:] == ["True [[1, 0]]"], used.err
    packages = computer.on(environment, "check").json["environments"][0]["packages"]
    [built] = [package for package in packages if package["name"] == "torch-linear-assignment"]
    assert built["architectures"] == ["sm_86"]


def test_a_project_that_lists_flash_attn_keeps_its_environment(workstation):
    computer, _ = workstation  # neither a publisher nor NVIDIA's server has anything
    run, environment = made(computer, "flash_attn")
    assert run.code == 1
    assert any(note.startswith("flash-attn will probably fail to build") for note in run.json["notes"])
    finding = run.finding("package-not-installed")
    assert finding["title"] == "flash-attn could not be installed"
    assert re.search("CUDA_HOME|nvcc", finding["evidence"][1])  # its own build ran, and missed the toolkit
    assert finding["commands"][0].startswith("gpuenv toolkit")
    used = computer.run([environment.python, "-c", "import torch; print(torch.cuda.device_count())"])
    assert used.out.split() == ["1"], used.err
