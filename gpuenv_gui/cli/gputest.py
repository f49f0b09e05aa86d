"""The command `test`."""

import json
import os
from argparse import ArgumentTypeError, Namespace

import msgspec

from gpuenv_gui import __version__
from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.options import AddCommand, add_python
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.gputest.runner import run_test
from gpuenv_gui.gputest.watching import peaks
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.columns import padded
from gpuenv_gui.model import sensors
from gpuenv_gui.model.finding import without_notes
from gpuenv_gui.model.record import FORMAT
from gpuenv_gui.model.results import LONGEST_REPEAT, TestOptions, TestStep
from gpuenv_gui.model.sensors import Reading
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.file_errors import making

_MOST_PROCESSES = 8


def add_commands(command: AddCommand) -> None:
    parser = command("test", tr("make the GPU compute, and check its answers"))
    add_python(parser)
    parser.add_argument("--device", metavar="N", type=int, help=tr("test only this GPU, numbered from 0 as CUDA does"))
    about = tr("then keep each GPU computing, for up to {most} seconds", most=LONGEST_REPEAT)
    parser.add_argument("--repeat", metavar="SECONDS", type=_seconds, default=0, help=about)
    parser.add_argument("--save", metavar="FILE", help=tr("save the check and the test's results in this new file"))
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.save is not None:
        _save(arguments.save, "")  # a bad name is refused before minutes of testing
        os.remove(arguments.save)
    diagnosis = check(host, arguments.python)
    environment = next(iter(diagnosis.snapshot.environments), None)
    options = TestOptions(arguments.device, arguments.repeat)
    with peaks(host) as readings:
        result = run_test(host, diagnosis, environment, options, StepPrinter(terminal))
    document = {**documents.test_document(result), "sensors": msgspec.to_builtins(readings)}
    if arguments.save is not None:
        both = {
            "format": FORMAT,
            "version": __version__,
            "check": documents.check_document(diagnosis),
            "test": document,
        }
        _save(arguments.save, json.dumps(both, indent=2) + "\n")
    terminal.document(document)
    terminal.say()
    for reading in readings:
        _show_peaks(terminal, reading)
    news = [finding for finding in result.findings if not result.passed or finding not in diagnosis.findings]
    views.show_findings(terminal, without_notes(news))
    views.show_verdict(terminal, result)
    if environment and not result.passed:
        views.suggest_repair(terminal, diagnosis, environment)
    if arguments.save is not None:
        terminal.say(tr("The results are saved in {path}.", path=arguments.save))
    return int(not result.passed)


class StepPrinter:
    """Prints each step once it and those above it have ended, and meanwhile what is going on."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal, self._shown = terminal, 0

    def __call__(self, steps: tuple[TestStep, ...]) -> None:
        while self._shown < len(steps) and steps[self._shown].status not in ("waiting", "running"):
            views.show_test_step(self._terminal, steps[self._shown])
            self._shown += 1
        if running := next((step for step in steps if step.status == "running" and step.detail), None):
            self._terminal.status(running.detail)


def _show_peaks(terminal: Terminal, reading: Reading) -> None:
    terminal.say(tr("{gpu}, at most", gpu=reading.name), style="bold")
    for gauge in sensors.gauges(reading):
        terminal.say(f"{padded(gauge.title, 12)}  {gauge.figure}", 2)
    terminal.say(sensors.others_heading(reading), 2)
    for process in (reading.processes or ())[:_MOST_PROCESSES]:
        terminal.say(process.title, 4)
    terminal.say()


def _seconds(typed: str) -> int:
    if not (typed.isascii() and typed.isdigit() and 0 < int(typed) <= LONGEST_REPEAT):
        raise ArgumentTypeError(tr("give a number of seconds from 1 to {most}", most=LONGEST_REPEAT))
    return int(typed)


def _save(path: str, text: str) -> None:
    with making(path), open(path, "x", encoding="ascii") as file:
        file.write(text)
