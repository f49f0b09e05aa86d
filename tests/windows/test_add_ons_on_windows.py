"""What the add-ons' entries do differently on Windows."""

import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.package_probe import add_on_probe_of
from tests.support import mingw
from tests.support.add_ons import AddOns, about


@pytest.fixture
def make(wheels):
    return AddOns(wheels)


@pytest.fixture
def triton_facts(computer, make):
    """Return what the probe notes of a triton-windows with these files, in an embedded Python."""

    def facts(**files):
        wheel = make.package("triton-windows", "3.2.0", "triton", {"runtime/build.py": 'get("CC")', **files})
        made = computer.environment(wheel)
        environment = probe_environment(computer.host(), made.python)
        markers = {**environment.markers, "base_executable": str(computer.home / "python_embeded/python.exe")}
        package = GpuPackage("triton_windows", "3.2.0", "triton-windows", str(made.site), module="triton")
        return add_on_probe_of("triton").complete(computer.host(), replace(environment, markers=markers), package).facts

    return facts


def test_an_early_triton_windows_in_an_embedded_python_lacks_everything(triton_facts):
    facts = triton_facts()
    assert set(facts) == {"compiler", "python_header", "python_library"}
    assert Path(facts["python_library"]).parent.name == "libs"


def test_tinycc_and_the_two_copied_folders_are_enough(computer, triton_facts):
    for path in ("include/Python.h", f"libs/python3{sys.version_info.minor}.lib"):
        computer.write(computer.home / "python_embeded" / path, "")
    assert triton_facts(**{"runtime/tcc/tcc.exe": ""}) == {}


def test_vllm_has_no_windows_build(computer, make):
    run = computer.on(computer.environment(make.package("vllm", "0.9.0", "vllm")), "check")
    assert about(run, "vllm") == [("platform-unsupported", "error")]


def test_ctranslate2_looks_in_cuda_path_and_does_not_use_the_cudnn_that_it_ships(computer, make):
    files = {
        "ctranslate2.dll": mingw.dll(
            "ctranslate2.dll", 'const char *name = "cublas64_12.dll";', imports=["kernel32.dll:LoadLibraryA"]
        ),
        "cudnn64_9.dll": mingw.dll("cudnn64_9.dll", 'const char *part = "cudnn_ops64_9.dll";'),
    }
    environment = computer.environment(make.package("ctranslate2", "4.9.5", "ctranslate2", files))
    assert about(computer.on(environment, "check"), "ctranslate2") == [("cuda-library-missing", "error")]
    toolkit = computer.home / "CUDA"
    computer.write(toolkit / "bin/cublas64_12.dll", mingw.dll("cublas64_12.dll"))
    computer.environ["CUDA_PATH"] = str(toolkit)
    assert [code for code, _ in about(computer.on(environment, "check"), "ctranslate2") if code != "not-checked"] == []


def test_llama_cpp_finds_cuda_on_path(computer, make):
    files = {"lib/llama.dll": mingw.dll("llama.dll", imports=["cublas64_12.dll"])}
    environment = computer.environment(make.package("llama-cpp-python", "0.3.16", "llama_cpp", files))
    assert ("cuda-library-missing", "error") in about(computer.on(environment, "check"), "llama-cpp-python")
    computer.write(computer.bin / "cublas64_12.dll", mingw.dll("cublas64_12.dll"))
    assert ("cuda-library-missing", "error") not in about(computer.on(environment, "check"), "llama-cpp-python")
