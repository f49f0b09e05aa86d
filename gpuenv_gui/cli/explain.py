"""The command `explain`."""

import sys
from argparse import Namespace

from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.options import AddCommand, first_environment
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.columns import padded
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.explanation import Explanation, fact_name, role_name
from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.text import msg, nmsg, tr
from gpuenv_gui.operations import explain as logs
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.explain import Excerpt

_LONG_LOG = 20_000_000
_MOST_LINES = 3


def add_commands(command: AddCommand) -> None:
    parser = command("explain", tr("say what an error log means; changes nothing"))
    parser.add_argument("file", metavar="FILE", help=tr("the log, or - to paste it or pipe it in"))
    parser.add_argument("--python", metavar="P", help=tr("also check the log against this computer and environment"))
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    diagnosis = check(host, arguments.python) if arguments.python is not None else None
    environment = first_environment(diagnosis) if diagnosis else None
    log = read_log(host, arguments.file, terminal)
    with host.cancel.interrupting():
        result = logs.explain(log, diagnosis, environment)
    terminal.document(explanation_document(result))
    show_explanation(terminal, result)
    if diagnosis and environment:
        views.suggest_repair(terminal, diagnosis, environment)
    elif not diagnosis and result.verdict != "harmless":
        terminal.say(tr("If the log is from this computer, add --python and its environment to check it here."))
    return int(result.verdict == "unknown" or any(finding.severity == "error" for finding in result.findings))


def read_log(host: Host, file: str, terminal: Terminal, *, quietly: bool = False) -> Excerpt:
    def on_read(done: int, total: int | None) -> None:
        if (total or done) > _LONG_LOG and not quietly:
            terminal.progress(Progress("read", done, total))

    with host.cancel.interrupting():
        if file != "-":
            return logs.read_file(host, file, on_read)
        if sys.stdin is None:
            raise BadInput(msg("There is no text to explain: the log is empty."))
        if sys.stdin.isatty():
            keys = "Ctrl+Z, Enter" if host.system == "windows" else "Ctrl+D"
            terminal.note(tr("Paste the log, then press {keys} on an empty line.", keys=keys))
        return logs.read_stream(host, sys.stdin.buffer, None, on_read)


def explanation_document(result: Explanation) -> Document:
    return {
        **documents.findings_document(result.findings),
        "facts": result.facts,
        "verdict": result.verdict,
        "certain": result.certain,
        "question": str(result.question) if result.question else None,
        "lines": [{"number": mark.line, "role": mark.role, "text": mark.quote} for mark in result.marks],
    }


def show_explanation(terminal: Terminal, result: Explanation) -> None:
    terminal.say(result.summary, style="bold")
    terminal.say()
    views.show_findings(terminal, result.findings)
    for role in ("aftermath", "unrecognised"):
        if marks := [mark for mark in result.marks if mark.role == role]:
            terminal.say(role_name(marks[0].role), style="bold")
            for mark in marks[:_MOST_LINES]:
                terminal.say("- " + tr("Line {number}: {text}", number=mark.line, text=mark.quote), 2)
            if (rest := len(marks) - _MOST_LINES) > 0:
                terminal.say(nmsg("and {count} more line", "and {count} more lines", rest), 4)
            terminal.say()
    if result.facts:
        terminal.say(tr("Read from the text"), style="bold")
        for key, value in result.facts.items():
            terminal.say(f"{padded(fact_name(key), 22)}  {value}", 2)
        terminal.say()
    if result.question:
        terminal.say(tr("To settle it: {question}", question=result.question), style="yellow")
