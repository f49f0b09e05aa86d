"""The GPU test: steps from the driver up to each framework, on each GPU. The first to fail locates the fault."""

from collections.abc import Iterable, Sequence

import msgspec

from gpuenv_gui.bundled import resource
from gpuenv_gui.diagnose.gpu_code import has_only_ptx
from gpuenv_gui.gputest import causes, details, loaded
from gpuenv_gui.gputest.board import Board, Device, OnSteps
from gpuenv_gui.gputest.causes import Fault
from gpuenv_gui.gputest.child import run_checks
from gpuenv_gui.gputest.script_options import needs_preloading, script_options
from gpuenv_gui.gputest.steps import LIBRARY_CHECKS, libraries_run_by, own_libraries, planned_steps
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer, worker_command
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.incidental import gpu_frameworks
from gpuenv_gui.model.results import TestOptions, TestResult
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph
from gpuenv_gui.probe.profiles import activated

DRIVER_TIME_LIMIT = 60  # a server's driver can take half of that to wake its GPUs
KERNEL_TIME_LIMIT = 30
FRAMEWORK_TIME_LIMIT = 300  # for each operation; a first import compiles .pyc files
PTX_TIME_LIMIT = 3600
_OUTPUT_KEPT = 8000


def run_test(
    host: Host, diagnosis: Diagnosis, environment: Environment | None, options: TestOptions, on_steps: OnSteps
) -> TestResult:
    # With the variables that the check took into account.
    host = activated(host, environment.prefix if environment else "")
    ladder = _Ladder(host, diagnosis, environment, Board(planned_steps(environment, options), on_steps))
    sound = [gpu for gpu in ladder.list_gpus(options.device) if ladder.test_driver(gpu)]
    if environment:
        for gpu in sound:
            ladder.test_environment(gpu, environment)
    for gpu in sound if options.repeat else ():
        ladder.endure(gpu, options.repeat)
    return ladder.result()


class _Ladder:
    def __init__(self, host: Host, diagnosis: Diagnosis, environment: Environment | None, board: Board) -> None:
        self._host, self._board = host, board
        self._machine = diagnosis.snapshot.machine
        self._checked = diagnosis.findings_for(environment.python if environment else None)
        self._found: list[Finding] = []
        self._count = 0

    def result(self) -> TestResult:
        found = {(each.code, each.framework, str(each.title)): each for each in self._found}
        rest = [each for each in self._checked if (each.code, each.framework, str(each.title)) not in found]
        ranked = sorted([*found.values(), *rest], key=lambda each: ("error", "warning", "info").index(each.severity))
        return TestResult(self._board.steps, tuple(ranked))

    def list_gpus(self, only: int | None) -> list[Device]:
        gpus: list[Device] = []
        self._board.set_step("driver", status="running")
        ending = run_checks(
            self._host,
            worker_command("driver-test"),
            {"driver": DRIVER_TIME_LIMIT},
            lambda answer: gpus.extend(msgspec.convert(answer["gpus"], list[Device])),
        )
        if ending.check:
            self._fail("driver", Fault(ending), details.failure(ending))
            self._board.skip(self._names, None, _after_a_failure())
            return []
        self._count = len(gpus)
        seen = nmsg("CUDA sees {count} GPU.", "CUDA sees {count} GPUs.", len(gpus))
        if only is not None and only not in range(len(gpus)):
            raise BadInput(msg("There is no GPU {number}. {seen} They are numbered from 0.", number=only, seen=seen))
        chosen = [gpu for gpu in gpus if only in (None, gpu.device)]
        self._board.add_gpus(chosen, seen)
        return chosen

    def test_driver(self, gpu: Device) -> bool:
        limits = {"driver": DRIVER_TIME_LIMIT, "memory": KERNEL_TIME_LIMIT, "kernel": KERNEL_TIME_LIMIT}
        waiting = list(limits)

        def on_answer(answer: Answer) -> None:
            figures = answer.get("figures", {})
            self._board.set(waiting.pop(0), gpu, status="passed", detail=details.success(answer), figures=figures)
            for name in waiting[:1]:
                self._board.set(name, gpu, status="running")

        self._board.set("driver", gpu, status="running")
        ending = run_checks(self._host, worker_command("driver-test", str(gpu.device)), limits, on_answer)
        if ending.check:
            self._fail(ending.check, Fault(ending, gpu), details.failure(ending))
            self._board.skip(self._names, gpu, _after_a_failure())
        return not ending.check

    def test_environment(self, gpu: Device, environment: Environment) -> None:
        frameworks = gpu_frameworks(environment)
        for framework in frameworks:
            self._compute(gpu, environment, framework, libraries_run_by(framework.name))
        if not frameworks and self._waiting(LIBRARY_CHECKS.values(), gpu):
            self._compute(gpu, environment, None, list(LIBRARY_CHECKS.values()))
        self._board.skip(LIBRARY_CHECKS.values(), gpu, msg("Not run, because no framework got this far."))

    def endure(self, gpu: Device, seconds: int) -> None:
        def on_answer(answer: Answer) -> None:
            status = "running" if "progress" in answer else "skipped" if answer["too_hot"] else "passed"
            detail = details.endurance(answer)
            self._board.set("endurance", gpu, status=status, detail=detail, figures=answer["figures"])
            if answer["too_hot"]:
                self._found.append(causes.too_hot(detail))

        self._board.set("endurance", gpu, status="running")
        command = worker_command("driver-test", str(gpu.device), str(seconds))
        ending = run_checks(self._host, command, {"endurance": DRIVER_TIME_LIMIT}, on_answer)
        if ending.check:
            self._fail("endurance", Fault(ending, gpu), details.failure(ending))

    def _compute(
        self, gpu: Device, environment: Environment, framework: Framework | None, libraries: list[str]
    ) -> None:
        """The first framework that starts runs cuBLAS and cuDNN for the environment; others do so in their own step."""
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
            if self._board.status(step_of[pending[0]], gpu) != "passed":
                self._board.set(step_of[pending[0]], gpu, status="running", detail=paragraph([now, *notice]))

        def on_answer(answer: Answer) -> None:
            nonlocal preloaded_by
            preloaded_by = answer.get("preloaded_by", preloaded_by)
            check, offered = pending.pop(0), answer.get("offered", True)
            paths.update(dict.fromkeys(answer.get("loaded", ())))
            not_offered.extend([] if offered else [check])
            if offered and LIBRARY_CHECKS.get(check) in libraries:
                self._board.set(step_of[check], gpu, status="passed", detail=details.success(answer))
            if pending:
                announce()

        announce()
        files = [] if framework else [path for paths in own_libraries(environment).values() for path in paths]
        script = [str(resource("scripts", "framework_test.py")), framework.name if framework else "libraries", "GPU"]
        script += script_options(environment, framework) if framework else []
        limits = dict.fromkeys(step_of, PTX_TIME_LIMIT if compiling else FRAMEWORK_TIME_LIMIT)
        ending = run_checks(self._seeing_only(gpu), [environment.python, "-B", *script, *files], limits, on_answer)
        # The check's prediction is for a program that preloads nothing.
        predicted = None if framework and needs_preloading(framework) else framework
        seen = loaded.compared(predicted, [*paths | dict.fromkeys(ending.answer.get("loaded", ()))])
        self._board.set(own, gpu, libraries=seen, output=ending.outcome.stderr[-_OUTPUT_KEPT:])
        if ending.check:
            at = details.place_of_failure(ending.check)
            detail = paragraph([*([at] if framework and step_of[ending.check] == own else []), details.failure(ending)])
            self._fail(step_of[ending.check], Fault(ending, gpu, environment.python, framework, compiling), detail)
            if ending.check != "start" or not framework:
                self._board.skip([*libraries, own], gpu, _after_a_failure())
        elif framework:
            self._board.set(own, gpu, status="passed", detail=details.framework_success(not_offered, preloaded_by))
        if framework:
            self._found += loaded.surprises(environment, framework, seen)

    def _fail(self, step: str, fault: Fault, detail: Text) -> None:
        output = fault.ending.outcome.stderr[-_OUTPUT_KEPT:]
        if fault.gpu:
            self._board.set(step, fault.gpu, status="failed", detail=detail, output=output)
        else:
            self._board.set_step(step, status="failed", detail=detail, output=output)
        self._found += causes.findings_of(fault, self._machine, self._checked)

    def _seeing_only(self, gpu: Device) -> Host:
        """A framework numbers the GPUs in its own way, and takes memory on each that it sees."""
        if self._count == 1:
            return self._host
        listed = self._host.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        entry = listed[gpu.device].strip() if len(listed) >= self._count else str(gpu.device)
        return self._host.with_variables({**self._host.environ, "CUDA_VISIBLE_DEVICES": entry}, ())

    def _waiting(self, names: Iterable[str], gpu: Device) -> list[str]:
        return [name for name in names if self._board.status(name, gpu) == "waiting"]

    @property
    def _names(self) -> Sequence[str]:
        return [step.name for step in self._board.steps]


def _after_a_failure() -> Text:
    return msg("Not run, because an earlier step failed.")
