"""Our PTX, signatures and constants, held against NVIDIA's own tools and headers."""

import subprocess

import pytest

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest import causes
from gpuenv_gui.host import libcuda
from gpuenv_gui.knowledge import errors
from tests.support import headers, standin
from tests.support.platforms import EXE


@pytest.mark.parametrize("target", [50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121])
def test_real_ptxas_assembles_the_kernel(tmp_path, target):
    ptxas = standin.nvidia_file("nvidia-cuda-nvcc-cu12", f"ptxas{EXE}")
    subprocess.run([ptxas, f"-arch=sm_{target}", resource("ptx", "mix.ptx"), "-o", tmp_path / "mix.cubin"], check=True)
    assert (tmp_path / "mix.cubin").read_bytes().startswith(b"\x7fELF")


def test_the_driver_apis_signatures_and_constants(tmp_path):
    numbers = {name: number for number, (name, _) in errors.CUDA_CAUSES.items()}
    for module in (errors, libcuda, causes):
        numbers |= headers.constants(module, "CU")
    assert len(numbers) > 10
    headers.assert_declared(tmp_path, standin.cuda_header(), libcuda.SIGNATURES, numbers)


def test_the_signatures_that_run_in_the_users_python():
    ours = headers.script("with_libraries").SIGNATURES
    assert {name: kinds for name, kinds in ours.items() if name[2].isupper()}.items() <= libcuda.SIGNATURES.items()


def test_nvmls_constants(tmp_path):
    numbers = {name: number for number, (name, _) in errors.NVML_CAUSES.items()} | headers.constants(errors, "NVML")
    assert len(numbers) > 5
    headers.assert_declared(tmp_path, standin.nvml_header(), {}, numbers)


def test_a_wrong_signature_would_be_noticed(tmp_path):
    wrong = {"cuMemAlloc_v2": libcuda.SIGNATURES["cuDeviceGet"]}
    with pytest.raises((subprocess.CalledProcessError, AssertionError), match=r"static assertion failed|exit status 1"):
        headers.assert_declared(tmp_path, standin.cuda_header(), wrong, {})
