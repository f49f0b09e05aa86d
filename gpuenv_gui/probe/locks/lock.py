"""What the locks of uv and Poetry have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

from gpuenv_gui.model.record import Record

_WORD = r"""(?:'[^']*'|"[^"]*"|[\w.]+)"""
_COMPARISON = re.compile(rf"(?<![\w.]){_WORD}(?:\s*[=!<>~]=?=?\s*|\s+(?:not\s+)?in\s+){_WORD}")
_ON_EXTRA = re.compile(r"""extra\s*([=!])=\s*['"](.*)['"]""")
_INNERMOST = re.compile(r"\(([^()]*)\)")
_DEEPEST = 20


class LockedPackage(Record, frozen=True):
    name: str  # normalised
    version: str | None  # None for a source tree that computes its own
    source_kind: str  # "registry" for an index, or else the lock's word, such as "url", "git" or "editable"
    source: str  # the address or the path; empty for Poetry's PyPI
    has_wheels: bool
    entry: dict[str, Any]  # as the lock has it


class Selection(Record, frozen=True):
    """What a sync is asked for, beside the project's plain dependencies."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    members: tuple[str, ...] = ()  # of a uv workspace, beside its root


class Lock(ABC):
    """A lock of an unforeseen shape raises ValueError, TypeError, LookupError or AttributeError."""

    packages: list[LockedPackage]
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    default_groups: tuple[str, ...] = ()
    conflicts: tuple[Selection, ...] = ()  # of each, at most one extra, group or member can be asked for

    @abstractmethod
    def select(
        self,
        markers: Mapping[str, str],
        extras: Collection[str] = (),
        groups: Collection[str] = (),
        members: Collection[str] = (),
    ) -> dict[str, LockedPackage]:
        """Return what a sync installs for a Python with these markers. Default groups have to be named too."""


def holds(marker: str | None, markers: Mapping[str, str], extras: Collection[str] = ()) -> bool:
    """Evaluate a marker for several extras at once, which packaging does not do.

    Each comparison is evaluated alone, since a lock with forks repeats a few of them thousands of times.
    """
    if not marker:
        return True
    facts = tuple(markers.items())

    def digit(found: re.Match[str]) -> str:
        if extra := _ON_EXTRA.fullmatch(found[0]):
            is_chosen = extra[2] in extras or canonicalize_name(extra[2]) in extras
            return str(int(is_chosen == (extra[1] == "=")))
        return str(int(_compares(found[0], facts)))

    text = f"({_COMPARISON.sub(digit, marker)})"
    for _ in range(_DEEPEST):
        text = _INNERMOST.sub(lambda found: _reduced(found[1]), text)
        if text in ("0", "1"):
            return text == "1"
    raise ValueError("a marker can't be read")


def _reduced(text: str) -> str:
    clauses = [[word.strip() for word in clause.split("and")] for clause in text.split("or")]
    if any(word not in ("0", "1") for clause in clauses for word in clause):
        raise ValueError("a marker can't be read")
    return str(int(any("0" not in clause for clause in clauses)))


@lru_cache(maxsize=4096)
def _compares(comparison: str, facts: tuple[tuple[str, str], ...]) -> bool:
    try:
        return Marker(comparison).evaluate(dict(facts))
    except UndefinedEnvironmentName as error:
        raise ValueError(str(error)) from error
