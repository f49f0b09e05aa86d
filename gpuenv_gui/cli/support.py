"""The commands `steps` and `compare`, and `check --from` on a folder."""

from argparse import ArgumentParser, Namespace

from gpuenv_gui.cli.documents import Document, findings_document
from gpuenv_gui.cli.options import AddCommand
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.language import LANGUAGES, in_language, language_of
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations import support
from gpuenv_gui.operations.report import open_report
from gpuenv_gui.report.support.comparison import Comparison, rank_name
from gpuenv_gui.report.support.instructions import Instructions
from gpuenv_gui.report.support.lab import Lab, LabMachine
from gpuenv_gui.report.support.shells import SHELL_TITLES

_STYLES = {"error": "red", "warning": "yellow", "unknown": "yellow", "ok": "green"}
_OTHERS_SHOWN = 10
# Options of `fix` that the steps would not carry.
_FOR_THIS_COMPUTER = (
    "index_url",
    "find_links",
    "mirror",
    "torch_mirror",
    "conda_mirror",
    "no_proxy",
    "offline",
    "gpu",
    "driver",
    "use",
    "clone",
    "env_only",
)


def add_commands(command: AddCommand) -> None:
    about_python = tr("one of the report's environments (default: its user's choice)")
    parser = command("steps", tr("write the fix for someone's report, as steps to send back; changes nothing"))
    parser.add_argument("source", metavar="REPORT")
    parser.add_argument("--python", metavar="P", help=about_python)
    about = tr("the user's shell (default: bash on Linux, and cmd on Windows unless a path needs PowerShell)")
    parser.add_argument("--shell", type=str.lower, choices=SHELL_TITLES, help=about)
    parser.add_argument("--user-lang", metavar="CODE", help=tr("the language of the steps (default: the report's)"))
    parser.add_argument("-o", "--output", metavar="FILE", help=tr("save the steps in this text file"))
    parser.set_defaults(run=steps)

    parser = command("compare", tr("show how two reports differ, with what matters first"))
    parser.add_argument("first", metavar="REPORT")
    parser.add_argument("second", metavar="OTHER")
    parser.add_argument("--python", metavar="P", help=about_python)
    parser.add_argument(
        "--all", action="store_true", help=tr("list every difference, also those outside the GPU stack")
    )
    parser.set_defaults(run=compare)


def add_to_fix(parser: ArgumentParser) -> None:
    about = tr("install nothing, and write the steps for this report's user, as “gpuenv steps” does")
    parser.add_argument("--from", dest="source", metavar="REPORT", help=about)
    parser.add_argument("--shell", type=str.lower, choices=SHELL_TITLES, help=tr("with --from, the user's shell"))
    parser.set_defaults(user_lang=None, output=None)


def steps(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if given := next((name for name in _FOR_THIS_COMPUTER if getattr(arguments, name, None)), None):
        option = f"--{given.replace('_', '-')}"
        raise BadInput(msg("{option} is for a repair of this computer, and can't be used with --from.", option=option))
    language = arguments.user_lang
    if language is not None and language_of(language) is None:
        names = {"code": language, "codes": ", ".join(LANGUAGES)}
        raise BadInput(msg("The steps can't be written in “{code}”. Choose from: {codes}.", **names))
    opened = open_report(arguments.source)
    written = support.steps_for(opened, arguments.python, arguments.shell, language)
    if arguments.output is not None:
        support.save_steps(written, arguments.output)
        terminal.say(tr("The steps are saved in {path}.", path=arguments.output))
    else:
        terminal.verbatim(written.as_text())
    terminal.document(_steps_document(opened, written))
    for remark in written.remarks:
        terminal.warn(remark)
    if arguments.command == "fix":
        terminal.warn(tr("These steps are for the report's computer. Nothing was changed on this one."))
    return 0


def compare(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    comparison = support.compare(open_report(arguments.first), open_report(arguments.second), arguments.python)
    terminal.document(_comparison_document(comparison))
    _show_comparison(terminal, comparison, (arguments.first, arguments.second), everything=arguments.all)
    return 0


def check_lab(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.python is not None:
        raise BadInput(msg("--python names an environment of one report, and can't be used with a folder."))
    lab = support.read_lab(arguments.source, host.cancel.check)
    terminal.document(_lab_document(lab))
    _show_lab(terminal, lab)
    return int(bool(lab.with_errors or lab.unreadable))


def _show_comparison(terminal: Terminal, comparison: Comparison, paths: tuple[str, str], *, everything: bool) -> None:
    for letter, path, python in zip("AB", paths, comparison.pythons, strict=True):
        terminal.say(f"{letter}: {path}  {python or ''}".rstrip())
    terminal.say()
    for rank, differences in comparison.ranked():
        terminal.say(rank_name(rank), style="bold")
        shown = differences if everything or rank != "other" else differences[:_OTHERS_SHOWN]
        for difference in shown:
            terminal.say(difference.subject, 2)
            terminal.say(f"A: {difference.first}", 4)
            terminal.say(f"B: {difference.second}", 4)
        if len(shown) < len(differences):
            terminal.say(tr("Add --all to see all {total} of these.", total=len(differences)), 2)
        terminal.say()
    for finding in comparison.shared:
        terminal.say(tr("In both: {title} [{code}]", title=finding.title, code=finding.code), style="yellow")
    terminal.say(comparison.summary, style="bold")


def _show_lab(terminal: Terminal, lab: Lab) -> None:
    for group in lab.groups:
        terminal.say(group.heading, style=_STYLES[group.state])
        for machine in group.machines:
            terminal.say(f"{machine.name}  {machine.about}", 2)
            for line in group.details(machine):
                terminal.say(line, 4)
        terminal.say()
    for file in lab.unreadable:
        terminal.say(file.reason, style="red")
    terminal.say(lab.summary, style="bold")
    if lab.with_errors:
        terminal.say(tr("To write the fix for one of them: {command}", command="gpuenv steps REPORT"))


def _steps_document(opened: OpenedReport, written: Instructions) -> Document:
    with in_language(written.language):
        steps = [
            {
                "kind": step.kind,
                "title": str(step.title),
                "lines": [str(line) for line in step.lines],
                "commands": list(step.commands),
                "codes": list(step.codes),
            }
            for step in written.steps
        ]
    return {
        **findings_document(opened.diagnosis.findings),
        "shell": written.shell,
        "language": written.language,
        "steps": steps,
        "text": written.as_text(),
        "remarks": [str(remark) for remark in written.remarks],
    }


def _comparison_document(comparison: Comparison) -> Document:
    sides = zip(comparison.names, comparison.pythons, (comparison.only_first, comparison.only_second), strict=True)
    return {
        **findings_document(comparison.shared),
        "reports": [{"name": name, "python": python, **findings_document(own)} for name, python, own in sides],
        "differences": [
            {
                "rank": difference.rank,
                "key": difference.key,
                "subject": str(difference.subject),
                "first": str(difference.first),
                "second": str(difference.second),
            }
            for difference in comparison.differences
        ],
    }


def _lab_document(lab: Lab) -> Document:
    examples = (group.machines[0].cause for group in lab.groups)
    return {
        **findings_document(filter(None, examples)),
        "groups": [
            {
                "state": group.state,
                "code": group.code,
                "title": str(group.title),
                "machines": [*map(_machine, group.machines)],
            }
            for group in lab.groups
        ],
        "unreadable": [{"file": file.name, "error": str(file.reason)} for file in lab.unreadable],
    }


def _machine(machine: LabMachine) -> Document:
    return {
        "file": machine.name,
        "created": machine.created,
        "about": machine.about,
        "title": str(machine.title),
        "also": list(machine.also),
    }
