"""Keeps each step's state on each GPU, and sums them up for the views."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.results import Attempt, StepStatus, TestStep
from gpuenv_gui.model.text import Text, msg

OnSteps = Callable[[tuple[TestStep, ...]], None]

_WORST_FIRST: tuple[StepStatus, ...] = ("running", "waiting", "failed", "skipped", "passed")


class Device(Record, frozen=True):
    device: int
    name: str
    capability: str | None = None


class StepTracker:
    def __init__(self, steps: Sequence[TestStep], on_steps: OnSteps) -> None:
        self._steps = {step.name: step for step in steps}
        self._on_steps = on_steps
        self._seen: Text | None = None  # how many GPUs there are
        self._waived: set[str] = set()

    @property
    def steps(self) -> tuple[TestStep, ...]:
        return tuple(self._steps.values())

    def set_step(self, name: str, **fields: object) -> None:
        step = replace(self._steps[name], **fields)
        self._steps[name] = replace(step, applies=step.status == "failed") if name in self._waived else step
        self._on_steps(self.steps)

    def waive(self, name: str) -> None:
        """Let the test pass although this step was skipped on a GPU. A failure on another one still counts."""
        self._waived.add(name)
        self.set_step(name)

    def add_gpus(self, gpus: Iterable[Device], seen: Text) -> None:
        self._seen = seen
        attempts = tuple(Attempt(gpu.device, gpu.name) for gpu in gpus)
        for name, step in self._steps.items():
            if step.status in ("waiting", "running"):
                self._steps[name] = replace(step, attempts=attempts)

    def status(self, name: str, gpu: Device) -> StepStatus:
        step = self._steps[name]
        return next((attempt.status for attempt in step.attempts if attempt.device == gpu.device), step.status)

    def set(self, name: str, gpu: Device, **fields: object) -> None:
        attempts = [
            replace(attempt, **fields) if attempt.device == gpu.device else attempt
            for attempt in self._steps[name].attempts
        ]
        worst = min(attempts, key=lambda attempt: _WORST_FIRST.index(attempt.status))
        detail = worst.detail
        if len(attempts) > 1 and detail and any(attempt.detail != detail for attempt in attempts):
            detail = msg("{gpu}: {detail}", gpu=worst.title, detail=detail)
        if name == "driver" and worst.status == "passed":
            detail = self._seen
        output = worst.output if worst.status == "failed" else ""
        self.set_step(name, attempts=tuple(attempts), status=worst.status, detail=detail, output=output)

    def skip(self, names: Iterable[str], gpu: Device | None, why: Text) -> None:
        """Mark as skipped those of these steps that have not ended."""
        for name in names:
            if gpu and self.status(name, gpu) in ("waiting", "running"):
                self.set(name, gpu, status="skipped", detail=why)
            elif not gpu and self._steps[name].status == "waiting":
                self.set_step(name, status="skipped", detail=why)
