"""A set-up as text for a person, and as JSON."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from msgspec.structs import asdict

from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.model import setup_wording, wording
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.setup import Blocked, SetupPlan
from gpuenv_gui.plan.setup.plans import EnvironmentPlan

_RESUME = "gpuenv setup --resume"


def show_plan(terminal: Terminal, plan: SetupPlan, *, prompting: bool) -> None:
    def say(text: object = "", indent: int = 0, style: str = "") -> None:
        terminal.say(text, indent, style, prompting=prompting)

    for environment in plan.environments:
        say(tr("Recommended: {stack}", stack=environment.title), style="green")
        for reason in environment.reasons(plan.machine):
            say(f"- {reason}", 2)
        say(tr("Plan for {path}", path=environment.folder), style="bold")
        for step in environment.steps:
            say(f"- {step.title}", 2)
        say()
    for finding in without_notes(plan.findings):
        say(tr("{title}. {advice}", title=finding.title, advice=finding.advice), style="yellow")
    for warning in plan.warnings:
        say(warning, style="yellow")
    for note in plan.notes:
        say(note)


def show_blocked(
    terminal: Terminal, blocked: Blocked, request: SetupRequest, windows: bool, *, resumable: bool
) -> None:
    extra = {"driver_first": blocked.driver_first, "resume": _RESUME if resumable else None}
    terminal.document(documents.failure_document(blocked) | document(None, blocked.findings) | extra)
    views.show_findings(terminal, without_notes(blocked.findings))
    terminal.say(blocked.text, style="bold")
    if resumable:
        terminal.say(tr("Follow the advice above and restart the computer. Then open the wizard, or run:"))
        terminal.say(f"    {_RESUME}")
    for build in blocked.instead[:1]:
        terminal.say(tr("{build} fits this computer as it is. To set that up instead:", build=build.title))
        options = [f"--{name}={value}" for name in ("gpu", "driver") if (value := getattr(request, name))]
        words = ["gpuenv", "setup", f"{build.framework}=={build.version}", request.folder, *options]
        terminal.say(f"    {command_line(words, windows)}")
    if any(finding.code == "no-nvidia-gpu" for finding in blocked.findings):
        terminal.say(tr("To plan for a GPU that is not in this computer, describe it with --gpu and --driver."))


def show_usage(terminal: Terminal, environment: Environment) -> None:
    for lead, command in wording.activation(environment):
        terminal.say(lead)
        terminal.say(f"    {command}")
    terminal.say(tr("In VS Code or PyCharm, choose this interpreter:"))
    terminal.say(f"    {environment.python}")
    for line in setup_wording.editors():
        terminal.say(f"- {line}", 2)
    terminal.say()


def document(
    plan: SetupPlan | None,
    findings: Iterable[Finding],
    made: Sequence[Environment] = (),
    outcomes: Sequence[Document] = (),
) -> Document:
    plans = plan.environments if plan else ()
    return {
        **documents.findings_document(findings),
        "steps": [{"kind": step.kind, "title": str(step.title)} for each in plans for step in each.steps],
        "requirements": [wheel.requirement for wheel in plan.wheels] if plan else [],
        "download_bytes": plan.download_bytes if plan else None,
        "sources": [asdict(source) for source in plan.sources] if plan else [],
        "notes": [str(note) for note in plan.warnings] if plan else [],
        "environments": [
            _environment(plan, each, environment) | (outcome or {})
            for each, environment, outcome in zip_longest(plans, made, outcomes)
            if plan and each
        ],
    }


def _environment(whole: SetupPlan, plan: EnvironmentPlan, made: Environment | None) -> Document:
    stack = plan.stack
    return {
        "folder": plan.folder,
        "python": plan.packages.environment.python,
        "python_version": stack.python_version,
        "base_python": stack.base.path if stack.base else None,
        "frameworks": [
            {"name": build.framework, "version": build.version, "cuda": build.cuda} for build in stack.builds
        ],
        "reasons": [str(reason) for reason in plan.reasons(whole.machine)],
        "conda": list(stack.conda),
        "requirements": [wheel.requirement for wheel in plan.packages.wheels],
        "from_source": list(plan.from_source),
        "activate": [command for _, command in wording.activation(made)] if made else [],
        "test": None,
        "kernel": None,
    }
