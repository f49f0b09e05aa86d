"""The support report: what one computer looked like, in a form that can be sent to someone else."""

import re

from gpuenv_gui.model.explanation import Explanation, Passage
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.history import Standing
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.results import TestResult
from gpuenv_gui.model.snapshot import Snapshot
from gpuenv_gui.model.text import Text

# What stands for something private. A shell on the report's computer can fill in these two, and no others.
HOME = "<home>"
USER = "<user>"
MARKER = re.compile(r"<(?:home|user|host|secret|email|serial|uuid)(?:-\d+)?>")
BLANK = "___"  # stands for words that are left out. A log's patterns take it for a word, and its phrases pass over it


class SavedPassage(Record, frozen=True):
    """A passage is saved as a list of lines, so that a person can read the file."""

    line: int
    lines: tuple[str, ...]

    @staticmethod
    def of(passage: Passage) -> "SavedPassage":
        return SavedPassage(passage.line, tuple(passage.text.split("\n")))

    @property
    def passage(self) -> Passage:
        return Passage(self.line, "\n".join(self.lines))


class SavedLog(Record, frozen=True):
    passages: tuple[SavedPassage, ...]
    checked: bool = False  # it was checked against the snapshot, and not only read
    python: str | None = None  # the environment that it was checked against
    findings: tuple[Finding, ...] = ()
    whole: bool = True  # if not, it is only what the diagnosis rests on


class SavedTest(Record, frozen=True):
    python: str | None
    result: TestResult


class PastRepair(Record, frozen=True):
    created: str
    prefix: str
    standing: Standing
    changes: tuple[Text, ...] = ()


class Report(Record, frozen=True):
    version: str  # of the program that saved it
    created: str
    snapshot: Snapshot
    findings: tuple[Finding, ...] = ()  # as that version saw them
    python: str | None = None  # the environment that the user had chosen
    language: str | None = None  # the user's
    program: tuple[str, ...] = ()  # how the command line is started on that computer
    redacted: bool = True
    variables: dict[str, str] = {}  # noqa: RUF012 - msgspec copies mutable defaults
    log: SavedLog | None = None
    test: SavedTest | None = None
    repairs: tuple[PastRepair, ...] = ()  # newest first
    failure: Text | None = None  # the error that the window was showing
    filtered: bool = False  # of other programs' output and of variables, only words of the allowlist are kept
    left_out: tuple[Text, ...] = ()  # what a reader may miss, and why

    @property
    def needs_care(self) -> bool:
        """Tell whether the report holds text of which only recognised secrets were taken out, or none."""
        return not self.filtered or bool(self.log and self.log.whole)


class OpenedReport(Record, frozen=True):
    """A report, and what this version makes of it."""

    name: str  # its file's
    report: Report
    diagnosis: Diagnosis
    explanation: Explanation | None = None
    result: TestResult | None = None

    @property
    def python(self) -> str | None:
        """Return the user's choice, or else the first environment that has a framework or another GPU package."""
        environments = self.diagnosis.snapshot.environments
        best = max(environments, key=lambda env: (env.python == self.report.python, bool(env.gpu_users)), default=None)
        return best.python if best else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Return the findings of the machine and that environment, with what the GPU test found there."""
        if self.result and self.report.test and self.report.test.python == self.python:
            return self.result.findings
        return self.diagnosis.findings_for(self.python)


class Identity(Record, frozen=True):
    """What is known to be private on the computer that makes a report. It is never saved."""

    homes: tuple[str, ...] = ()  # every path to the user's home folder
    users: tuple[str, ...] = ()  # the account's name first
    hosts: tuple[str, ...] = ()  # the computer's name first
    secrets: tuple[str, ...] = ()
