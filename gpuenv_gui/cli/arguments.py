"""The commands and their options."""

import argparse
import os
from typing import NoReturn

from gpuenv_gui import __version__
from gpuenv_gui.cli.options import AddCommand, add_python
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.usage import TranslatedParser, add_language_option, translated
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.probe.driver_workers import wake_driver


class _Parser(TranslatedParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(msg("{problem} (see “{command} --help”).", problem=translated(message), command=self.prog))


def common_options() -> _Parser:
    """Accepted before or after the command."""
    parser = _Parser(prog="gpuenv", add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help=tr("print only JSON"))
    add_language_option(parser)
    return parser


def build_parser(*, only_check: bool = False) -> argparse.ArgumentParser:
    """A check is spared the other commands' imports."""
    description = tr("Finds out why a framework can't use your NVIDIA GPU, and repairs it.")
    parser = _Parser(prog="gpuenv", description=description, parents=[common_options()], allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"gpuenv {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(
            name, help=summary, description=summary, parents=[common_options()], allow_abbrev=False
        )

    _add_check(command)
    if not only_check:
        from gpuenv_gui.cli import desk_options, explain, fix, gputest, history, pack, recommend, report, setup, toolkit

        for module in (explain, recommend, fix, setup, toolkit, pack, history, gputest, report, desk_options):
            module.add_commands(command)
    return parser


def _add_check(command: AddCommand) -> None:
    check = command("check", tr("show what is wrong; changes nothing"))
    which = check.add_mutually_exclusive_group()
    add_python(which)
    which.add_argument("--all", action="store_true", help=tr("check every environment that can be found"))
    check.add_argument(
        "--from",
        dest="source",
        metavar="REPORT",
        help=tr("check a saved report, or a folder of them, and not this computer"),
    )
    check.set_defaults(run=_check)


def _check(host: Host, arguments: argparse.Namespace, terminal: Terminal) -> int:
    if arguments.source is None:
        wake_driver(host)
        from gpuenv_gui.cli import commands

        return commands.check(host, arguments, terminal)
    from gpuenv_gui.cli import desk, report

    return (desk.check_lab if os.path.isdir(arguments.source) else report.check_report)(host, arguments, terminal)
