"""The command `check`."""

import os
from argparse import Namespace

from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.options import AddCommand, add_python
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.check import check


def add_commands(command: AddCommand) -> None:
    parser = command("check", tr("show what is wrong; changes nothing"))
    which = parser.add_mutually_exclusive_group()
    add_python(which)
    which.add_argument("--all", action="store_true", help=tr("check every environment that can be found"))
    parser.add_argument(
        "--from",
        dest="source",
        metavar="REPORT",
        help=tr("check a saved report, or a folder of them, and not this computer"),
    )
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.source is not None:
        from gpuenv_gui.cli import report, support  # in effect other commands, so imported only when they are asked for

        check_saved = support.check_lab if os.path.isdir(arguments.source) else report.check_report
        return check_saved(host, arguments, terminal)
    diagnosis = check(host, arguments.python, everything=arguments.all, nearby=True)
    terminal.document(documents.check_document(diagnosis))
    views.show_diagnosis(terminal, diagnosis)
    for environment in diagnosis.snapshot.environments:
        views.suggest_repair(terminal, diagnosis, environment)
    return int(diagnosis.has_errors)
