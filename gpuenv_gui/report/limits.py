"""Bounds on a stranger's report, so that neither reading nor showing it takes long or fills the memory."""

import math
import re
from collections import Counter
from datetime import datetime

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import Report, SavedLog
from gpuenv_gui.model.text import PLACEHOLDER, Text, msg
from gpuenv_gui.report.walking import within

DEEPEST = 150
LONGEST_LOG = 1_000_000  # characters
LONGEST_TEXT = 100_000
MOST_OF_A_TEST = 300  # findings, each of which becomes a card
_MOST_VALUES = 2_000_000
_ALL_MESSAGES = 5_000_000  # characters, once put into words
# Entries in a list of each name. Rules compare some lists pair by pair, and pages draw a widget for each entry.
USUAL_LIST = 1000
_LISTS = {
    "lines": LONGEST_LOG,
    "passages": 10_000,
    "distributions": 5000,
    "requires": 5000,
    "findings": 3000,
    "environments": 300,
    "frameworks": 12,
    "gpus": 128,
    "attempts": 128,
    "steps": 40,
    "repairs": 50,
}
IN_ALL = {"frameworks": 400, "libraries": 20_000, "changes": 5000}


def most_in(name: str) -> int:
    """Return how many entries a list of this name can have."""
    return _LISTS.get(name, USUAL_LIST)


def size_of(log: SavedLog) -> int:
    return sum(len(line) + 1 for passage in log.passages for line in passage.lines)


def too_deep() -> Text:
    return msg("It is nested more than {levels} levels deep, which no report is.", levels=DEEPEST)


def require_small_values(fields: dict[str, object]) -> None:
    """Of parsed JSON, before any record is built from it."""
    level: list[tuple[str, object]] = list(fields.items())
    counts: Counter[str] = Counter()
    seen = 0
    for _ in range(DEEPEST):
        below: list[tuple[str, object]] = []
        for name, value in level:
            if isinstance(value, dict):
                _require(len(value) <= USUAL_LIST and all(len(key) <= USUAL_LIST for key in value), name)
                below += value.items()
            elif isinstance(value, list | tuple):
                counts[name] += len(value)
                _require(len(value) <= most_in(name), name)
                _require(counts[name] <= IN_ALL.get(name, _MOST_VALUES), name)
                below += ((name, each) for each in value)
            elif isinstance(value, str):
                _require(len(value) <= (LONGEST_LOG if name == "lines" else LONGEST_TEXT), name)
            elif isinstance(value, float):
                _require(math.isfinite(value), name)
            _require(seen + len(below) <= _MOST_VALUES, name)
        if not below:
            return
        level, seen = below, seen + len(below)
    raise BadInput(too_deep())


def require_plausible(report: Report) -> None:
    pythons = [environment.python for environment in report.snapshot.environments]
    _require(all(pythons) and len(set(pythons)) == len(pythons), "environments")
    names = (framework.name for environment in report.snapshot.environments for framework in environment.frameworks)
    _require(all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in names), "frameworks")  # advice puts it in commands
    _require(all(map(is_date, (report.created, *(repair.created for repair in report.repairs)))), "created")
    _require(not report.log or size_of(report.log) <= LONGEST_LOG, "log")
    _require(not report.test or len(report.test.result.findings) <= MOST_OF_A_TEST, "findings")
    messages = [each for each in within(report) if isinstance(each, Text)]
    lengths: dict[int, int] = {}
    for message in reversed(messages):  # a message's parts before it
        lengths[id(message)] = _length(message, lengths)
        _require(lengths[id(message)] <= LONGEST_TEXT, "params")
    inner = {id(part) for message in messages for part in message.params.values()}
    _require(sum(length for key, length in lengths.items() if key not in inner) <= _ALL_MESSAGES, "params")


def _length(message: Text, lengths: dict[int, int]) -> int:
    """A few nested messages that each repeat their parameter would otherwise come to gigabytes."""
    wording = message.id + (message.plural_id or "")
    used = (message.params.get(name, "") for name in PLACEHOLDER.findall(wording))
    return len(wording) + sum(len(each) if isinstance(each, str) else lengths[id(each)] for each in used)


def is_date(text: str) -> bool:
    try:
        # Windows can't put an earlier or a much later one into local time.
        return 1971 < datetime.fromisoformat(text).year < 3000
    except ValueError:
        return False


def _require(holds: bool, name: str) -> None:
    if not holds:
        raise BadInput(msg("Its “{field}” is too large, or is not what a report holds.", field=name[:60]))
