"""The options of `steps`, `compare` and `fix --from`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Literal

from gpuenv_gui.cli.options import AddCommand
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.text import tr
from gpuenv_gui.report.desk.shells import SHELL_TITLES


def run(name: Literal["steps", "compare"], host: Host, arguments: Namespace, terminal: Terminal) -> int:
    from gpuenv_gui.cli import desk  # here, so that the other commands do not pay for it

    return {"steps": desk.steps, "compare": desk.compare}[name](host, arguments, terminal)


def add_commands(command: AddCommand) -> None:
    parser = command("steps", tr("write the fix for someone's report, as steps to send back; changes nothing"))
    parser.add_argument("source", metavar="REPORT")
    parser.add_argument(
        "--python", metavar="P", help=tr("one of the report's environments (default: its user's choice)")
    )
    _add_step_options(parser)
    parser.set_defaults(run=partial(run, "steps"))

    parser = command("compare", tr("show how two reports differ, with what matters first"))
    parser.add_argument("first", metavar="REPORT")
    parser.add_argument("second", metavar="OTHER")
    parser.add_argument(
        "--python", metavar="P", help=tr("one of the report's environments (default: its user's choice)")
    )
    parser.add_argument(
        "--all", action="store_true", help=tr("list every difference, also those outside the GPU stack")
    )
    parser.set_defaults(run=partial(run, "compare"))


def add_to_fix(parser: ArgumentParser) -> None:
    about = tr("install nothing, and write the steps for this report's user, as “gpuenv steps” does")
    parser.add_argument("--from", dest="source", metavar="REPORT", help=about)
    parser.add_argument("--shell", type=str.lower, choices=SHELL_TITLES, help=tr("with --from, the user's shell"))
    parser.set_defaults(user_lang=None, output=None)


def _add_step_options(parser: ArgumentParser) -> None:
    about = tr("the user's shell (default: bash on Linux, and cmd on Windows unless a path needs PowerShell)")
    parser.add_argument("--shell", type=str.lower, choices=SHELL_TITLES, help=about)
    parser.add_argument("--user-lang", metavar="CODE", help=tr("the language of the steps (default: the report's)"))
    parser.add_argument("-o", "--output", metavar="FILE", help=tr("save the steps in this text file"))
