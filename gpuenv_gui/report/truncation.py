"""Truncates a report to the limits that its reader holds it to, and says in it what was left out."""

import math
from bisect import bisect_left
from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import replace

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import root_causes
from gpuenv_gui.model.report import OpenedReport, Report, SavedPassage
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, verbatim
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.report import file
from gpuenv_gui.report.logs import mismatch_warnings
from gpuenv_gui.report.reopening import reopened, with_own_findings
from gpuenv_gui.report.traversal import map_parts

_SHORTENED_LENGTH = file.MAX_TEXT_LENGTH // 4  # leaves room for a message that quotes the text
_MAX_MESSAGE_DEPTH = file.MAX_DEPTH // 4
_GPU_PACKAGES = ("nvidia", "cu", "tensor", "tf", "keras", "onnx", "numpy", "protobuf", *FRAMEWORK_TITLES)


def truncate_to_limits(opened: OpenedReport) -> OpenedReport:
    """Return a report whose file will open again. Raise BadInput if that can't be had with the same diagnosis."""
    if file.load_error(opened.report) is None:
        return opened
    report = _truncate_fields(_shorten_log(_drop_duplicate_environments(opened.report), opened))
    truncated = with_own_findings(reopened(report, opened.name))
    report = _drop_environments(truncated)
    if reason := file.load_error(report):
        raise BadInput(msg("The report can't be saved, because it could not be opened again. {reason}", reason=reason))
    truncated = reopened(report, opened.name)
    pythons = {None, *(environment.python for environment in report.snapshot.environments)}
    if _conclusions(truncated, pythons) != _conclusions(opened, pythons):
        raise BadInput(
            msg("The report can't be saved: it is too large, and trimming it would change what it says is wrong.")
        )
    return replace(truncated, report=_add_notes(report, *mismatch_warnings(opened.explanation, truncated.explanation)))


def _conclusions(opened: OpenedReport, pythons: set[str | None]) -> object:
    causes = root_causes(finding for finding in opened.diagnosis.findings if finding.python in pythons)
    return {(cause.code, cause.python) for cause in causes}, opened.result and opened.result.passed


def _add_notes(report: Report, *notes: Text) -> Report:
    return replace(report, left_out=(*report.left_out, *(note for note in notes if note not in report.left_out)))


def _drop_duplicate_environments(report: Report) -> Report:
    # Two paths to one home folder have the same marker, and so can two interpreters.
    distinct: dict[str, Environment] = {}
    for environment in report.snapshot.environments:
        distinct.setdefault(environment.python, environment)
    if not (duplicates := len(report.snapshot.environments) - len(distinct)):
        return report
    note = nmsg(
        "{count} environment is left out, because its path is the same as another's once names are hidden.",
        "{count} environments are left out, because their paths are the same as others' once names are hidden.",
        duplicates,
    )
    return _add_notes(replace(report, snapshot=replace(report.snapshot, environments=(*distinct.values(),))), note)


def _drop_environments(opened: OpenedReport) -> Report:
    """Keep as many environments as fit: the chosen one, then those with an error, then those with a GPU package."""
    report = _truncate_fields(opened.report)
    environments = report.snapshot.environments
    if len(environments) < 2 or file.load_error(report) is None:
        return report
    chosen = {opened.python, report.log and report.log.python, report.test and report.test.python}
    broken = {finding.python for finding in opened.diagnosis.findings if finding.severity == "error"}
    ranked = sorted(
        environments, key=lambda env: (env.python not in chosen, env.python not in broken, not env.gpu_users)
    )

    def keep_first(count: int) -> Report:
        pythons = {None, *(environment.python for environment in ranked[:count])}
        kept = tuple(environment for environment in environments if environment.python in pythons)
        findings = tuple(finding for finding in opened.report.findings if finding.python in pythons)
        note = nmsg(
            "{count} environment is left out, to keep the report small enough to open. Report it by itself.",
            "{count} environments are left out, to keep the report small enough to open. Report them one by one.",
            len(environments) - count,
        )
        smaller = replace(report, snapshot=replace(report.snapshot, environments=kept), findings=findings)
        return _truncate_fields(_add_notes(smaller, note))

    counts = range(2, len(environments))
    return keep_first(1 + bisect_left(counts, True, key=lambda count: file.load_error(keep_first(count)) is not None))


def _shorten_log(report: Report, opened: OpenedReport) -> Report:
    """Keep the lines that the explanation marks, and then those nearest to the start and the end."""
    log, room = report.log, file.MAX_LOG_LENGTH
    if log is None or (file.log_length(log) <= room and len(log.passages) <= file.MAX_ENTRIES_OF["passages"]):
        return report
    numbers = [passage.line + offset for passage in log.passages for offset in range(len(passage.lines))]
    lines = [_shorten(line, room // 2) for passage in log.passages for line in passage.lines]
    marked = {mark.line for mark in opened.explanation.marks} if opened.explanation else set()
    kept = []
    for index in sorted(range(len(lines)), key=lambda at: (numbers[at] not in marked, min(at, len(lines) - 1 - at))):
        if (room := room - len(lines[index]) - 1) < 0:
            break
        kept.append(index)
    runs: list[list[int]] = []
    for index in sorted(kept):
        if not runs or numbers[index] != numbers[runs[-1][-1]] + 1:
            runs.append([])
        runs[-1].append(index)
    passages = tuple(SavedPassage(numbers[run[0]], tuple(lines[index] for index in run)) for run in runs)
    shorter = replace(log, passages=passages)
    note = msg(
        "{number} characters from the middle of the log are left out, to keep the report small enough to open.",
        number=file.log_length(log) - file.log_length(shorter),
    )
    return _add_notes(replace(report, log=shorter), note)


def _truncate_fields(report: Report) -> Report:
    """Cut every list and text that is too long, whichever field holds it. Environments are chosen elsewhere."""
    lost: Counter[str] = Counter()

    def flatten(message: Text) -> Text:
        if _depth(message) <= _MAX_MESSAGE_DEPTH and len(str(message)) <= file.MAX_TEXT_LENGTH // 2:
            return message
        lost["message"] += len(str(message)) > _SHORTENED_LENGTH
        return verbatim(_shorten(str(message), _SHORTENED_LENGTH))

    def cut(value: Any, name: str, parent: str = "") -> Any:
        if isinstance(value, str) and name != "lines" and len(value) > file.MAX_TEXT_LENGTH:
            lost[name] += 1
            return _shorten(value, _SHORTENED_LENGTH)
        if isinstance(value, dict):
            entries = [(key, part) for key, part in value.items() if _can_be_saved(key, part)][: file.MAX_ENTRIES]
            lost[name] += len(value) - len(entries)
            return {key: cut(part, key, name) for key, part in entries}
        if isinstance(value, list | tuple):
            limit = file.MAX_ENTRIES_OF.get(name, file.MAX_ENTRIES)
            if name == "environments":
                limit = len(value)
            elif (parent, name) == ("result", "findings"):
                limit = file.MAX_TEST_FINDINGS
            elif name == "changes":
                limit = min(limit, file.MAX_TOTAL_ENTRIES_OF[name] // len(report.repairs))
            elif name == "distributions" and len(value) > limit:
                value = sorted(value, key=lambda package: not package["name"].startswith(_GPU_PACKAGES))
            lost[name] += max(len(value) - limit, 0)
            return [cut(part, name) for part in value[:limit]]
        return value

    dated = tuple(repair for repair in report.repairs if file.is_date(repair.created))
    lost["repairs"] += len(report.repairs) - len(dated)
    fields = cut(msgspec.to_builtins(map_parts(replace(report, repairs=dated), Text, flatten)), "")
    notes = (
        nmsg(
            "{count} entry of “{field}” is left out or cut short, so that the report can be opened.",
            "{count} entries of “{field}” are left out or cut short, so that the report can be opened.",
            count,
            field=name,
        )
        for name, count in lost.items()
        if count
    )
    return _add_notes(msgspec.convert(fields, Report), *notes)


def _can_be_saved(key: object, value: object) -> bool:
    return len(str(key)) <= file.MAX_ENTRIES and (not isinstance(value, float) or math.isfinite(value))


def _depth(message: Text) -> int:
    return 1 + max((_depth(part) for part in message.params.values() if isinstance(part, Text)), default=0)


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-(length // 2) + 3 :]}"
