"""A pyproject.toml that is being edited, and its standard lists of requirements. Comments and layout are kept."""

import codecs
import difflib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import Array, InlineTable, String

from gpuenv_gui.install.managers.project.edits import Line, Table, public

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_INTRODUCED_TABLE = re.compile(r"""(?m)^((?:[ \t]*(?:#.*)?\n){1,200})([ \t]*\[\[?[\w."' -]+\]\]?[ \t]*(?:#.*)?)$""")
_NAME_AND_EXTRAS = re.compile(r"\s*[\w.-]+\s*(\[[^]]*\])?")


class Manifest:
    def __init__(self, path: Path, before: bytes) -> None:
        self.path, self.before = path, before
        self.load(plain_text(before))

    def load(self, text: str) -> None:
        """Parse the text, with the comments above each table set aside: tomlkit would put new keys below them."""
        self._introductions: list[str] = []

        def set_aside(found: re.Match[str]) -> str:
            self._introductions.append(found[1])
            return f"{found[2]}#gpuenv-{len(self._introductions) - 1}"

        self.document: Any = tomlkit.parse(_INTRODUCED_TABLE.sub(set_aside, text))

    def get(self, *keys: str) -> Any:
        found = self.document
        for key in keys:
            found = found.get(key) if isinstance(found, Mapping) else None
        return found

    def table(self, *keys: str) -> Any:
        """Return that table, which is made if it is not there."""
        found = self.document
        for key in keys:
            if key not in found:
                is_inline = isinstance(found, InlineTable)
                found[key] = tomlkit.inline_table() if is_inline else tomlkit.table()
            found = found[key]
        return found

    def array(self, *keys: str) -> Array:
        """Return that array, which is made if it is not there."""
        table = self.table(*keys[:-1])
        if keys[-1] not in table:
            table[keys[-1]] = tomlkit.array()
        found: Array = table[keys[-1]]
        return found

    @property
    def text(self) -> str:
        left = dict(enumerate(self._introductions))
        text = re.sub(
            r"(?m)^\n*(.*)#gpuenv-(\d+)$",
            lambda found: left.pop(int(found[2]), "") + found[1],
            self.document.as_string(),
        )
        return text + "".join(comment for comment in left.values() if comment.strip())  # of tables that are gone

    @property
    def after(self) -> bytes:
        """Return the file's new bytes, in which every line that stays has the very end that it had."""
        kept = self.before.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        old, new = (text.encode().splitlines(keepends=True) for text in (plain_text(self.before), self.text))
        lines = []
        for change, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
            written = (line.replace(b"\n", _line_end(self.before)) for line in new[new_start:new_end])
            lines += kept[start:end] if change == "equal" else list(written)
        return _byte_order_mark(self.before) + b"".join(lines)

    def requirements(self) -> Iterator["ArrayEntry"]:
        arrays = [(Table("main"), self.get("project", "dependencies"))]
        for name, array in (self.get("project", "optional-dependencies") or {}).items():
            arrays.append((Table("extra", canonicalize_name(name)), array))
        for name, array in (self.get("dependency-groups") or {}).items():
            arrays.append((Table("group", canonicalize_name(name)), array))
        for table, array in arrays:
            yield from entries_of(array, table)


def plain_text(content: bytes) -> str:
    return content.decode("utf-8-sig").replace("\r\n", "\n")


def parsed(content: str | bytes) -> dict[str, Any]:
    """Parse TOML that is not to be edited, which is many times quicker."""
    return tomllib.loads(content if isinstance(content, str) else plain_text(content))


def saved_like(before: bytes, text: str) -> bytes:
    """Encode the text with the line ends and the byte order mark of the file that it replaces."""
    return _byte_order_mark(before) + text.encode().replace(b"\n", _line_end(before))


def _byte_order_mark(content: bytes) -> bytes:
    return codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""


def _line_end(content: bytes) -> bytes:
    return b"\r\n" if content.count(b"\r\n") * 2 > content.count(b"\n") else b"\n"


def entries_of(array: object, table: Table) -> Iterator["ArrayEntry"]:
    if not isinstance(array, Array):
        return
    for position, text in enumerate(array):
        try:
            if isinstance(text, str):  # a group can also include another
                yield ArrayEntry(array, position, table)
        except InvalidRequirement:
            continue  # the project's tool will name it


class ArrayEntry:
    """A requirement in the standard spelling, as an item of an array."""

    def __init__(self, array: Array, position: int, table: Table) -> None:
        self._array, self._position, self.table = array, position, table
        text = str(array[position])
        self._requirement = Requirement(text)
        self._text, *marker = re.split(r"\s;" if self._requirement.url else ";", text, maxsplit=1)
        self.name: str = canonicalize_name(self._requirement.name)
        self.specifier = self._requirement.specifier
        self.marker = self.condition = marker[0].strip() if marker else None

    def allows(self, version: str) -> bool:
        return not self._requirement.url and self._requirement.specifier.contains(version, prereleases=True)

    def replace(self, lines: Sequence[Line]) -> None:
        if not lines:
            del self._array[self._position]
            return
        first, *rest = (self._item(self._spelled(line)) for line in lines)
        self._array[self._position] = first
        for offset, item in enumerate(rest, 1):
            insert(self._array, self._position + offset, item)

    def add_beside(self, name: str, line: Line) -> None:
        insert(self._array, len(self._array), self._item(new_requirement(name, line)))

    def _spelled(self, line: Line) -> str:
        extras = sorted({*self._requirement.extras, *line.extras})
        limits = f"=={public(line.version)}" if line.version else _NAME_AND_EXTRAS.sub("", self._text, count=1).strip()
        text = _with_extras(self._requirement.name, extras) + limits
        if not (line.version or line.extras):
            text = self._text.strip()
        return _with_marker(text, line.marker)

    def _item(self, text: str) -> String:
        """Return the text in the kind of quotes that this entry has."""
        if self._array[self._position].as_string().startswith("'"):
            return tomlkit.string(text.replace("'", '"'), literal=True)
        return tomlkit.string(text.replace('"', "'"))


def insert(array: Array, position: int, item: object) -> None:
    """Insert an item. An array on one line gets a line for each item, since markers are long."""
    if "\n" not in array.as_string():
        array.multiline(True)
    array.insert(position, item)


def new_requirement(name: str, line: Line) -> str:
    limit = f"=={public(line.version)}" if line.version else ""
    return _with_marker(_with_extras(name, line.extras) + limit, line.marker)


def _with_extras(name: str, extras: Sequence[str]) -> str:
    return f"{name}[{','.join(extras)}]" if extras else name


def _with_marker(text: str, marker: str | None) -> str:
    if not marker:
        return text
    return f"{text} ; {marker}" if "@" in text else f"{text}; {marker}"


def inline_table(values: Mapping[str, object]) -> InlineTable:
    """Return an inline table with the spaces inside its braces that uv and people write."""
    pairs = (f"{tomlkit.key(key).as_string()} = {tomlkit.item(value).as_string()}" for key, value in values.items())
    table = tomlkit.value(f"{{ {', '.join(pairs)} }}")
    assert isinstance(table, InlineTable)
    return table


def one_or_list(tables: Sequence[InlineTable]) -> InlineTable | Array:
    if len(tables) == 1:
        return tables[0]
    array = tomlkit.array().multiline(True)
    array.extend(tables)
    return array


def unused_name(name: str, taken: Sequence[str | None]) -> str:
    return next(free for free in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))) if free not in taken)


def append_table(manifest: Manifest, keys: Sequence[str], values: Mapping[str, object]) -> None:
    """Add a table to an array of tables, however that is written."""
    parent = manifest.table(*keys[:-1])
    existing = parent.get(keys[-1])
    if isinstance(existing, Array) or isinstance(parent, InlineTable):
        array = manifest.array(*keys)
        insert(array, len(array), inline_table(values))
        return
    # As text at the end of the file, where it can't come between a table and the comment above it.
    lines = "".join(f"{key} = {tomlkit.item(value).as_string()}\n" for key, value in values.items())
    manifest.load(f"{manifest.text.rstrip()}\n\n[[{'.'.join(keys)}]]\n{lines}")
