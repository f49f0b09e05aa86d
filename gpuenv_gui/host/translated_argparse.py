"""argparse in the current language. Python ships no translation of its words, and wraps help only at spaces."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from gpuenv_gui.i18n.columns import padded, wrapped
from gpuenv_gui.i18n.language import LANGUAGES
from gpuenv_gui.model.text import Text, msg, tr

_USAGE = "usage: "
# As argparse writes them. One that a later Python rewords is shown in English.
_ARGPARSE_MESSAGES = (
    msg("positional arguments"),
    msg("options"),
    msg("show this help message and exit"),
    msg("show program's version number and exit"),
    msg("the following arguments are required: {names}", names=""),
    msg("one of the arguments {names} is required", names=""),
    msg("unrecognized arguments: {words}", words=""),
    msg("ambiguous option: {option} could match {names}", option="", names=""),
    msg("argument {name}: {problem}", name="", problem=""),
    msg("expected one argument"),
    msg("not allowed with argument {name}", name=""),
    msg("ignored explicit argument {value}", value=""),
    msg("invalid choice: {value} (choose from {choices})", value="", choices=""),
    msg("invalid {kind} value: {value}", kind="", value=""),
)


class TranslatedParser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_Formatter, **options)

    def error(self, message: str) -> NoReturn:
        problem = tr("{program}: error: {problem}", program=self.prog, problem=translated(message))
        self.exit(2, f"{self.format_usage()}{problem}\n")


class _Formatter(argparse.HelpFormatter):
    def format_help(self) -> str:
        # In the same columns, since the lines below are indented to it.
        return super().format_help().replace(_USAGE, padded(tr("usage:"), len(_USAGE) - 1) + " ", 1)

    def start_section(self, heading: str | None) -> None:
        super().start_section(heading and translated(heading))

    def _split_lines(self, text: str, width: int) -> list[str]:
        return wrapped(translated(text), width)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return "\n".join(indent + line for line in wrapped(text, width - len(indent)))


def escape_unprintable_help() -> None:
    """Escape what can't be printed, since --help may be in a language that the output's code page lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def add_language_option(parser: argparse.ArgumentParser) -> None:
    about = tr("the language of messages: {codes}", codes=", ".join(LANGUAGES))
    parser.add_argument("--lang", metavar="CODE", help=about)


def language_option(argv: Sequence[str]) -> str | None:
    """Read --lang ahead of the other options, so that the help and usage errors are in that language too."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--lang", nargs="?")
    code: str | None = parser.parse_known_args(argv)[0].lang
    return code


def translated(english: str) -> str:
    """Return one of argparse's messages in the current language, and any other text as it is."""
    for known in _ARGPARSE_MESSAGES:
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", re.escape(known.id))  # a group for each placeholder
        if found := re.fullmatch(pattern, english, re.DOTALL):
            params = found.groupdict()
            if "problem" in params:
                params["problem"] = translated(params["problem"])
            return str(Text(known.id, params))
    return english
