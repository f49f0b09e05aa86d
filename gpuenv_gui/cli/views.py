"""Results as text for a person."""

from collections.abc import Iterable
from itertools import groupby

from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.i18n.columns import padded
from gpuenv_gui.model import history_wording as words
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Diagnosis, Finding, Stack, with_consequences, without_notes
from gpuenv_gui.model.history import History
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.results import TestStep
from gpuenv_gui.model.text import size_text, tr

_STYLES = {
    "ok": "green",
    "passed": "green",
    "broken": "red",
    "failed": "red",
    "error": "red",
    "warning": "yellow",
    "unknown": "yellow",
}


def show_diagnosis(terminal: Terminal, diagnosis: Diagnosis) -> None:
    if machine_findings := diagnosis.findings_for(None):
        show_findings(terminal, machine_findings)
    for environment in diagnosis.snapshot.environments:
        terminal.say(environment.python, style="bold")
        for stack in diagnosis.stacks_for(environment.python):
            _show_stack(terminal, stack)
        show_findings(terminal, [finding for finding in diagnosis.findings if finding.python == environment.python])
    if not diagnosis.snapshot.environments:
        _show_stack(terminal, diagnosis.stacks[0])
        terminal.say(tr("No Python environment was found. Name one with --python."))
        if not without_notes(diagnosis.findings):
            terminal.say(tr("No framework was checked."), style="bold")
            return
    terminal.say(wording.tally(diagnosis.findings), style="bold")


def show_findings(terminal: Terminal, findings: Iterable[Finding]) -> None:
    for finding, consequences in with_consequences(findings):
        heading = f"{wording.severity_name(finding.severity)}: {finding.title} [{finding.code}]"
        terminal.say(heading, style=_STYLES.get(finding.severity, "bold"))
        # The three numbers' explanation has just been shown beside them.
        for line in finding.evidence if finding.code != "cuda-versions-explained" else ():
            terminal.say(f"- {line}", 2)
        for consequence in consequences:
            terminal.say(
                tr("- Following from this: {title} [{code}]", title=consequence.title, code=consequence.code), 2
            )
        terminal.say(finding.advice, 2)
        for command in finding.commands:
            terminal.say(f"    {command}")
        terminal.say()


def show_plan(terminal: Terminal, plan: Plan, *, prompting: bool) -> None:
    terminal.say(tr("Plan for {path}", path=plan.environment.prefix), style="bold", prompting=prompting)
    for note in plan.notes:
        terminal.say(note, style="yellow", prompting=prompting)
    for step in plan.steps:
        terminal.say(f"- {step.title}", 2, prompting=prompting)
    if broken := list(wording.breakages(plan)):
        terminal.say(tr("These requirements would no longer be met:"), style="yellow", prompting=prompting)
        for line in broken:
            terminal.say(f"- {line}", 2, prompting=prompting)
    for obstacle in plan.obstacles:
        terminal.say(tr("This plan does not mend: {title}", title=obstacle.title), style="yellow", prompting=prompting)
        for advice in (obstacle.advice, *(f"  {command}" for command in obstacle.commands)):
            terminal.say(advice, 2, prompting=prompting)
    for note in wording.plan_notes(plan):
        terminal.say(note, prompting=prompting)


def show_history(terminal: Terminal, history: History) -> None:
    for prefix, repairs in groupby(history.repairs, lambda each: each.journal.prefix):
        terminal.say(prefix, style="bold")
        for repair in repairs:
            terminal.say(f"{words.date_of(repair.journal)}  {words.standing_name(repair.standing)}", 2)
            for change in words.changes(repair.journal):
                terminal.say(f"- {change}", 4)
            if repair.backup_bytes:
                terminal.say(tr("Its backup takes {size}.", size=size_text(repair.backup_bytes)), 4)
            if repair.refusal:
                terminal.say(tr("It can't be undone now. {reason}", reason=repair.refusal), 4, "yellow")
        terminal.say()
    for problem in history.unreadable:
        terminal.say(problem, style="red")
    if not (history.repairs or history.unreadable):
        terminal.say(tr("No repair has been made yet."))
    terminal.say(words.backups_summary(history))
    terminal.say(words.downloads_summary(history))


def show_test_step(terminal: Terminal, step: TestStep) -> None:
    terminal.say(f"{padded(wording.status_name(step.status), 8)}  {step.title}", style=_STYLES.get(step.status, ""))
    for line in wording.step_lines(step):
        terminal.say(line, 10)
    for library in step.libraries:
        terminal.say(wording.loaded_library(library), 12, "yellow" if library.instead_of else "")


def _show_stack(terminal: Terminal, stack: Stack) -> None:
    for link in stack.chain:
        row = f"{padded(link.title, 15)} {padded(wording.status_name(link.status), 12)}  {link.summary}"
        terminal.say(row, 2, _STYLES.get(link.status, ""))
    terminal.say()
    for label, number in wording.numbers(stack.numbers):
        terminal.say(f"{padded(label, 28)}  {number}", 2)
    for line in stack.numbers.explanation:
        terminal.say(line, 2)
    terminal.say()
