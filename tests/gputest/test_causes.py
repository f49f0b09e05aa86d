"""A failed step's output is explained with what is known of the computer."""

import pytest

from gpuenv_gui.gputest.causes import Fault, findings_of
from gpuenv_gui.gputest.child import Ending
from gpuenv_gui.gputest.step_tracker import Device
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.model.machine import Driver, Machine
from gpuenv_gui.model.snapshot import Framework
from tests.support.log_cases import NO_IMAGE


def causes(output, name, version, cuda, *, system="linux", driver=("575.57", "12.9"), check="training"):
    framework = Framework(name, version, name, "", cuda is not None, cuda)
    ending = Ending(Outcome("exited", 1, "", output), check, {})
    fault = Fault(ending, Device(0, "NVIDIA GeForce GTX 1080 Ti", "6.1"), "python", framework)
    return findings_of(fault, Machine(system, (), Driver(*driver)), ())


def test_the_known_build_and_gpu_settle_a_message_and_only_real_lines_are_quoted():
    [finding] = causes(NO_IMAGE, "torch", "2.8.0+cu128", "12.8")
    assert finding.code == "gpu-too-old"
    assert finding.severity == "error"
    quotes = [line for line in map(str, finding.evidence) if line.startswith("Line ")]
    assert quotes == [f"Line 1: {NO_IMAGE.strip()}"]


def test_a_build_that_tells_only_its_major_cuda_is_held_against_the_driver():
    found = causes("cudaErrorTimeout", "cupy", "13.4.1", "12", driver=("470.256.02", "11.4"))
    assert [(finding.code, finding.severity) for finding in found] == [("driver-too-old", "error")]


def test_a_build_without_cuda_needs_no_output():
    assert [cause.code for cause in causes("", "torch", "2.7.1", None)] == ["cpu-only-build"]


@pytest.mark.parametrize(("system", "blamed"), [("windows", True), ("linux", False)])
def test_the_system_and_the_operation_are_known_whatever_paths_the_output_has(system, blamed):
    output = r"C:\tf\tensorflow\core\gpu_event_mgr.cc:208] CUDA_ERROR_LAUNCH_FAILED"
    found = causes(output, "tensorflow", "1.12.0", "9.0", system=system, check="one_hot")
    assert (found[0].code == "framework-bug" and found[0].severity == "error") == blamed
