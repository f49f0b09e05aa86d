"""What the locks of uv and Poetry have in common."""

import itertools
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

from gpuenv_gui.model.record import Record

_WORD = r"""(?:'[^']*'|"[^"]*"|[\w.]+)"""
_TOKEN = re.compile(rf"{_WORD}(?:\s*[=!<>~]=?=?\s*|\s+(?:not\s+)?in\s+){_WORD}|\w+|\S")
_ON_EXTRA = re.compile(r"""extra\s*([=!])=\s*['"](.*)['"]""")
# Alternatives, of which one must have all its terms met. A term is an extra and whether it is asked for, or nested.
_Condition = list[list["tuple[str, bool] | _Condition"]]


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

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    default_groups: tuple[str, ...] = ()
    conflicts: tuple[Selection, ...] = ()  # of each, at most one extra, group or member can be asked for

    def __init__(self, packages: list[LockedPackage]) -> None:
        self.packages = packages
        self._by_name: dict[str, list[LockedPackage]] = defaultdict(list)
        for package in packages:
            self._by_name[package.name].append(package)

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
    """Evaluate a marker for several extras at once, which packaging does not do."""
    return not marker or _is_met(_on_extras(marker, tuple(markers.items())), extras)


def _is_met(condition: _Condition, extras: Collection[str]) -> bool:
    return any(
        all(_is_met(term, extras) if isinstance(term, list) else (term[0] in extras) == term[1] for term in clause)
        for clause in condition
    )


@lru_cache(maxsize=2048)
def _on_extras(marker: str, facts: tuple[tuple[str, str], ...]) -> _Condition:
    """Return what is left of a marker once all but the extras is known. With forks, markers run to many kilobytes."""
    tokens = iter(_TOKEN.findall(marker))

    def read() -> _Condition:
        clauses: _Condition = []
        clause: list[tuple[str, bool] | _Condition] = []
        for token in itertools.takewhile(")".__ne__, tokens):
            if token == "or":
                clauses.append(clause)
                clause = []
            elif token != "and":
                clause.append(read() if token == "(" else _term(token, facts))
        return [clause for clause in (*clauses, clause) if [] not in clause]

    return read()


@lru_cache(maxsize=4096)
def _term(comparison: str, facts: tuple[tuple[str, str], ...]) -> tuple[str, bool] | _Condition:
    if extra := _ON_EXTRA.fullmatch(comparison):
        return canonicalize_name(extra[2]), extra[1] == "="
    try:
        return [[]] if Marker(comparison).evaluate(dict(facts)) else []
    except UndefinedEnvironmentName as error:
        raise ValueError(str(error)) from error
