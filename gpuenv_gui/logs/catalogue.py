"""Loads the signatures and their meanings. docs/signatures.md explains the files."""

import csv
import re
import sys
from functools import cache
from typing import Any

import msgspec

from gpuenv_gui.bundled import resource
from gpuenv_gui.logs.normalize import letters_and_digits
from gpuenv_gui.model.actions import BUTTON_NAMES, Action, AddCode, Run, RunPython, mention
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ANYTHING = ".{0,160}?"  # what the wildcard * of a phrase stands for


class Meaning(Record, frozen=True, forbid_unknown_fields=True):
    code: str
    title: str
    advice: str
    ask: str | None = None
    wanted: str = ""  # the framework that {recommend} is for
    commands: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - msgspec copies mutable defaults
    python: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    code_lines: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    driver: bool = False
    unless: tuple[str, ...] = ()

    @property
    def actions(self) -> dict[str, tuple[Action, ...]]:
        """The actions for a framework, for a system, or for "any"."""
        kinds = ((Run, self.commands), (RunPython, self.python), (AddCode, self.code_lines))
        return {key: tuple(map(kind, lines)) for kind, table in kinds for key, lines in table.items()}

    def message(self, wording: str) -> Text:
        """Return the advice or the question, with the subcommands that its placeholders name."""
        named = [name for name in BUTTON_NAMES if f"{{{name}}}" in wording]
        return Text(wording, {name: mention(name, self.wanted if name == "recommend" else "") for name in named})


class Signature(Record, frozen=True, forbid_unknown_fields=True):
    name: str
    says: tuple[str, ...] = ()
    means: dict[str, int] = {}  # noqa: RUF012
    noise: str | None = None
    aftermath: bool = False
    when: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    by: str | None = None
    os: str | None = None
    patterns: tuple[str, ...] = ()
    example: str = ""
    hunch: bool = False

    @property
    def is_an_error(self) -> bool:
        """Whether the message shows an error, whatever else the text says."""
        return bool(self.means) and not (self.when or self.hunch)

    @property
    def is_context(self) -> bool:
        return not (self.means or self.noise or self.aftermath)


class Phrase(Record, frozen=True):
    anchor: str  # its longest literal part
    pattern: str

    @classmethod
    def of(cls, text: str) -> "Phrase":
        pieces = [piece if piece in ("*", "#") else letters_and_digits(piece) for piece in re.split(r"([*#])", text)]
        wildcards = {"*": ANYTHING, "#": r"\d{1,12}"}
        return cls(max(pieces, key=len), "".join(wildcards.get(piece, piece) for piece in pieces))


class LibraryKind(Record, frozen=True):
    name: str
    pattern: str  # of the file's name without "lib"
    signature: Signature


@cache
def meanings() -> dict[str, Meaning]:
    return msgspec.convert(_entries("meanings"), dict[str, Meaning])


@cache
def signatures() -> tuple[Signature, ...]:
    written = [msgspec.convert({"name": name, **entry}, Signature) for name, entry in _entries("signatures").items()]
    return (*written, *{code.name: code for code in error_codes().values()}.values())


@cache
def error_codes() -> dict[tuple[str, str], Signature]:
    """Return the error codes by family and number. cuDNN 9 renumbered its codes, and kept their names."""
    by_name: dict[str, Signature] = {}
    found = {}
    for row in _rows("codes"):
        says = tuple(phrase for phrase in (row["name"], *row["text"].split(";")) if phrase.strip())
        name = row["name"] or f"{row['family']}-{row['number']}"
        key = row["family"], row["number"]
        found[(row["family"], name) if key in found else key] = by_name.setdefault(name, _of_row(row, name, says))
    return found


@cache
def library_kinds() -> tuple[LibraryKind, ...]:
    return tuple(
        LibraryKind(row["name"], row["pattern"], _of_row(row, f"missing:{row['name']}", ()))
        for row in _rows("libraries")
    )


@cache
def phrases() -> dict[str, tuple[Phrase, ...]]:
    return {signature.name: tuple(map(Phrase.of, signature.says)) for signature in signatures()}


@cache
def anchors() -> frozenset[str]:
    """Return the words that make a part of a long log worth keeping. Short words of context would keep all of it."""
    return frozenset(
        phrase.anchor
        for signature in signatures()
        for phrase in (() if signature.hunch else phrases()[signature.name])
        if len(phrase.anchor) > 10 or not (signature.is_context and phrase.anchor.isascii())
    )


def _of_row(row: dict[str, str], name: str, says: tuple[str, ...]) -> Signature:
    means = {meaning: int(weight) for meaning, _, weight in (entry.partition("=") for entry in row["means"].split())}
    reason = row.get("reason") or "This is a notice, and not a fault."
    noise = reason if row["role"] == "noise" else None
    return Signature(name, says, means, noise, row["role"] == "aftermath")


def _entries(folder: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for file in sorted(resource("logs", folder).glob("*.toml")):
        more = tomllib.loads(file.read_text(encoding="utf-8"))
        if repeated := entries.keys() & more.keys():
            raise ValueError(f"{file.name} repeats {sorted(repeated)}")
        entries |= more
    return entries


def _rows(name: str) -> list[dict[str, str]]:
    lines = resource("logs", f"{name}.csv").read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))
