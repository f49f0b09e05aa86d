"""Many machines' reports, grouped by what has to be fixed first on each."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding, root_causes, unexamined_packages
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph
from gpuenv_gui.report.reopening import causes_from_test

State = Literal["error", "warning", "unknown", "ok"]
_STATES: tuple[State, ...] = ("error", "warning", "unknown", "ok")
_FAILED_TEST, _UNEXPLAINED_LOG, _NO_FRAMEWORK = "test-failed", "log-unexplained", "no-framework"
_NOT_CHECKED = "not-checked"


class LabMachine(Record, frozen=True):
    """What is kept of a report, since a lab's would not all fit in memory."""

    name: str  # the file's path within the folder
    path: str
    created: str
    about: str  # its system, GPU, driver, application and GPU packages
    state: State
    code: str | None  # None when nothing is wrong
    title: Text
    cause: Finding | None = None
    also: tuple[str, ...] = ()  # the codes of its other root causes


class Group(Record, frozen=True):
    state: State
    code: str | None
    machines: tuple[LabMachine, ...]

    @property
    def title(self) -> Text:
        """The machines' commonest title, since a title can name a version or a GPU."""
        usual = Counter(str(machine.title) for machine in self.machines).most_common(1)[0][0]
        return next(machine.title for machine in self.machines if str(machine.title) == usual)

    @property
    def heading(self) -> Text:
        title = msg("{title} [{code}]", title=self.title, code=self.code) if self.code else self.title
        return nmsg("{count} computer: {title}", "{count} computers: {title}", len(self.machines), title=title)

    def details(self, machine: LabMachine) -> list[Text]:
        """Return the lines that say how a machine differs from the rest of its group."""
        lines = [machine.title] if str(machine.title) != str(self.title) else []
        return lines + ([msg("Also: {codes}", codes=", ".join(machine.also))] if machine.also else [])


class Unreadable(Record, frozen=True):
    name: str
    reason: Text


class Lab(Record, frozen=True):
    groups: tuple[Group, ...]  # the worst first, and of those the largest
    unreadable: tuple[Unreadable, ...] = ()

    @property
    def with_errors(self) -> int:
        return sum(len(group.machines) for group in self.groups if group.state == "error")

    @property
    def summary(self) -> Text:
        count = sum(len(group.machines) for group in self.groups)
        sentences = [
            nmsg("{count} report was read.", "{count} reports were read.", count),
            nmsg("{count} computer has a problem.", "{count} computers have a problem.", self.with_errors),
        ]
        if self.unreadable:
            sentences.append(
                nmsg("{count} file could not be read.", "{count} files could not be read.", len(self.unreadable))
            )
        return paragraph(sentences)


def lab_of(machines: Iterable[LabMachine], unreadable: Iterable[Unreadable] = ()) -> Lab:
    alike: dict[tuple[State, str | None], list[LabMachine]] = {}
    for machine in machines:
        alike.setdefault((machine.state, machine.code), []).append(machine)
    groups = [Group(state, code, tuple(members)) for (state, code), members in alike.items()]
    groups.sort(key=lambda group: (_STATES.index(group.state), -len(group.machines), group.code or ""))
    return Lab(tuple(groups), tuple(unreadable))


def summarised(opened: OpenedReport, name: str, path: str) -> LabMachine:
    """Return what a lab keeps of a report. The user's own environment comes first, and the check before the rest."""
    diagnosis, explanation = opened.diagnosis, opened.explanation
    causes = [*root_causes(diagnosis.findings), *causes_from_test(opened)]
    if explanation and explanation.verdict == "cause":
        causes += root_causes(explanation.findings)[:1]
    causes.sort(key=lambda cause: (cause.severity != "error", cause.python not in (None, opened.python)))
    cause = next(iter(causes), None)
    state, code, title = _verdict(opened, cause)
    also = tuple(dict.fromkeys(finding.code for finding in causes if finding.code != code))
    cause = cause if cause and cause.code == code else None
    return LabMachine(name, path, opened.report.created, _about(opened), state, code, title, cause, also)


def _verdict(opened: OpenedReport, cause: Finding | None) -> tuple[State, str | None, Text]:
    if cause and cause.severity == "error":
        return "error", cause.code, cause.title
    if opened.result and not opened.result.passed:
        return "error", _FAILED_TEST, msg("The GPU test did not pass, and the check does not show why")
    if cause:
        return "warning", cause.code, cause.title
    if opened.explanation and opened.explanation.verdict == "unknown":
        return "unknown", _UNEXPLAINED_LOG, msg("The log's cause was not recognised")
    if unexamined := unexamined_packages(opened.diagnosis.findings):
        return "unknown", _NOT_CHECKED, msg("Not checked: {packages}.", packages=wording.few(unexamined))
    if not any(environment.gpu_users for environment in opened.diagnosis.snapshot.environments):
        return "unknown", _NO_FRAMEWORK, msg("The report holds no framework to check")
    return "ok", None, msg("No problem was found")


def _about(opened: OpenedReport) -> str:
    snapshot = opened.diagnosis.snapshot
    machine = snapshot.machine
    chosen = [environment for environment in snapshot.environments if environment.python == opened.python]
    software = [name for found in chosen for name in (found.application, str(wording.gpu_software(found)))]
    gpus = dict.fromkeys(gpu.name for gpu in machine.gpus)
    return ", ".join(filter(None, (machine.os, *gpus, machine.driver.version, *software)))
