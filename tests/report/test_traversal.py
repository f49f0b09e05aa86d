"""The record walker needs to know nothing of a record's fields."""

from typing import Literal, NamedTuple

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.report.traversal import map_parts, walk


class Pair(NamedTuple):
    name: str
    number: int


class Action(Record, frozen=True, tag=True, kw_only=True):
    shell: Literal["bash", "cmd"]
    words: tuple[str | Text, ...]
    pair: Pair


ACTION = Action(shell="bash", words=("bash", msg("see {path}", path="a")), pair=Pair("b", 1))


def test_free_text_is_changed_and_choices_and_identifiers_stay():
    changed = Action(shell="bash", words=("BASH", msg("see {path}", path="A")), pair=Pair("B", 1))
    assert map_parts(ACTION, str, str.upper) == changed


def test_only_the_outermost_record_of_a_kind_is_changed():
    seen = []
    outer = msg("{inner}", inner=msg("word"))
    map_parts({"key": [outer]}, Text, seen.append)
    assert seen == [outer]


def test_a_walk_can_stop_at_a_type():
    assert [part for part in walk(ACTION, stop_at=(Text,)) if isinstance(part, str)] == ["bash", "bash", "b"]
