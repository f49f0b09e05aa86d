"""What the end of a GPU package's process means for its step. The check says how much each package matters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuenv_gui.gputest import causes, details
from gpuenv_gui.gputest.causes import Fault
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.results import StepStatus
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.packages.entries import entry_of

# As a mere note, each of these says that the package will fail, and that nothing here is known to mind.
_FORESEEN = ("gpu-too-old", "driver-too-old", "host-compiler-unsupported")


class Judgement(NamedTuple):
    status: StepStatus
    detail: Text
    findings: Sequence[Finding] = ()
    waived: bool = False  # it was skipped, and that is no obstacle to a pass


class Judge:
    def __init__(self, machine: Machine, environment: Environment, package: GpuPackage, checked: Sequence[Finding]):
        self._machine, self._environment, self._package, self._checked = machine, environment, package, checked
        own = [finding for finding in checked if finding.framework == package.name]
        self._is_foreseen = any(finding.severity == "info" and finding.code in _FORESEEN for finding in own)
        faults = (found for found in without_notes(own) if found.severity == "error" or found.code == "cpu-only-build")
        self._known_cause = causes.as_errors(list(faults)[:1])

    def without_running(self) -> Judgement | None:
        if self._package.cuda_build is False and not self._known_cause:
            return _waived(msg("It is a build without CUDA, and nothing here needs it on the GPU."))
        return None

    def success(self, said: Answer) -> Judgement:
        if computed := said.get("computed"):
            return Judgement("passed", details.package_success(computed))
        if self._known_cause:
            detail = msg("It loads, but the check found a problem that loading does not show.")
            return Judgement("failed", detail, self._known_cause)
        if said.get("unsupported"):
            return _waived(msg("It loads, but it is not made for this generation of GPU."))
        return Judgement("passed", msg("It was only loaded. The test has nothing to compute with it."))

    def failure(self, fault: Fault, *, framework_started: bool) -> Judgement:
        detail, error = details.package_failure(fault.ending), fault.ending.answer.get("error")
        if not framework_started:  # which explains the failure, unless the check knows better
            if self._known_cause:
                return Judgement("failed", detail, self._known_cause)
            return Judgement("skipped", details.after_a_failure())
        if not self._known_cause and error != "WrongAnswer":
            if error == "Offline":
                return _waived(msg("It needs the network in order to load, which the test does not allow."))
            if excuse := self._excuse():
                return _waived(paragraph([detail, excuse]))
        return Judgement("failed", detail, causes.findings_of(fault, self._machine, self._checked))

    def _excuse(self) -> Text | None:
        """Return why the user's program may work although this package fails by itself."""
        package, entry = self._package, entry_of(self._package.name)
        if any(re.fullmatch(entry.model_libraries, found.name) for found in self._environment.distributions):
            return None
        # Only the application knows how to load a helper, and whether it ever does.
        is_helper = package.is_auxiliary or not (entry.is_listed or package.loads_after)
        if bringers := self._frameworks_that_require_it() or (package.required_by if is_helper else ()):
            return msg(
                "This is not counted as a failure, since it came with {packages}, which may not use it in this way.",
                packages=", ".join(bringers[:3]),
            )
        if self._is_foreseen:
            return msg("This is not counted as a failure, since nothing here is known to need it.")
        return None

    def _frameworks_that_require_it(self) -> list[str]:
        dependents = Dependencies(self._environment).direct_dependents(self._package.distribution)
        return [found.distribution for found in self._environment.frameworks if found.distribution in dependents]


def _waived(detail: Text) -> Judgement:
    return Judgement("skipped", detail, waived=True)
