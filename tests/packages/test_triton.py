"""What Triton needs before its first kernel, and how much a fault matters."""

import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.package_probe import add_on_probe_of
from tests.support.add_ons import GTX_1080, RTX_5090, AddOns, about, finding_about
from tests.support.platforms import linux_only

pytestmark = linux_only("tests/windows/test_add_ons_on_windows.py has Windows' side")
NO_COMPILER = "host-compiler-unsupported"


@pytest.fixture
def make(wheels):
    return AddOns(wheels)


@pytest.fixture
def with_torch(computer, make):
    return computer.environment(*make.torch(triton="3.2.0"), make.triton())


@pytest.fixture
def gcc(computer):
    if not any(Path(sys.base_prefix).glob("include/python3*/Python.h")):
        pytest.skip("this Python has no headers")
    return computer.program(computer.bin / "gcc")


def test_with_a_compiler_there_is_nothing_to_say(computer, with_torch, gcc):
    assert about(computer.on(with_torch, "check"), "triton") == []


def test_clang_serves_too(computer, with_torch, gcc):
    gcc.rename(gcc.with_name("clang"))
    assert about(computer.on(with_torch, "check"), "triton") == []


def test_a_triton_that_only_torch_brought_draws_a_note(computer, with_torch):
    assert (NO_COMPILER, "info") in about(computer.on(with_torch, "check"), "triton")


def test_a_triton_that_the_user_installed_draws_a_warning(computer, make):
    assert (NO_COMPILER, "warning") in about(computer.on(computer.environment(make.triton()), "check"), "triton")


@pytest.mark.parametrize(("name", "severity"), [("openai-whisper", "warning"), ("unsloth", "error")])
def test_it_matters_as_much_as_to_the_package_that_needs_it(computer, make, with_torch, name, severity):
    with_torch.install(make.package(name, "1.0", "application", requires=["triton>=2"]))
    run = computer.on(with_torch, "check")
    assert (NO_COMPILER, severity) in about(run, "triton")
    assert name in run.finding(NO_COMPILER)["advice"]


@pytest.mark.parametrize(("switched_off", "severity"), [("0", "warning"), ("1", "info")])
def test_a_torch_that_uses_it_for_ordinary_operations(computer, make, switched_off, severity):
    environment = computer.environment(*make.torch(triton="3.8.0"), make.triton("3.8.0"))
    computer.write(environment.site / "torch/_native/ops/bmm_outer_product/triton_impl.py", "")
    computer.environ["TORCH_DISABLE_NATIVE_JIT"] = switched_off
    assert (NO_COMPILER, severity) in about(computer.on(environment, "check"), "triton")


@pytest.mark.parametrize("value", ["gcc-99", "ccache gcc", ""])
def test_cc_comes_before_path(computer, with_torch, gcc, value):
    computer.environ["CC"] = value
    assert "Remove the setting CC" in finding_about(computer.on(with_torch, "check"), "triton")["advice"]


def test_cc_may_name_any_compiler(computer, with_torch, gcc):
    computer.environ["CC"] = str(gcc.rename(gcc.with_name("x86_64-conda-linux-gnu-cc")))
    assert about(computer.on(with_torch, "check"), "triton") == []


def test_the_systems_gcc_without_the_c_librarys_headers(computer, with_torch, gcc):
    computer.write(computer.root / "etc/os-release", "ID=debian\nVERSION_ID=12\n")
    computer.environ["PATH"] = str(computer.program(computer.root / "usr/bin/gcc").parent)
    finding = finding_about(computer.on(with_torch, "check"), "triton")
    assert finding["commands"] == ["sudo apt-get install gcc libc6-dev"]


def test_a_path_from_which_the_systems_folder_was_removed(computer, with_torch, gcc):
    gcc.unlink()
    computer.write(
        computer.root / "etc/profile", f"export PATH={computer.program(computer.root / 'usr/bin/gcc').parent}\n"
    )
    assert "Put that folder on PATH" in finding_about(computer.on(with_torch, "check"), "triton")["advice"]


def test_pythons_header_is_looked_for_in_its_own_installation(computer, with_torch, gcc):
    base = computer.home / "python"
    computer.write(base / "lib/python3.12/os.py", "")
    environment = probe_environment(computer.host(), with_torch.python)
    markers = {**environment.markers, "base_executable": str(base / "bin/python3.12"), "python_version": "3.12"}
    package = GpuPackage("triton", "3.2.0", "triton", str(with_torch.site), module="triton")

    def facts():
        return add_on_probe_of("triton").complete(computer.host(), replace(environment, markers=markers), package).facts

    header = base / "include/python3.12/Python.h"
    assert facts() == {"python_header": str(header)}
    computer.write(header, "")
    assert facts() == {}


@pytest.mark.parametrize(("gpu", "code"), [(GTX_1080, "gpu-too-old"), (RTX_5090, "gpu-too-new")])
def test_gpus_that_it_cannot_compile_for(computer, make, gcc, gpu, code):
    computer.play(gpus=[gpu], driver="580.95.05", cuda=13000)
    assert finding_about(computer.on(computer.environment(make.triton()), "check"), "triton")["code"] == code
