"""What a log was found to mean."""

from typing import Literal

from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg

Role = Literal["cause", "other", "aftermath", "noise", "unrecognised"]
Verdict = Literal["cause", "harmless", "unknown"]
Span = tuple[int, int]


class Passage(Record, frozen=True):
    line: int  # the number of its first line in the whole log
    text: str


class Mark(Record, frozen=True):
    """A stretch of the excerpt, and its part in the answer."""

    role: Role
    start: int
    end: int
    line: int
    quote: str


class Explanation(Record, frozen=True):
    verdict: Verdict
    findings: tuple[Finding, ...]  # root cause first
    facts: dict[str, str]
    excerpt: str  # the whole log, or of a long one the passages that matter
    marks: tuple[Mark, ...] = ()
    certain: bool = False
    question: Text | None = None  # the one thing that would settle it

    @property
    def summary(self) -> Text:
        if self.verdict == "harmless" and without_notes(self.findings):
            return msg("Nothing in this text needs fixing, but the check of this computer found what is below.")
        if self.verdict == "harmless":
            return msg("Nothing in this text needs fixing.")
        if self.verdict == "cause":
            return msg("The cause is below.") if self.certain else msg("The most likely cause is first.")
        if without_notes(self.findings):
            return msg("This text does not decide the cause. The candidates are below, the likeliest first.")
        return msg("No known cause was recognised in this text. That does not mean that nothing is wrong.")


def role_name(role: Role) -> Text:
    return {
        "cause": msg("Cause"),
        "other": msg("Another problem"),
        "aftermath": msg("Aftermath"),
        "noise": msg("Harmless"),
        "unrecognised": msg("Not recognised"),
    }[role]


def fact_name(key: str) -> Text:
    return {
        "os": msg("System"),
        "gpu": msg("GPU"),
        "capability": msg("Compute capability"),
        "driver": msg("Driver"),
        "driver_cuda": msg("Driver supports CUDA"),
        "toolkit": msg("Toolkit (nvcc)"),
        "framework": msg("Framework"),
        "framework_version": msg("Framework version"),
        "cuda": msg("Built for CUDA"),
        "cudnn": msg("cuDNN"),
        "python_version": msg("Python"),
        "environment": msg("Environment"),
    }[key]
