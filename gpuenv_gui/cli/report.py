"""The command `report`, and `check --from`."""

from argparse import Namespace

from msgspec.structs import replace

from gpuenv_gui.cli import documents, explain, views
from gpuenv_gui.cli.gputest import StepPrinter
from gpuenv_gui.cli.options import AddCommand, add_python, add_yes
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.gputest.runner import run_test
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import report_wording, wording
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.report import OpenedReport, Report, SavedTest
from gpuenv_gui.model.results import TestOptions
from gpuenv_gui.model.text import msg, nmsg, tr
from gpuenv_gui.operations import reporting
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.report import environment_in, open_report

_FORMS = ("json", "html", "md")


def add_commands(command: AddCommand) -> None:
    parser = command("report", tr("save a report to send to whoever helps you; uploads nothing"))
    parser.add_argument("-o", "--output", metavar="FILE", help=tr("the file to save: .json, .html or .md"))
    which = parser.add_mutually_exclusive_group()
    add_python(which)
    which.add_argument("--all", action="store_true", help=tr("include every environment that can be found"))
    about = tr("include the lines of this log that its diagnosis rests on; - to paste it or pipe it in")
    parser.add_argument("--log", metavar="FILE", help=about)
    about = tr("include all of the log; it is shown first, and you are asked")
    parser.add_argument("--whole-log", action="store_true", help=about)
    add_yes(parser)
    parser.add_argument("--test", action="store_true", help=tr("run the GPU test, and include its results"))
    parser.add_argument("--format", choices=_FORMS, help=tr("the form to write (default: by the file's name)"))
    parser.add_argument("--preview", action="store_true", help=tr("print what it would hold, and save nothing"))
    parser.add_argument(
        "--no-redact", action="store_true", help=tr("hide nothing: keep names, home folders, secrets and the whole log")
    )
    about = tr("write out this report again, in place of this computer")
    parser.add_argument("--from", dest="source", metavar="REPORT", help=about)
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    path, printed = arguments.output, arguments.preview or arguments.output == "-"
    if path is None and not printed:
        raise BadInput(msg("Name the file to save with -o, as in “gpuenv report -o report.json”, or add --preview."))
    if not printed:
        reporting.require_savable(path)
    asks = _must_ask_about_the_log(arguments, terminal)
    form = arguments.format or reporting.form_of(path or "")
    opened = (
        _make_report(host, arguments, terminal, printed) if arguments.source is None else _open_to_convert(arguments)
    )
    if asks:
        _ask_about_the_log(host, terminal, opened)
    text = reporting.written(opened, form, for_reading=arguments.preview)
    if not printed:
        reporting.save(text, path)
    held = reporting.as_written(opened.report, form)
    outcome = {"file": None if printed else path, "redacted": held.redacted, **_extent_document(held)}
    terminal.document(
        {**documents.findings_document(opened.diagnosis.findings), **outcome, **({"text": text} if printed else {})}
    )
    if printed:
        terminal.verbatim(text)
        for note in opened.report.left_out:
            terminal.warn(note)
    else:
        _show_saved(terminal, replace(opened, report=held), path, whole=form != "md")
    return int(opened.diagnosis.has_errors)


def check_report(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    opened = _open(arguments)
    diagnosis = opened.diagnosis if arguments.all else _only(opened.diagnosis, opened.python)
    terminal.document({**documents.check_document(diagnosis), "report": _document(opened)})
    terminal.say(report_wording.origin(opened), style="yellow")
    if difference := report_wording.rediagnosed(opened):
        terminal.say(difference, style="yellow")
    for note in opened.report.left_out:
        terminal.say(note, style="yellow")
    if opened.report.failure:
        terminal.say(report_wording.last_failure(opened.report.failure))
    terminal.say()
    views.show_diagnosis(terminal, diagnosis)
    if others := len(opened.diagnosis.snapshot.environments) - len(diagnosis.snapshot.environments):
        terminal.say(
            nmsg(
                "The report holds {count} more environment: add --all to see it.",
                "The report holds {count} more environments: add --all to see them.",
                others,
            )
        )
    _show_attachments(terminal, opened)
    chosen = [] if arguments.python is None else ["--python", arguments.python]
    command = command_line(["gpuenv", "steps", arguments.source, *chosen], host.system == "windows")
    terminal.say(tr("To write the steps to send back: {command}", command=command))
    return int(diagnosis.has_errors)


def _make_report(host: Host, arguments: Namespace, terminal: Terminal, printed: bool) -> OpenedReport:
    excerpt = explain.read_log(host, arguments.log, terminal, quietly=printed) if arguments.log is not None else None
    diagnosis = check(host, arguments.python, everything=arguments.all)
    environment = max(
        diagnosis.snapshot.environments, key=lambda environment: bool(environment.gpu_users), default=None
    )
    python = environment.python if environment else None
    log = reporting.saved_log(excerpt, checked=True, python=python) if excerpt else None
    test = None
    if arguments.test:
        on_steps = (lambda _: None) if printed else StepPrinter(terminal)
        test = SavedTest(python, run_test(host, diagnosis, environment, TestOptions(), on_steps))
    hiding = {"redact": not arguments.no_redact, "whole_log": arguments.whole_log}
    return reporting.make_report(host, diagnosis.snapshot, python, log=log, test=test, **hiding)


def _must_ask_about_the_log(arguments: Namespace, terminal: Terminal) -> bool:
    """Return whether consent is needed, and refuse before any long work if there is nobody to ask."""
    if arguments.whole_log and arguments.log is None:
        raise BadInput(msg("--whole-log needs a log: name it with --log."))
    if not arguments.whole_log or arguments.yes or arguments.preview:
        return False
    if not terminal.can_ask:
        raise BadInput(
            msg("There is no terminal to show the whole log on. Read it with --preview, then add --yes to save it.")
        )
    return True


def _ask_about_the_log(host: Host, terminal: Terminal, opened: OpenedReport) -> None:
    assert opened.explanation is not None
    for line in opened.explanation.excerpt.split("\n"):
        terminal.warn(line.expandtabs())  # not on stdout, which may be the report
    terminal.warn(report_wording.privacy(opened.report))
    terminal.require_consent(host.cancel, tr("Put all of the above into the report?"))


def _open_to_convert(arguments: Namespace) -> OpenedReport:
    if arguments.log is not None or arguments.test or arguments.no_redact:
        raise BadInput(msg("--log, --test and --no-redact are for this computer, and can't go with --from."))
    return reporting.truncate_to_limits(_open(arguments))


def _open(arguments: Namespace) -> OpenedReport:
    opened = open_report(arguments.source)
    if arguments.python is None:
        return opened
    return replace(opened, report=replace(opened.report, python=environment_in(opened, arguments.python).python))


def _only(diagnosis: Diagnosis, python: str | None) -> Diagnosis:
    environments = tuple(environment for environment in diagnosis.snapshot.environments if environment.python == python)
    snapshot = replace(diagnosis.snapshot, environments=environments)
    return Diagnosis(snapshot, diagnosis.findings_for(python), diagnosis.stacks_for(python))


def _document(opened: OpenedReport) -> documents.Document:
    report = opened.report
    return {
        "version": report.version,
        "created": report.created,
        "language": report.language,
        "redacted": report.redacted,
        **_extent_document(report),
        "variables": report.variables,
        "failure": str(report.failure) if report.failure else None,
        "log": explain.explanation_document(opened.explanation) if opened.explanation else None,
        "test": documents.test_document(opened.result) if opened.result else None,
        "repairs": [
            {
                "created": repair.created,
                "environment": repair.prefix,
                "state": repair.standing,
                "changes": [*map(str, repair.changes)],
            }
            for repair in report.repairs
        ],
    }


def _extent_document(report: Report) -> documents.Document:
    return {"whole_log": bool(report.log and report.log.whole), "left_out": [*map(str, report.left_out)]}


def _show_saved(terminal: Terminal, opened: OpenedReport, path: str, *, whole: bool) -> None:
    terminal.say(tr("The report is saved in {path}. Nothing was uploaded.", path=path), style="bold")
    for line in report_wording.contents(opened.report) if whole else ():
        terminal.say(f"- {line}", 2)
    for note in opened.report.left_out:
        terminal.say(note, style="yellow")
    terminal.say(report_wording.privacy(opened.report), style="yellow" if opened.report.needs_care else "")
    terminal.say(wording.tally(opened.diagnosis.findings))


def _show_attachments(terminal: Terminal, opened: OpenedReport) -> None:
    def heading(title: str) -> None:
        terminal.say()
        terminal.say(title, style="bold")

    if opened.explanation and opened.report.log:
        heading(tr("Log"))
        terminal.say(report_wording.log_contents(opened.report.log))
        explain.show_explanation(terminal, opened.explanation)
    if result := opened.result:
        heading(tr("GPU test"))
        for step in result.steps:
            views.show_test_step(terminal, step)
        views.show_findings(
            terminal, [finding for finding in result.findings if finding not in opened.diagnosis.findings]
        )
        views.show_verdict(terminal, result)
    if opened.report.repairs:
        heading(tr("History"))
    for repair in opened.report.repairs:
        date = report_wording.local_time(repair.created)
        terminal.say(f"{date}  {wording.standing_name(repair.standing)}  {repair.prefix}", 2)
        for change in repair.changes:
            terminal.say(f"- {change}", 4)
