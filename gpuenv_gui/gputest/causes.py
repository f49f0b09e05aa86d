"""Why a step failed: by what the test itself saw, by its output read as a log, and by the check."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpuenv_gui.gputest import details
from gpuenv_gui.gputest.child import Ending
from gpuenv_gui.gputest.step_tracker import Device
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.explaining import explain
from gpuenv_gui.logs.facts.gathered import Known
from gpuenv_gui.logs.log_filter import relevant_passages
from gpuenv_gui.model.actions import mention
from gpuenv_gui.model.finding import Finding, LinkName, without_notes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major

CUDA_ERROR_NO_BINARY_FOR_GPU = 209
_OLDEST_CAPABILITY = 3
_STARTING = ("driver", "start", "import", "binaries")


class Fault(NamedTuple):
    ending: Ending
    gpu: Device | None = None
    python: str | None = None  # None in the steps that need only the driver
    framework: Framework | None = None  # or another GPU package
    compiling: bool = False  # the driver had to compile the framework's PTX


def findings_of(fault: Fault, machine: Machine, checked: Sequence[Finding]) -> list[Finding]:
    """Return why a step failed.

    The check's own finding stands in for one of the same code, since it knows the repair.
    """
    framework = fault.framework.name if fault.framework else None
    below = fault.framework.loads_after if isinstance(fault.framework, GpuPackage) else ()
    related = [
        finding
        for finding in without_notes(checked)
        if finding.python in (None, fault.python)
        and finding.framework in (None, framework, *below)
        and finding.code != "not-checked"
    ]
    if below:
        related.sort(key=lambda finding: finding.framework != framework)
    found, certain = _from_output(fault, machine)
    if not certain and (seen := _seen_by_the_test(fault)):
        found, certain = [seen], True
    if fault.python is None and fault.ending.answer.get("code") == CUDA_ERROR_NO_BINARY_FOR_GPU:
        found, certain = [_no_code_for(fault.gpu)], True
    errors = [finding for finding in related if finding.severity == "error" and not finding.follows]
    known = {finding.code: finding for finding in reversed(related)}
    # The check looks deeper into a driver or a framework that does not start than its message does.
    if errors and (fault.ending.check in _STARTING or not certain):
        confirmed = [error for error in errors if certain and error.code == found[0].code]
        if confirmed or not (certain and fault.python):
            return (confirmed or errors)[:1]
    if suspected := [known[finding.code] for finding in found if finding.code in known]:
        return as_errors(suspected[:1])
    seen_text = details.failure(fault.ending)
    package = None
    if isinstance(fault.framework, GpuPackage):
        package = fault.framework.distribution
        seen_text = msg("{package}: {detail}", package=fault.framework.title, detail=seen_text)
    return [
        replace(
            finding, evidence=(seen_text, *finding.evidence), python=fault.python, framework=framework, package=package
        )
        for finding in found or [_unrecognised(fault)]
    ]


def as_errors(findings: Sequence[Finding]) -> list[Finding]:
    """Return the check's findings as the causes of a failed step."""
    return [replace(finding, severity="error", follows=None) for finding in findings]


def too_hot(detail: Text) -> Finding:
    title = msg("The GPU gets close to its temperature limit")
    advice = msg("Check that its fans turn, clear the dust, and give it more air. No software will fix this.")
    return Finding("hardware-fault", "warning", "gpu", title, advice, (detail,))


def _from_output(fault: Fault, machine: Machine) -> tuple[list[Finding], bool]:
    message = fault.ending.answer.get("message") if fault.python is None else None
    output = "\n".join(filter(None, (fault.ending.outcome.stderr, message)))
    explanation = explain(Excerpt(relevant_passages([output])), known=_known(fault, machine))
    # The program is ours, and these are the versions that ran.
    impossible = ("application-bug", "environment-mismatch")
    found = [finding for finding in without_notes(explanation.findings) if finding.code not in impossible]
    certain = explanation.certain and found[:1] == without_notes(explanation.findings)[:1] and bool(found)
    return found[:1] if certain else found, certain


def _known(fault: Fault, machine: Machine) -> Known:
    known = Known(
        os=None if machine.os == "other" else machine.os,
        driver=machine.driver.version,
        driver_cuda=machine.driver.cuda,
        conditions=("said-one-hot",) if fault.ending.check == "one_hot" else (),
    )
    if (gpu := fault.gpu) and gpu.capability:
        known = replace(known, gpu=gpu.name, capability=gpu.capability)
    if (framework := fault.framework) and not isinstance(framework, GpuPackage):
        known = replace(known, framework=framework.name, version=framework.version)
        known = replace(known, cuda=framework.cuda, without_cuda=framework.cuda_build is False)
    return known


def _seen_by_the_test(fault: Fault) -> Finding | None:
    error, status = fault.ending.answer.get("error"), fault.ending.outcome.status
    if fault.python and not error and status == "timed-out" and fault.compiling:
        advice = msg(
            "Use a build that has machine code for this GPU; “{recommend}” names one.", recommend=mention("recommend")
        )
        return _error("gpu-too-new", "framework", msg("The driver did not finish compiling the framework"), advice)
    if fault.python:
        return None
    if error in ("WrongAnswer", "NothingWritten"):
        advice = msg(
            "Remove any overclock, restart the computer, and test again. If it fails again, the card, its slot or its "
            "power supply is faulty, and its results can't be trusted. Reinstalling CUDA will not help."
        )
        return _error("hardware-fault", "gpu", msg("The GPU does not give the right answers"), advice)
    if not error and (status == "crashed" or (status == "timed-out" and fault.ending.check == "driver")):
        title = msg("The driver crashed") if status == "crashed" else msg("The driver does not answer")
        advice = msg("Restart the computer. If it happens again, reinstall the NVIDIA driver.")
        return _error("driver-not-ready", "driver", title, advice)
    if not error and status == "timed-out":
        advice = msg(
            "Another program may be keeping it busy, so close those that use it. Otherwise restart the computer. If it "
            "happens again, suspect the card, its cooling or its power supply."
        )
        return _error("hardware-fault", "gpu", msg("The GPU stopped answering"), advice)
    return None


def _no_code_for(gpu: Device | None) -> Finding:
    # Our kernel is PTX, which the driver compiles for whatever GPU it knows.
    if gpu and gpu.capability and major(gpu.capability) < _OLDEST_CAPABILITY:
        advice = msg("No framework that this assistant knows can use it.")
        return _error("gpu-too-old", "gpu", msg("The {gpu} is too old for CUDA programs", gpu=gpu.name), advice)
    advice = msg("Install the newest driver for this GPU, and unset CUDA_DISABLE_PTX_JIT if it is set.")
    return _error("gpu-too-new", "driver", msg("The driver could not compile a program for this GPU"), advice)


def _unrecognised(fault: Fault) -> Finding:
    advice = msg("If you ask for help, include what the failed step printed.")
    title = msg("The cause of this failure was not recognised")
    if isinstance(fault.framework, GpuPackage):
        title = msg("{package} failed the test, and the cause was not recognised", package=fault.framework.title)
    return Finding("not-checked", "warning", "framework", title, advice)


def _error(code: str, link: LinkName, title: Text, advice: Text) -> Finding:
    return Finding(code, "error", link, title, advice)
