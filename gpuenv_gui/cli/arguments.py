"""The commands and their options."""

import argparse
from typing import NoReturn

from gpuenv_gui import __version__
from gpuenv_gui.cli import check, explain, fix, gputest, history, pack, recommend, report, setup, support, toolkit
from gpuenv_gui.host.translated_argparse import TranslatedParser, add_language_option, translated
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg, tr


class _Parser(TranslatedParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(msg("{problem} (see “{command} --help”).", problem=translated(message), command=self.prog))


def _common_options() -> _Parser:
    """Return the options that are accepted before or after the command."""
    parser = _Parser(prog="gpuenv", add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help=tr("print only JSON"))
    add_language_option(parser)
    return parser


def build_parser() -> argparse.ArgumentParser:
    description = tr("Finds out why a framework can't use your NVIDIA GPU, and repairs it.")
    parser = _Parser(prog="gpuenv", description=description, parents=[_common_options()], allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"gpuenv {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(
            name, help=summary, description=summary, parents=[_common_options()], allow_abbrev=False
        )

    for module in (check, explain, recommend, fix, setup, toolkit, pack, history, gputest, report, support):
        module.add_commands(command)
    return parser
