"""Parses TOML and YAML into values that know their line, so that a wrong one can be named."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.text import Text, msg, size_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib
if TYPE_CHECKING:
    import yaml

LARGEST_FILE, LARGEST_LOCK = 500_000, 30_000_000
_MOST_VALUES, _DEEPEST = 20_000, 20
_LONGEST_SHOWN = 200
_Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Node:
    """A value in a file, or None where the file has none. Asking for another type than it has raises BadInput."""

    value: object
    path: Path
    locate: Callable[[_Keys, object], int]
    keys: _Keys = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> Node:
        return self._child(key, self._table().get(key))

    @property
    def line(self) -> int:
        return self.locate(self.keys, self.value)

    def items(self) -> list[tuple[str, Node]]:
        return [(key, self._child(key, value)) for key, value in self._table().items()]

    def elements(self) -> list[Node]:
        if not isinstance(self.value, list | None):
            raise self.error(msg("{key} must be a list", key=self._name))
        return [self._child(index, value) for index, value in enumerate(self.value or ())]

    def one_or_more(self) -> list[Node]:
        return self.elements() if isinstance(self.value, list | None) else [self]

    def text(self) -> str:
        if not isinstance(self.value, str | None):
            raise self.error(msg("{key} must be text", key=self._name))
        if "\0" in (self.value or ""):
            raise self.error(msg("{key} holds a null character", key=self._name))
        return (self.value or "").strip()

    def required_text(self) -> str:
        if not self.text():
            raise self.error(msg("{key} is missing", key=self._name))
        return self.text()

    def texts(self) -> list[str]:
        return [element.text() for element in self.elements()]

    def flag(self, *, default: bool = False) -> bool:
        if not isinstance(self.value, bool | None):
            raise self.error(msg("{key} must be true or false", key=self._name))
        return default if self.value is None else self.value

    def error(self, cause: Text) -> BadInput:
        return _error(self.path, self.line, cause)

    @property
    def shown(self) -> str:
        return without_credentials(str(self.value))[:_LONGEST_SHOWN]

    @property
    def _name(self) -> Text:
        name = ".".join(key for key in self.keys if isinstance(key, str))
        if not self.keys:
            return msg("the file's content")
        return msg("each entry of “{key}”", key=name) if isinstance(self.keys[-1], int) else msg("“{key}”", key=name)

    def _table(self) -> dict[str, object]:
        if not isinstance(self.value, dict | None):
            raise self.error(msg("{key} must be a table of names and values", key=self._name))
        return self.value or {}

    def _child(self, key: str | int, value: object) -> Node:
        return Node(value, self.path, self.locate, (*self.keys, key))


def read_toml(path: Path) -> Node:
    text = file_text(path)
    try:
        return Node(tomllib.loads(text), path, partial(_line_in_toml, text))
    except RecursionError:
        raise _too_complex(path) from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        raise _syntax_error(path, text, int(found[1]) if found else len(text.splitlines()), cause) from None


def read_yaml(path: Path) -> Node:
    """Return the document with every scalar as text, since YAML would make 3.1 of 3.10."""
    import yaml

    text = file_text(path).expandtabs(4)
    lines: dict[_Keys, int] = {}

    def plain(node: yaml.Node, keys: _Keys, line: int) -> object:
        lines[keys] = line
        # Aliases are followed here, so these limits also stop a file that multiplies itself.
        if len(lines) > _MOST_VALUES or len(keys) > _DEEPEST:
            raise _too_complex(path)
        if isinstance(node, yaml.SequenceNode):
            return [plain(child, (*keys, index), child.start_mark.line + 1) for index, child in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        table = {}
        for key, child in node.value:
            number = key.start_mark.line + 1
            if not isinstance(key.value, str) or key.value in table:
                raise _error(path, number, msg("each key must be a name, and appear only once"))
            table[key.value] = plain(child, (*keys, key.value), number)
        return table

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except RecursionError:
        raise _too_complex(path) from None
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket, or a key without its colon, is noticed only further down.
        began_earlier = re.search("quoted|flow|simple key", error.context or "")
        mark = error.context_mark if began_earlier and error.context_mark else error.problem_mark
        raise _syntax_error(path, text, mark.line + 1 if mark else 1, error.problem or "") from None
    except yaml.reader.ReaderError as error:
        raise _syntax_error(path, text, text.count("\n", 0, error.position) + 1, error.reason) from None
    return Node(root and plain(root, (), 1), path, lambda keys, _: lines.get(keys) or lines.get(keys[:-1], 1))


def file_text(path: Path) -> str:
    largest = LARGEST_LOCK if path.suffix.lower() == ".lock" else LARGEST_FILE
    if disk.isfile(path) and disk.getsize(path) > largest:
        raise BadInput(msg("{path} is too large: it can be {size} at most.", path=path, size=size_text(largest)))
    text = read_text(path)
    if text is None:
        raise BadInput(msg("{path} does not exist, or can't be read.", path=path))
    # Without its byte-order mark, UTF-16 reads as each character beside a zero.
    text = re.sub("[\0\ufeff\u200b\x1a]", "", text).replace("\xa0", " ").replace("\u3000", " ")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)  # a comment or an author's name in a code page


def _line_in_toml(text: str, keys: _Keys, value: object) -> int:
    """Find a value's line, which tomllib does not keep, by parsing a copy in which each likely spot has its number."""
    if not keys:
        return 1
    last = keys[-1]
    if isinstance(last, str):
        pattern = rf"(?<![\w-]){re.escape(last)}(?=[\"']?\s*[=.\]])"
    else:
        pattern = rf"(?<=[\"']){re.escape(value)}" if isinstance(value, str) else ""
    if pattern:
        lines = enumerate(text.split("\n"), 1)
        marked = "\n".join(re.sub(pattern, rf"\g<0>--line{number}", line) for number, line in lines)
        try:
            parent: Any = tomllib.loads(marked)
            for key in keys[:-1]:
                parent = parent[key]
            spots = [name for name in parent if name.startswith(f"{last}--line")] if isinstance(last, str) else []
            return int((spots[0] if spots else parent[last]).rpartition("--line")[2])
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
    return _line_in_toml(text, keys[:-1], None)


def _error(path: Path, number: int, cause: Text) -> BadInput:
    return BadInput(msg("Line {number} of {path}: {cause}.", number=number, path=path, cause=cause))


def _syntax_error(path: Path, text: str, number: int, cause: str) -> BadInput:
    line = without_credentials("".join(text.split("\n")[number - 1 : number]).strip())[:_LONGEST_SHOWN]
    place = {"number": number, "path": path, "line": line}
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return BadInput(msg("Line {number} of {path}, “{line}”, is left from a merge conflict.", **place))
    return BadInput(msg("Line {number} of {path}, “{line}”, can't be read: {cause}.", cause=cause, **place))


def _too_complex(path: Path) -> BadInput:
    text = msg(
        "{path} is nested too deeply, or has more than {limit} values once its aliases are filled in.",
        path=path,
        limit=_MOST_VALUES,
    )
    return BadInput(text)
