"""Runs the GPU packages' steps, each in a process of its own."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from gpuenv_gui.bundled import resource
from gpuenv_gui.diagnose.gpu_code import has_only_ptx
from gpuenv_gui.gputest import details, loaded
from gpuenv_gui.gputest.causes import Fault
from gpuenv_gui.gputest.child import FRAMEWORK_TIME_LIMIT, PTX_TIME_LIMIT, Ending, run_checks
from gpuenv_gui.gputest.package_outcomes import Judge, Judgement
from gpuenv_gui.gputest.package_steps import Request, request_for, step_name
from gpuenv_gui.gputest.step_tracker import Device, StepTracker
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg, paragraph

_STAGES = ("frameworks", "import", "compute", "binaries")


class _Run(NamedTuple):
    ending: Ending
    said: Answer  # the fields of all its answers


class PackageRunner:
    def __init__(
        self, environment: Environment, machine: Machine, checked: Sequence[Finding], tracker: StepTracker, folder: Path
    ) -> None:
        self._environment, self._machine, self._checked = environment, machine, checked
        self._tracker, self._folder = tracker, folder
        self._loaded: dict[str, _Run] = {}  # by package: with nothing to compute, one run serves every GPU
        self._unimportable: dict[tuple[str, ...], _Run] = {}  # by frameworks, which may take minutes to fail

    def test(self, host: Host, gpu: Device, package: GpuPackage, not_started: Sequence[str]) -> Sequence[Finding]:
        """Run its step on the GPU that the host shows, and return why it failed. `not_started` are frameworks."""
        judge = Judge(self._machine, self._environment, package, self._checked)
        judgement = judge.without_running() or self._try(host, gpu, package, judge, not_started)
        self._tracker.set(step_name(package), gpu, status=judgement.status, detail=judgement.detail)
        if judgement.waived:
            self._tracker.waive(step_name(package))
        return judgement.findings

    def _try(self, host: Host, gpu: Device, package: GpuPackage, judge: Judge, not_started: Sequence[str]) -> Judgement:
        name, request = step_name(package), request_for(self._environment, package)
        compiling = bool(request.gpu_check and package.architectures and has_only_ptx(package, [gpu.capability]))
        notice = [details.compiling_notice(package.title)] if compiling else []
        now = msg("Now: {operation}.", operation=package.title)
        self._tracker.set(name, gpu, status="running", detail=paragraph([now, *notice]))
        earlier = self._loaded.get(name) or self._unimportable.get(request.frameworks)
        run = earlier or self._run(host, request, compiling)
        if run.ending.check == "frameworks" and request.frameworks:
            self._unimportable[request.frameworks] = run
        elif not request.gpu_check:
            self._loaded[name] = run
        libraries = loaded.compared(package, run.said.get("loaded", ()))
        self._tracker.set(name, gpu, output=run.ending.output, libraries=libraries)
        if run.ending.check:
            fault = Fault(run.ending, gpu, self._environment.python, package, compiling)
            return judge.failure(fault, framework_started={*request.frameworks}.isdisjoint(not_started))
        if not (run.said.get("computed") or run.said.get("unsupported")):
            self._tracker.set_step(name, only_loaded=True)
        return judge.success(run.said)

    def _run(self, host: Host, request: Request, compiling: bool) -> _Run:
        file = self._folder / "request.json"
        file.write_text(json.dumps(msgspec.to_builtins(request)), encoding="ascii")
        command = [self._environment.python, "-B", str(resource("scripts", "package_test.py")), str(file)]
        limits = dict.fromkeys(_STAGES, FRAMEWORK_TIME_LIMIT) | ({"compute": PTX_TIME_LIMIT} if compiling else {})
        said: Answer = {}
        ending = run_checks(host, command, limits, said.update)
        return _Run(ending, said | ending.answer)
