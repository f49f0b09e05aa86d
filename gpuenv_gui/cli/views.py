"""Results as text for a person."""

from collections.abc import Iterable

from gpuenv_gui.cli.options import command_for
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.i18n.columns import padded
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Diagnosis, Finding, Stack, unexamined_packages, with_consequences
from gpuenv_gui.model.results import TestResult, TestStep
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.check import can_repair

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
        terminal.say(wording.environment_title(environment), style="bold")
        for stack in diagnosis.stacks_for(environment.python):
            _show_stack(terminal, stack)
        show_findings(terminal, [finding for finding in diagnosis.findings if finding.python == environment.python])
    if not diagnosis.snapshot.environments:
        _show_stack(terminal, diagnosis.stacks[0])
        terminal.say(tr("No Python environment was found. Name one with --python."))
    has_environments = bool(diagnosis.snapshot.environments)
    style = "yellow" if unexamined_packages(diagnosis.findings) and not diagnosis.has_errors else "bold"
    terminal.say(wording.tally(diagnosis.findings, has_environments=has_environments), style=style)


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


def suggest_repair(terminal: Terminal, diagnosis: Diagnosis, environment: Environment) -> None:
    if can_repair(diagnosis, environment):
        terminal.say(tr("To see the repair: {command}", command=command_for("fix", environment)))


def show_test_step(terminal: Terminal, step: TestStep) -> None:
    terminal.say(f"{padded(wording.status_name(step.status), 8)}  {step.title}", style=_STYLES.get(step.status, ""))
    for line in wording.step_lines(step):
        terminal.say(line, 10)
    for library in step.libraries:
        terminal.say(wording.loaded_library(library), 12, "yellow" if library.instead_of else "")


def show_verdict(terminal: Terminal, result: TestResult) -> None:
    terminal.say(result.verdict, style="green" if result.passed else "red")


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
