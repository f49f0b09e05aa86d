"""Walks and rewrites everything that a record holds, whatever fields it has."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec.structs import astuple, fields, replace

from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text

T = TypeVar("T")
Part = TypeVar("Part")
# This program's own words, which say nothing about a computer.
_FIXED_FIELDS: dict[type, tuple[str, ...]] = {Text: ("id", "plural_id"), Finding: ("code", "follows")}
_COLLECTIONS = (tuple, list, set, frozenset)


def walk(value: object, *, stop_at: tuple[type, ...] = ()) -> Iterator[object]:
    """Yield the value and all its parts in order, without looking inside those of the types in `stop_at`."""
    stack = [value]
    while stack:
        yield (part := stack.pop())
        if isinstance(part, stop_at):
            continue
        if isinstance(part, Record):
            stack += reversed(astuple(part))
        elif isinstance(part, dict):
            stack += reversed([*filter(_is_free_text, part), *part.values()])
        elif isinstance(part, _COLLECTIONS):
            stack += reversed([*part])


def map_parts(value: T, kind: type[Part], change: Callable[[Part], Part]) -> T:
    """Return a copy in which every outermost part of this type is changed.

    Of strings only free text is changed: `Literal` choices, our own identifiers and keys that are names stay.
    """

    def visit(part: Any, choices: frozenset[object] = frozenset()) -> Any:
        if isinstance(part, str) and part in choices:
            return part
        if isinstance(part, kind):
            return change(part)
        if isinstance(part, _COLLECTIONS):
            rebuild = getattr(part, "_make", type(part))  # a named tuple's constructor takes no list
            return rebuild([visit(item, choices) for item in part])
        if isinstance(part, dict):
            return {visit(key) if _is_free_text(key) else key: visit(item, choices) for key, item in part.items()}
        if isinstance(part, Record):
            changed = {name: visit(getattr(part, name), fixed) for name, fixed in _free_fields(type(part)).items()}
            return replace(part, **changed)
        return part

    copy: T = visit(value)
    return copy


def _is_free_text(key: object) -> bool:
    return isinstance(key, str) and not (key.isascii() and key.isidentifier())


@cache
def _free_fields(kind: Any) -> dict[str, frozenset[object]]:
    """Map the name of each field that is not fixed to the `Literal` choices that it can hold."""
    return {field.name: _choices(field.type) for field in fields(kind) if field.name not in _FIXED_FIELDS.get(kind, ())}


def _choices(annotation: object) -> frozenset[object]:
    if get_origin(annotation) is Literal:
        return frozenset(get_args(annotation))
    return frozenset().union(*map(_choices, get_args(annotation)))
