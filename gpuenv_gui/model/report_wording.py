"""Words about a support report, which the window, the command line and its page share."""

from collections.abc import Iterator
from datetime import datetime

from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.report import OpenedReport, Report, SavedLog
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph

SYSTEM_TITLES = {"linux": "Linux", "windows": "Windows", "wsl": "WSL"}


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def system_name(machine: Machine) -> str:
    system, release = SYSTEM_TITLES.get(machine.os, "?"), machine.os_release
    return f"{system} ({release.name})" if release and release.name else system


def origin(opened: OpenedReport) -> Text:
    return msg(
        "This is the report {name}, not this computer: {system}, saved on {date}. Nothing here changes either one.",
        name=opened.name,
        system=system_name(opened.report.snapshot.machine),
        date=local_time(opened.report.created),
    )


def rediagnosed(opened: OpenedReport) -> Text | None:
    """Return a notice if this version finds something other than the user was shown."""
    now = opened.diagnosis.findings
    if opened.report.snapshot.coverage.frameworks_only:
        now = tuple(finding for finding in now if not finding.package)  # these only say what it did not examine
    if sorted(finding.code for finding in opened.report.findings) == sorted(finding.code for finding in now):
        return None
    return msg(
        "The user's version, {version}, found something else. What follows is by this version's rules.",
        version=opened.report.version,
    )


def privacy(report: Report) -> Text:
    """Say what was done to hide things in this report, and what can still be in it."""
    if not report.redacted:
        return msg("Nothing is hidden: it can hold names, folders and passwords. Send it only to someone you trust.")
    marks = msg("Names, addresses and secrets that were recognised are replaced by marks such as <home>.")
    if report.log and report.log.whole:
        rest = msg(
            "The whole log is included, with any source code and commands. Passwords and keys that were not "
            "recognised are still in it."
        )
    elif report.filtered:
        rest = msg("Of programs' output only common words, versions and short numbers are kept; ___ is anything else.")
    else:
        rest = msg("Passwords and keys that were not recognised are still in it.")
    return paragraph(
        [marks, rest, msg("Names of folders, packages and errors are kept, so look through it before you send it.")]
    )


def contents(report: Report) -> Iterator[Text]:
    yield msg("The system, the GPU, its driver and the GPU's environment variables")
    if count := len(report.snapshot.environments):
        yield nmsg(
            "{count} Python environment, with its packages and findings",
            "{count} Python environments, with their packages and findings",
            count,
        )
    if report.log:
        yield log_contents(report.log)
    if report.test:
        yield msg("The results of the GPU test")
    if report.repairs:
        yield nmsg("{count} recent repair", "{count} recent repairs", len(report.repairs))
    if report.failure:
        yield msg("The error that the window was showing")


def log_contents(log: SavedLog) -> Text:
    if log.whole:
        count = sum(len(passage.lines) for passage in log.passages)
        return nmsg("{count} line of the explained log", "{count} lines of the explained log", count)
    return nmsg(
        "{count} key line of the log. Of source code and commands, only words that the diagnosis needs",
        "{count} key lines of the log. Of source code and commands, only words that the diagnosis needs",
        sum(bool(line) for passage in log.passages for line in passage.lines),
    )


def last_failure(failure: Text) -> Text:
    return msg("The user's window was showing this error: {error}", error=failure)
