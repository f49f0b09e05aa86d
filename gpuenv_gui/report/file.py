"""A report's JSON format, and the limits that keep a stranger's file from taking long or filling the memory."""

import json
import math
import re
from collections import Counter
from datetime import datetime
from typing import Any

import msgspec

from gpuenv_gui import __version__
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import Report, SavedLog
from gpuenv_gui.model.text import PLACEHOLDER, Text, msg, size_text
from gpuenv_gui.model.versions import parts
from gpuenv_gui.report.migration import with_frameworks_only
from gpuenv_gui.report.traversal import walk

KIND = "gpuenv-report"
PAGE_MARK = f'<html data-kind="{KIND}"'
FORMAT = 1

MAX_BYTES = 32_000_000
MAX_DEPTH = 150
MAX_LOG_LENGTH = 1_000_000  # characters
MAX_TEXT_LENGTH = 100_000
MAX_TEST_FINDINGS = 300  # each becomes a card
_MAX_VALUES = 2_000_000
_MAX_LENGTH_OF_ALL_MESSAGES = 5_000_000  # characters, once put into words
_MAX_DIGITS = 20
# Entries in a list of each name. Rules compare some lists pair by pair, and pages draw a widget for each entry.
MAX_ENTRIES = 1000
MAX_ENTRIES_OF = {
    "lines": MAX_LOG_LENGTH,
    "passages": 10_000,
    "distributions": 5000,
    "requires": 5000,
    "findings": 3000,
    "environments": 300,
    "frameworks": 12,
    "packages": 200,
    "gpus": 128,
    "attempts": 128,
    "steps": 220,
    "repairs": 50,
}
MAX_TOTAL_ENTRIES_OF = {"frameworks": 400, "packages": 2000, "libraries": 20_000, "changes": 5000}

_NAMES_ITS_KIND = re.compile(rb'"kind"\s{0,9}:\s{0,9}"%s"' % KIND.encode())
_NOT_A_REPORT = msg("It is not a report that can be opened. Ask for the .json file that “Save report” makes.")
_TOO_NEW = msg("It was saved by a newer version of this program. Update this one, which is {ours}.", ours=__version__)
_TOO_DEEP = msg("It is nested more than {levels} levels deep, which no report is.", levels=MAX_DEPTH)


def fields_of(report: Report) -> dict[str, Any]:
    return {"kind": KIND, "format": FORMAT, **msgspec.to_builtins(report)}


def dumps(report: Report, *, escaped: bool = True) -> str:
    """Return the report as JSON. Escaped it is ASCII, which no editor, mail program or code page changes."""
    return json.dumps(fields_of(report), indent=1, ensure_ascii=escaped) + "\n"


def loads(data: bytes) -> Report:
    """Read a stranger's report, or raise BadInput with a sentence about “it”, which is to follow the file's name."""
    fields = _parse(data)
    if not isinstance(fields, dict) or fields.get("kind") != KIND:
        raise BadInput(_NOT_A_REPORT)
    number, version = fields.get("format"), fields.get("version")
    if type(number) is not int or number < 1:
        raise BadInput(damaged("format"))
    if number > FORMAT:
        raise BadInput(_TOO_NEW)
    _check_sizes(fields)
    try:
        report = msgspec.convert(fields, Report)
    except (msgspec.ValidationError, UnicodeError) as error:
        is_newer = isinstance(version, str) and parts(version) > parts(__version__)
        raise BadInput(_TOO_NEW if is_newer else damaged(str(error)[-200:])) from error
    _check_contents(report)
    if any("packages" not in environment for environment in fields["snapshot"].get("environments", ())):
        report = with_frameworks_only(report)
    return msgspec.structs.replace(report, variables=dict(sorted(report.variables.items())))


def load_error(report: Report) -> Text | None:
    """Return the reason why the report's file would be refused, if it would."""
    try:
        _check_sizes(fields_of(report))  # which is quicker than writing it
        loads(dumps(report).encode())
    except BadInput as refusal:
        return refusal.text
    return None


def starts_as_json(start: bytes) -> bool:
    """Tell whether a JSON object starts here, also within the code fence of a ticket that it was pasted into."""
    return bool(re.match(rb"(?:`{3,9}\w{0,9}\s{1,9})?\{", _as_ascii(start)))


def names_its_kind(data: bytes) -> bool:
    """Tell whether the data says that it is a report, even if it is damaged further on."""
    return starts_as_json(data[:200]) and bool(_NAMES_ITS_KIND.search(_as_ascii(data)))


def damaged(where: str) -> Text:
    return msg("It is damaged ({cause}). Ask for it again, as an attached file.", cause=where)


def log_length(log: SavedLog) -> int:
    return sum(len(line) + 1 for passage in log.passages for line in passage.lines)


def is_date(text: str) -> bool:
    try:
        # Windows can't put an earlier or a much later one into local time.
        return 1971 < datetime.fromisoformat(text).year < 3000
    except ValueError:
        return False


def _parse(data: bytes) -> object:
    if len(data) > MAX_BYTES:
        raise BadInput(msg("It is larger than {limit}, which no report is.", limit=size_text(MAX_BYTES)))
    if not _as_ascii(data):
        raise BadInput(msg("It is empty."))
    if not starts_as_json(data):
        raise BadInput(_NOT_A_REPORT)
    try:
        text = data.decode(json.detect_encoding(data)).strip()
        if text.startswith("```"):
            text = text.partition("\n")[2].rstrip("`")
        return json.loads(text, parse_int=_parse_int, parse_float=_parse_float)
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
    except ValueError as error:
        raise BadInput(damaged(str(error)[-200:]) if names_its_kind(data) else _NOT_A_REPORT) from error


def _parse_int(digits: str) -> int:
    if len(digits) > _MAX_DIGITS:
        raise ValueError(f"{digits[:_MAX_DIGITS]}…")
    return int(digits)


def _parse_float(digits: str) -> float:
    number = float(digits)
    # Some programs write 1 back as 1.0.
    return int(number) if number.is_integer() and abs(number) < 10**_MAX_DIGITS else number


def _as_ascii(data: bytes) -> bytes:
    """Make the ASCII text in any of Unicode's encodings searchable, by dropping null bytes and what precedes it."""
    return data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def _check_sizes(fields: dict[str, object]) -> None:
    """Raise BadInput if the parsed JSON passes a limit, before any record is built from it."""
    level = list(fields.items())
    entries: Counter[str] = Counter()
    seen = 0
    for _ in range(MAX_DEPTH):
        below: list[tuple[str, object]] = []
        for name, value in level:
            if isinstance(value, dict):
                _require(len(value) <= MAX_ENTRIES and all(len(key) <= MAX_ENTRIES for key in value), name)
                below += value.items()
            elif isinstance(value, list | tuple):
                entries[name] += len(value)
                _require(len(value) <= MAX_ENTRIES_OF.get(name, MAX_ENTRIES), name)
                _require(entries[name] <= MAX_TOTAL_ENTRIES_OF.get(name, _MAX_VALUES), name)
                below += ((name, item) for item in value)
            elif isinstance(value, str):
                _require(len(value) <= (MAX_LOG_LENGTH if name == "lines" else MAX_TEXT_LENGTH), name)
            elif isinstance(value, float):
                _require(math.isfinite(value), name)
            _require(seen + len(below) <= _MAX_VALUES, name)
        if not below:
            return
        level, seen = below, seen + len(below)
    raise BadInput(_TOO_DEEP)


def _check_contents(report: Report) -> None:
    pythons = [environment.python for environment in report.snapshot.environments]
    _require(all(pythons) and len(set(pythons)) == len(pythons), "environments")
    names = (framework.name for environment in report.snapshot.environments for framework in environment.frameworks)
    _require(all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in names), "frameworks")  # advice puts it in commands
    packages = (package for environment in report.snapshot.environments for package in environment.packages)
    _require(all(package.name and package.distribution for package in packages), "packages")
    owners = filter(None, (environment.owner for environment in report.snapshot.environments))
    changes = (change for owner in owners for change in owner.sync_changes)
    _require(all(change.name and (change.installed or change.locked) for change in changes), "sync_changes")
    _require(all(map(is_date, (report.created, *(repair.created for repair in report.repairs)))), "created")
    _require(not report.log or log_length(report.log) <= MAX_LOG_LENGTH, "log")
    _require(not report.test or len(report.test.result.findings) <= MAX_TEST_FINDINGS, "findings")
    messages = (part for part in walk(report, stop_at=(Text,)) if isinstance(part, Text))
    _require(sum(map(_checked_length, messages)) <= _MAX_LENGTH_OF_ALL_MESSAGES, "params")


def _checked_length(value: object) -> int:
    """Measure a message without wording it: a few nested ones that each repeat a parameter come to gigabytes."""
    if isinstance(value, str):
        return len(value)
    if not isinstance(value, Text):
        return sum(_checked_length(part) for part in walk(value, stop_at=(Text,)) if isinstance(part, str | Text))
    wording = value.id + (value.plural_id or "")
    lengths = {name: _checked_length(param) for name, param in value.params.items()}
    length = len(wording) + sum(lengths.get(name, 0) for name in PLACEHOLDER.findall(wording))
    _require(length <= MAX_TEXT_LENGTH, "params")
    return length


def _require(condition: bool, field: str) -> None:
    if not condition:
        raise BadInput(msg("Its “{field}” is too large, or is not what a report holds.", field=field[:60]))
