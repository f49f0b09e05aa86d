"""Advice is worded for the command line. In the window, its buttons stand in for the commands that it names."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, cast

from gpuenv_gui.i18n.language import ENGLISH, in_language
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.text import Text, msg, tr

Command = Literal["check", "fix", "recommend", "toolkit"]

BUTTONS: dict[Command, Text] = {
    "check": msg("Check this computer"),
    "fix": msg("Repair…"),
    "recommend": msg("Set up a framework"),
    "toolkit": msg("CUDA toolkit"),
}
_CALL = rf"gpuenv ({'|'.join(BUTTONS)})\b ?"
_QUOTED = re.compile(rf"(?<=[“「]){_CALL}([\w=.]*)(?=[”」])")
_TYPED = re.compile(rf"""{_CALL}["']?([a-z][\w=.]*)?""")
# Where the terminal is the point: on another system, for a command to copy, or as the second of two ways.
_MEANT = re.compile(rf"(?:there|wizard, or) run “{_CALL}|“{_CALL}\w*” gives the (?:whole )?command")


class Call(NamedTuple):
    command: Command
    wanted: str = ""  # NAME or NAME==VERSION

    @property
    def title(self) -> str:
        framework, _, version = self.wanted.partition("==")
        return new_environment_title(NewEnvironment(framework, version)) if version else str(BUTTONS[self.command])


def new_environment_title(offer: NewEnvironment) -> str:
    return tr("New environment for {framework}", framework=offer.title)


def with_buttons(text: Text) -> tuple[str, list[Call]]:
    """The words, in which buttons are named in place of commands, and those commands."""
    with in_language(ENGLISH):
        meant = {first or second for first, second in _MEANT.findall(str(text))}
    calls = []

    def rename(found: re.Match[str]) -> str:
        if found[1] in meant:
            return found[0]
        calls.append(call := _call(found))
        return str(BUTTONS[call.command])

    return _QUOTED.sub(rename, str(text)), calls


def as_calls(commands: Iterable[str]) -> list[Call]:
    """None, unless a button can do each of them: a list of steps is kept whole."""
    found = [_TYPED.match(command) for command in commands]
    return [_call(each) for each in found if each] if all(found) else []


def _call(found: re.Match[str]) -> Call:
    return Call(cast(Command, found[1]), found[2] or "")
