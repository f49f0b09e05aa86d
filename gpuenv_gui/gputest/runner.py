"""The GPU test: steps from the driver up to each package, on each GPU. The first to fail locates the fault."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from gpuenv_gui.diagnose.gpu_code import has_only_ptx
from gpuenv_gui.gputest import causes, details, loaded
from gpuenv_gui.gputest.causes import Fault
from gpuenv_gui.gputest.child import FRAMEWORK_TIME_LIMIT, PTX_TIME_LIMIT, run_checks
from gpuenv_gui.gputest.package_runner import PackageRunner
from gpuenv_gui.gputest.step_tracker import Device, OnSteps, StepTracker
from gpuenv_gui.gputest.steps import (
    LIBRARY_CHECKS,
    libraries_run_by,
    own_libraries,
    planned_steps,
    script_files,
    script_options,
)
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer, worker_command
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.results import TestOptions, TestResult
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.incidental import gpu_frameworks
from gpuenv_gui.probe.terminal import activated

DRIVER_TIME_LIMIT = 60  # a server's driver can take half of that to wake its GPUs
KERNEL_TIME_LIMIT = 30


def run_test(
    host: Host, diagnosis: Diagnosis, environment: Environment | None, options: TestOptions, on_steps: OnSteps
) -> TestResult:
    # With the variables that the check took into account.
    host = activated(host, environment.prefix if environment else "")
    run = _TestRun(host, diagnosis, environment, StepTracker(planned_steps(environment, options), on_steps))
    working = [gpu for gpu in run.list_gpus(options.device) if run.test_driver(gpu)]
    if environment:
        for gpu in working:
            run.test_frameworks(gpu, environment)
        run.test_packages(working, environment)
    for gpu in working if options.repeat else ():
        run.endure(gpu, options.repeat)
    return run.result()


class _TestRun:
    def __init__(self, host: Host, diagnosis: Diagnosis, environment: Environment | None, tracker: StepTracker) -> None:
        self._host, self._tracker = host, tracker
        self._machine = diagnosis.snapshot.machine
        self._checked = diagnosis.findings_for(environment.python if environment else None)
        self._found: list[Finding] = []
        self._count = 0
        self._not_started: list[tuple[Device, str]] = []  # frameworks

    def result(self) -> TestResult:
        def key(finding: Finding) -> tuple[object, ...]:
            return finding.code, finding.framework, str(finding.title)

        found = {key(finding): finding for finding in self._found}
        findings = [*found.values(), *(finding for finding in self._checked if key(finding) not in found)]
        ranked = sorted(findings, key=lambda finding: ("error", "warning", "info").index(finding.severity))
        return TestResult(self._tracker.steps, tuple(ranked))

    def list_gpus(self, only: int | None) -> list[Device]:
        gpus: list[Device] = []
        self._tracker.set_step("driver", status="running")
        ending = run_checks(
            self._host,
            worker_command("driver-test"),
            {"driver": DRIVER_TIME_LIMIT},
            lambda answer: gpus.extend(msgspec.convert(answer["gpus"], list[Device])),
        )
        if ending.check:
            self._fail("driver", Fault(ending), details.failure(ending))
            self._tracker.skip(self._names, None, details.after_a_failure())
            return []
        self._count = len(gpus)
        seen = nmsg("CUDA sees {count} GPU.", "CUDA sees {count} GPUs.", len(gpus))
        if only is not None and only not in range(len(gpus)):
            raise BadInput(msg("There is no GPU {number}. {seen} They are numbered from 0.", number=only, seen=seen))
        chosen = [gpu for gpu in gpus if only in (None, gpu.device)]
        self._tracker.add_gpus(chosen, seen)
        return chosen

    def test_driver(self, gpu: Device) -> bool:
        limits = {"driver": DRIVER_TIME_LIMIT, "memory": KERNEL_TIME_LIMIT, "kernel": KERNEL_TIME_LIMIT}
        waiting = list(limits)

        def on_answer(answer: Answer) -> None:
            figures = answer.get("figures", {})
            self._tracker.set(waiting.pop(0), gpu, status="passed", detail=details.success(answer), figures=figures)
            for name in waiting[:1]:
                self._tracker.set(name, gpu, status="running")

        self._tracker.set("driver", gpu, status="running")
        ending = run_checks(self._host, worker_command("driver-test", str(gpu.device)), limits, on_answer)
        if ending.check:
            self._fail(ending.check, Fault(ending, gpu), details.failure(ending))
            self._tracker.skip(self._names, gpu, details.after_a_failure())
        return not ending.check

    def test_frameworks(self, gpu: Device, environment: Environment) -> None:
        frameworks = gpu_frameworks(environment)
        for framework in frameworks:
            self._compute(gpu, environment, framework, libraries_run_by(framework.name))
        if not frameworks and self._waiting(LIBRARY_CHECKS.values(), gpu):
            self._compute(gpu, environment, None, list(LIBRARY_CHECKS.values()))
        self._tracker.skip(LIBRARY_CHECKS.values(), gpu, msg("Not run, because no framework got this far."))

    def test_packages(self, gpus: Sequence[Device], environment: Environment) -> None:
        if not (gpus and environment.packages):
            return
        with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as folder:
            runner = PackageRunner(environment, self._machine, self._checked, self._tracker, Path(folder))
            for package in environment.packages:
                for gpu in gpus:
                    not_started = [name for device, name in self._not_started if device == gpu]
                    self._found += runner.test(self._seeing_only(gpu), gpu, package, not_started)

    def endure(self, gpu: Device, seconds: int) -> None:
        def on_answer(answer: Answer) -> None:
            ended = "skipped" if answer["too_hot"] else "passed"
            status = "running" if "progress" in answer else ended
            detail = details.endurance(answer)
            self._tracker.set("endurance", gpu, status=status, detail=detail, figures=answer["figures"])
            if answer["too_hot"]:
                self._found.append(causes.too_hot(detail))

        self._tracker.set("endurance", gpu, status="running")
        command = worker_command("driver-test", str(gpu.device), str(seconds))
        ending = run_checks(self._host, command, {"endurance": DRIVER_TIME_LIMIT}, on_answer)
        if ending.check:
            self._fail("endurance", Fault(ending, gpu), details.failure(ending))

    def _compute(
        self, gpu: Device, environment: Environment, framework: Framework | None, libraries: list[str]
    ) -> None:
        """Run the checks in the environment's Python.

        The first framework that starts runs cuBLAS and cuDNN for the environment; others do so in their own step.
        """
        libraries = self._waiting(libraries, gpu)
        own = framework.name if framework else libraries[0]
        step_of = {"start": own} | {check: name if name in libraries else own for check, name in LIBRARY_CHECKS.items()}
        step_of |= dict.fromkeys(details.OPERATIONS if framework else (), own)
        compiling = bool(framework and has_only_ptx(framework, [gpu.capability]))
        notice = [details.compiling_notice(framework.title)] if framework and compiling else []
        pending, not_offered = list(step_of), list[str]()
        paths: dict[str, None] = {}
        preloaded_by: str | None = None

        def announce() -> None:
            now = msg("Now: {operation}.", operation=details.operation_name(pending[0]))
            if self._tracker.status(step_of[pending[0]], gpu) != "passed":
                self._tracker.set(step_of[pending[0]], gpu, status="running", detail=paragraph([now, *notice]))

        def on_answer(answer: Answer) -> None:
            nonlocal preloaded_by
            preloaded_by = answer.get("preloaded_by", preloaded_by)
            check, offered = pending.pop(0), answer.get("offered", True)
            paths.update(dict.fromkeys(answer.get("loaded", ())))
            if not offered:
                not_offered.append(check)
            elif LIBRARY_CHECKS.get(check) in libraries:
                self._tracker.set(step_of[check], gpu, status="passed", detail=details.success(answer))
            if pending:
                announce()

        announce()
        command = [environment.python, "-B", *script_files(framework.name if framework else None), "GPU"]
        if framework:
            command += script_options(environment, framework)
        else:
            command += [path for paths in own_libraries(environment).values() for path in paths]
        limits = dict.fromkeys(step_of, PTX_TIME_LIMIT if compiling else FRAMEWORK_TIME_LIMIT)
        ending = run_checks(self._seeing_only(gpu), command, limits, on_answer)
        # The check's prediction is for a program that preloads nothing.
        predicted = None if framework and entry_of(framework.name).needs_preloading(framework) else framework
        seen = loaded.compared(predicted, [*paths | dict.fromkeys(ending.answer.get("loaded", ()))])
        self._tracker.set(own, gpu, libraries=seen, output=ending.output)
        if ending.check:
            at = details.place_of_failure(ending.check)
            detail = paragraph([*([at] if framework and step_of[ending.check] == own else []), details.failure(ending)])
            self._fail(step_of[ending.check], Fault(ending, gpu, environment.python, framework, compiling), detail)
            if ending.check != "start" or not framework:
                self._tracker.skip([*libraries, own], gpu, details.after_a_failure())
            else:
                self._not_started.append((gpu, framework.name))
        elif framework:
            self._tracker.set(own, gpu, status="passed", detail=details.framework_success(not_offered, preloaded_by))
        if framework:
            self._found += loaded.unexpected_libraries(environment, framework, seen)

    def _fail(self, step: str, fault: Fault, detail: Text) -> None:
        output = fault.ending.output
        if fault.gpu:
            self._tracker.set(step, fault.gpu, status="failed", detail=detail, output=output)
        else:
            self._tracker.set_step(step, status="failed", detail=detail, output=output)
        self._found += causes.findings_of(fault, self._machine, self._checked)

    def _seeing_only(self, gpu: Device) -> Host:
        """Return a host that shows only this GPU: a framework has its own numbering, and takes memory on every GPU."""
        if self._count == 1:
            return self._host
        listed = self._host.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        entry = listed[gpu.device].strip() if len(listed) >= self._count else str(gpu.device)
        return self._host.with_variables({**self._host.environ, "CUDA_VISIBLE_DEVICES": entry}, ())

    def _waiting(self, names: Iterable[str], gpu: Device) -> list[str]:
        return [name for name in names if self._tracker.status(name, gpu) == "waiting"]

    @property
    def _names(self) -> Sequence[str]:
        return [step.name for step in self._tracker.steps]
