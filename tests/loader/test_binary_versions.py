"""The versions of cuDNN, ptxas and gcc, read from their binaries."""

import shutil
import subprocess
from importlib.metadata import version

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuenv_gui.probe.cudnn_version import cuda_in_binary, version_in_binary
from gpuenv_gui.probe.host_compiler import toolkit_compiler
from gpuenv_gui.probe.toolkits import tool_version
from tests.support import mingw
from tests.support.platforms import EXE, WINDOWS, linux_only
from tests.support.standin import nvidia_file

# As the real ones do, the functions use other constants before the one that they return.
CUDNN_7 = """
__attribute__((noinline)) int size(void) { return 0x8058; }
unsigned long cudnnGetVersion(void) { return size() ? 7605 : 0x10000; }
unsigned long cudnnGetCudartVersion(void) { return size() ? 10020 : 0x8000; }
"""


def library(wheels, folder, source):
    path = folder / ("cudnn64_7.dll" if WINDOWS else "libcudnn.so.7")
    path.write_bytes((mingw.dll if WINDOWS else wheels.library)(path.name, source))
    return path


def test_cudnn_7_has_its_versions_only_in_its_code(wheels, tmp_path):
    path = str(library(wheels, tmp_path, CUDNN_7))
    assert version_in_binary(path) == "7.6.5"
    assert cuda_in_binary(path) == "10.2"


def test_a_later_cudnns_first_part_has_a_byte_for_each_number(wheels, tmp_path):
    assert version_in_binary(str(library(wheels, tmp_path, "const int cudnn_graph_version = 0x091D02;"))) == "9.29.2"


def test_a_damaged_cudnn_raises_nothing(wheels, tmp_path):
    path = library(wheels, tmp_path, CUDNN_7)
    whole = path.read_bytes()
    places = st.integers(0, 1200) | st.integers(0, len(whole) - 1)

    @settings(max_examples=40)
    @given(st.dictionaries(places, st.integers(0, 255), max_size=30), places)
    def read_damaged(changes, length):
        data = bytes(changes.get(at, byte) for at, byte in enumerate(whole))
        for content in (data, data[:length]):
            path.write_bytes(content)
            assert (version_in_binary(str(path)) or "7").startswith("7")

    read_damaged()


def test_nvidias_own_ptxas(computer):
    ptxas = nvidia_file("nvidia-cuda-nvcc-cu12", f"ptxas{EXE}")
    assert version("nvidia-cuda-nvcc-cu12").startswith(f"{tool_version(computer.host(), str(ptxas))}.")


@pytest.mark.parametrize("call", ['exec {real} "$@"', '"$(dirname "$0")/../real/ptxas" "$@"', "$HOME/real/ptxas $*"])
@linux_only("shell scripts")
def test_a_wrapper_is_followed(computer, call):
    real = computer.write(computer.home / "real/ptxas", "Cuda compilation tools, release 12.4, V12.4.131")
    wrapper = computer.write(computer.home / "wrappers/ptxas", f"#!/bin/sh\n{call.format(real=real)}\n")
    assert tool_version(computer.host(), str(wrapper)) == "12.4"


@linux_only("gcc as nvcc's compiler")
def test_this_computers_gcc(computer):
    (computer.home / "cuda/bin").mkdir(parents=True)
    (computer.home / "cuda/bin/gcc").symlink_to(shutil.which("gcc"))
    said = subprocess.check_output(["gcc", "-dumpfullversion"], text=True).strip()
    assert toolkit_compiler(computer.host(), computer.home / "cuda").gcc == said
