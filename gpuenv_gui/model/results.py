"""The outcome of the GPU test."""

from collections.abc import Iterator
from typing import Literal

from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES

StepStatus = Literal["waiting", "running", "passed", "failed", "skipped"]
LONGEST_REPEAT = 300  # seconds


class TestOptions(Record, frozen=True):
    device: int | None = None  # only this GPU, as CUDA numbers them
    repeat: int = 0  # seconds of the step `endurance`


class LoadedLibrary(Record, frozen=True):
    path: str
    instead_of: str | None = None  # the file that the check expected, where that is another


class Attempt(Record, frozen=True):
    """One step on one GPU."""

    device: int
    gpu: str
    status: StepStatus = "waiting"
    detail: Text | None = None
    output: str = ""  # the end of what the child process printed
    libraries: tuple[LoadedLibrary, ...] = ()
    figures: dict[str, float] = {}  # noqa: RUF012 - msgspec copies mutable defaults

    @property
    def title(self) -> Text:
        return msg("GPU {number} ({name})", number=self.device, name=self.gpu)


class TestStep(Record, frozen=True):
    name: str
    title: Text
    status: StepStatus = "waiting"  # passed only if it is on every GPU
    detail: Text | None = None
    output: str = ""  # the end of what the child process printed, for a failed step
    applies: bool = True  # False when the step has nothing to test here, or is skipped for a harmless reason
    attempts: tuple[Attempt, ...] = ()
    package: str | None = None  # what people call the GPU package that it tests, if that is no framework
    only_loaded: bool = False  # the package was loaded, and computed nothing

    @property
    def libraries(self) -> tuple[LoadedLibrary, ...]:
        return tuple(dict.fromkeys(library for attempt in self.attempts for library in attempt.libraries))


class TestResult(Record, frozen=True):
    steps: tuple[TestStep, ...]
    findings: tuple[Finding, ...] = ()  # why steps failed, and then the check's other findings

    @property
    def passed(self) -> bool:
        return bool(self.steps) and all(step.status == "passed" for step in self.steps if step.applies)

    @property
    def verdict(self) -> Text:
        if self.passed:
            return paragraph([self._what_passed(), *self._limits_of_the_pass()])
        failed = next((step for step in self.steps if step.status == "failed"), None)
        if failed and len(failed.attempts) > 1:
            gpu = next(attempt.title for attempt in failed.attempts if attempt.status == "failed")
            return msg("The GPU test failed on {gpu}, at this step: {step}.", gpu=gpu, step=failed.title)
        if failed:
            return msg("The GPU test failed at this step: {step}.", step=failed.title)
        return msg("The GPU test is not a pass, because some steps could not be run.")

    def _what_passed(self) -> Text:
        packages = [step for step in self.steps if step.package]
        computed = [step.package for step in packages if step.package and step.applies and not step.only_loaded]
        if any(step.name in FRAMEWORK_TITLES for step in self.steps):
            return msg("The GPU test passed: the GPU computed the right answers.")
        if computed:
            names = ", ".join(dict.fromkeys(computed))
            return msg("The GPU test passed: {packages} computed the right answers on the GPU.", packages=names)
        if packages:
            return msg("The driver and the GPU passed the test.")
        if any(step.applies for step in self.steps if step.name in ("cublas", "cudnn")):
            return msg("The GPU test passed: the GPU computed the right answers.")
        return msg("The driver and the GPU passed the test. There is no framework here to test.")

    def _limits_of_the_pass(self) -> Iterator[Text]:
        if loaded := [step.package for step in self.steps if step.package and step.applies and step.only_loaded]:
            yield msg("Only loaded, without computing: {packages}.", packages=", ".join(dict.fromkeys(loaded)))
        if skipped := [step.package for step in self.steps if step.package and not step.applies]:
            yield msg("Could not be tested: {packages}.", packages=", ".join(dict.fromkeys(skipped)))
