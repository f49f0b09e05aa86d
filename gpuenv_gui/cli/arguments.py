"""The commands and their options."""

import argparse
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import NoReturn

from gpuenv_gui import __version__
from gpuenv_gui.host.translated_argparse import TranslatedParser, add_language_option, translated
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg, tr

# Each command's module in this package, in the order of the help. A run imports only its own command's, as pip does.
COMMANDS = {
    "check": "check",
    "explain": "explain",
    "recommend": "recommend",
    "fix": "fix",
    "setup": "setup",
    "kernel": "setup",
    "toolkit": "toolkit",
    "pack": "pack",
    "undo": "history",
    "history": "history",
    "test": "gputest",
    "report": "report",
    "steps": "support",
    "compare": "support",
}


class _Parser(TranslatedParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(msg("{problem} (see “{command} --help”).", problem=translated(message), command=self.prog))


def _common_options() -> _Parser:
    """Return the options that are accepted before or after the command."""
    parser = _Parser(prog="gpuenv", add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help=tr("print only JSON"))
    add_language_option(parser)
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    _, words = _common_options().parse_known_args(argv)
    named = COMMANDS.get(words[0]) if words else None
    return build_parser([named] if named else COMMANDS.values()).parse_args(argv)


def build_parser(modules: Iterable[str]) -> argparse.ArgumentParser:
    description = tr("Finds out why a framework can't use your NVIDIA GPU, and repairs it.")
    parser = _Parser(prog="gpuenv", description=description, parents=[_common_options()], allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"gpuenv {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(
            name, help=summary, description=summary, parents=[_common_options()], allow_abbrev=False
        )

    for module in dict.fromkeys(modules):
        import_module(f"gpuenv_gui.cli.{module}").add_commands(command)
    return parser
