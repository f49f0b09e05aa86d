"""What a finding asks the user to do. Each view words an action in its own way; `str` gives the line to paste."""

import shlex
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES

SubcommandName = Literal["check", "fix", "recommend", "setup", "toolkit"]

BUTTON_NAMES: dict[SubcommandName, Text] = {
    "check": msg("Check this computer"),
    "fix": msg("Repair…"),
    "toolkit": msg("CUDA toolkit"),
    "recommend": msg("Set up a framework"),
}


class Subcommand(Record, frozen=True, tag=True):
    """Something that this program does: a command in the terminal, and for most a button in the window."""

    name: SubcommandName
    wanted: str = ""  # a framework, as NAME or NAME==VERSION
    options: tuple[str, ...] = ()
    python: str | None = None  # the environment that it acts on
    on_windows: bool = False

    def __str__(self) -> str:
        where = () if self.python is None else ("--python", self.python)
        return command_line(["gpuenv", *self.arguments, *where], self.on_windows)

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.name, *filter(None, [self.wanted]), *self.options

    @property
    def button_title(self) -> Text:
        framework, _, version = self.wanted.partition("==")
        if version:
            title = FRAMEWORK_TITLES.get(framework, framework)
            return msg("New environment for {framework}", framework=f"{title} {version}")
        return BUTTON_NAMES[self.name]


class Run(Record, frozen=True, tag=True):
    """A command for the user's shell.

    `line` is our own text. What was read from a machine goes in `values`, which are quoted and take the place of `{}`,
    so that those from a stranger's report can be checked.
    """

    line: str
    values: tuple[str, ...] = ()
    on_windows: bool | None = None  # where it may be given for a report from the other system, whose shell can't run it

    def __str__(self) -> str:
        return self.line.replace("{}", shlex.join(self.values), 1)


class RunPython(Record, frozen=True, tag=True):
    """A command for the environment's own Python."""

    arguments: str

    def __str__(self) -> str:
        return f"python {self.arguments}"


class ExportFolder(Record, frozen=True, tag=True):
    """The bash command that sets a variable to a folder."""

    variable: str
    folder: str

    def __str__(self) -> str:
        return f"export {self.variable}={shlex.quote(self.folder)}"


class AddCode(Record, frozen=True, tag=True):
    """A line of Python for the user's own program."""

    line: str

    def __str__(self) -> str:
        return self.line


Action = Subcommand | Run | RunPython | ExportFolder | AddCode


def run_all(*lines: str) -> tuple[Run, ...]:
    return tuple(map(Run, lines))


def mention(name: SubcommandName, wanted: str = "") -> Text:
    """Return the parameter by which advice names a subcommand. It reads as the command, except in the window."""
    return Text(f"gpuenv {name} {{wanted}}", {"wanted": wanted}) if wanted else Text(f"gpuenv {name}")


def mentioned(text: Text) -> Subcommand | None:
    """Return the subcommand that `mention` made this parameter for, if it did."""
    wanted = str(text.params.get("wanted", ""))
    return next((Subcommand(name, wanted) for name in BUTTON_NAMES if text == mention(name, wanted)), None)


def with_button_names(text: Text) -> tuple[Text, list[Subcommand]]:
    """Return the text with a button's name in place of each subcommand that it mentions, and those subcommands."""
    if subcommand := mentioned(text):
        return BUTTON_NAMES[subcommand.name], [subcommand]
    params, subcommands = dict(text.params), []
    for name, value in text.params.items():
        if isinstance(value, Text):
            params[name], inner = with_button_names(value)
            subcommands += inner
    return replace(text, params=params), subcommands


def as_buttons(actions: Iterable[Action | str]) -> list[Subcommand]:
    """Return the actions if a button can do every one of them, and else none: a list of steps is kept whole."""
    steps = list(actions)
    buttons = [step for step in steps if isinstance(step, Subcommand) and step.name in BUTTON_NAMES]
    return buttons if buttons == steps else []
