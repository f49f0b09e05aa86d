"""Runs the GPU packages' steps, each in a process of its own, and judges how they end."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from gpuenv_gui.bundled import resource
from gpuenv_gui.diagnose.gpu_code import has_only_ptx
from gpuenv_gui.gputest import causes, details, loaded
from gpuenv_gui.gputest.causes import Fault
from gpuenv_gui.gputest.child import FRAMEWORK_TIME_LIMIT, PTX_TIME_LIMIT, Ending, run_checks
from gpuenv_gui.gputest.package_steps import Request, dependents_of, request_for, step_name
from gpuenv_gui.gputest.step_tracker import Device, StepTracker
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.results import StepStatus
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import Text, msg, paragraph

_STAGES = ("frameworks", "import", "compute", "binaries")


class _Run(NamedTuple):
    ending: Ending
    said: Answer  # the fields of all its answers


class _Judgement(NamedTuple):
    status: StepStatus
    detail: Text
    findings: Sequence[Finding] = ()
    waived: bool = False  # skipped, and no obstacle to a pass


class PackageRunner:
    def __init__(
        self, environment: Environment, machine: Machine, checked: Sequence[Finding], tracker: StepTracker, folder: Path
    ) -> None:
        self._environment, self._machine, self._checked = environment, machine, checked
        self._tracker, self._folder = tracker, folder
        self._loaded: dict[str, _Run] = {}  # by package, those with nothing to compute, which need no run for each GPU
        self._unimportable: dict[tuple[str, ...], _Run] = {}  # by the frameworks, which may take minutes to fail

    def test(self, host: Host, gpu: Device, package: GpuPackage, not_started: Sequence[str]) -> Sequence[Finding]:
        """Run its step on the GPU that the host shows, and return why it failed. `not_started` are frameworks."""
        name, request = step_name(package), request_for(self._environment, package)
        compiling = bool(request.gpu_check and package.architectures and has_only_ptx(package, [gpu.capability]))
        notice = [details.compiling_notice(package.title)] if compiling else []
        now = msg("Now: {operation}.", operation=package.title)
        self._tracker.set(name, gpu, status="running", detail=paragraph([now, *notice]))
        run = (
            self._loaded.get(name) or self._unimportable.get(request.frameworks) or self._run(host, request, compiling)
        )
        if run.ending.check == "frameworks":
            self._unimportable[request.frameworks] = run
        elif not request.gpu_check:
            self._loaded[name] = run
        fault = Fault(run.ending, gpu, self._environment.python, package, compiling)
        if not run.ending.check:
            judgement = self._judge_success(package, run.said)
        elif {*request.frameworks} & {*not_started}:
            judgement = self._judge_after_framework(package, fault)
        else:
            judgement = self._judge_failure(package, fault, has_entry=bool(request.gpu_check), said=run.said)
        self._tracker.set(
            name,
            gpu,
            status=judgement.status,
            detail=judgement.detail,
            output=run.ending.output if run.ending.check else "",
            libraries=loaded.compared(package, run.said.get("loaded", ())),
        )
        if judgement.waived:
            self._tracker.waive(name)
        if judgement.status == "passed" and not run.said.get("computed"):
            self._tracker.set_step(name, only_loaded=True)
        return judgement.findings

    def _run(self, host: Host, request: Request, compiling: bool) -> _Run:
        file = self._folder / "request.json"
        file.write_text(json.dumps(msgspec.to_builtins(request)), encoding="ascii")
        command = [self._environment.python, "-B", str(resource("scripts", "package_test.py")), str(file)]
        limits = dict.fromkeys(_STAGES, FRAMEWORK_TIME_LIMIT) | ({"compute": PTX_TIME_LIMIT} if compiling else {})
        said: Answer = {}
        ending = run_checks(host, command, limits, said.update)
        return _Run(ending, said | ending.answer)

    def _judge_success(self, package: GpuPackage, said: Answer) -> _Judgement:
        if computed := said.get("computed"):
            return _Judgement("passed", details.package_success(computed))
        if faults := self._known_faults(package):
            detail = msg("It loads, but the check found a problem that loading does not show.")
            return _Judgement("failed", detail, causes.as_errors(faults[:1]))
        if said.get("unsupported"):
            return _Judgement("skipped", msg("It loads, but it is not made for this generation of GPU."), waived=True)
        return _Judgement("passed", msg("It was only loaded. The test has nothing to compute with it."))

    def _judge_after_framework(self, package: GpuPackage, fault: Fault) -> _Judgement:
        """Judge a failure beside a framework that does not start, which explains it unless the check knows better."""
        if faults := self._known_faults(package):
            return _Judgement("failed", details.package_failure(fault.ending), causes.as_errors(faults[:1]))
        return _Judgement("skipped", details.after_a_failure())

    def _judge_failure(self, package: GpuPackage, fault: Fault, *, has_entry: bool, said: Answer) -> _Judgement:
        detail, error = details.package_failure(fault.ending), fault.ending.answer.get("error")
        if not self._known_faults(package) and error != "WrongAnswer":
            if error == "Offline":
                detail = msg("It needs the network in order to load, which the test does not allow.")
                return _Judgement("skipped", detail, waived=True)
            # Only the package that requires a helper knows how to load it, and whether it ever does.
            may_be_unused = not has_entry or said.get("often_unused")
            if may_be_unused and (dependents := dependents_of(self._environment, package)):
                return _Judgement("skipped", paragraph([detail, details.perhaps_unused(dependents)]), waived=True)
        return _Judgement("failed", detail, causes.findings_of(fault, self._machine, self._checked))

    def _known_faults(self, package: GpuPackage) -> list[Finding]:
        """Return the check's errors about it, and for a build without CUDA its warnings too."""
        return [
            finding
            for finding in without_notes(self._checked)
            if finding.framework == package.name and (finding.severity == "error" or package.cuda_build is False)
        ]
