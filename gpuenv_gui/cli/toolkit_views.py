"""What the command `toolkit` prints. JSON keys are a public interface: add to them, and rename none."""

from collections.abc import Sequence

from gpuenv_gui.cli.documents import Document, findings_document
from gpuenv_gui.cli.options import command_for
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.cli.views import show_findings
from gpuenv_gui.model import toolkit_wording as wording
from gpuenv_gui.model.text import size_text, tr
from gpuenv_gui.model.toolkit import StoredToolkit, ToolkitPlan, ToolkitResult


def document(plan: ToolkitPlan | None, result: ToolkitResult) -> Document:
    findings = findings_document(result.diagnosis.findings)
    if plan is None:
        return findings
    trial = result.trial
    return {
        **findings,
        "verdict": plan.verdict,
        "notes": [str(each) for each in plan.reasons],
        "warnings": [str(warning) for warning in plan.warnings],
        "steps": [
            {"kind": kind, "title": str(title)} for kind, title in wording.steps(plan) if plan.root or kind == "recover"
        ],
        "cuda": plan.cuda,
        "release": plan.label,
        "root": plan.root,
        "source": plan.source or None,
        "archives": [
            {
                "component": archive.component,
                "version": archive.version,
                "path": archive.path,
                "sha256": archive.sha256,
                "bytes": archive.size,
            }
            for archive in plan.archives
        ],
        "download_bytes": plan.download_bytes,
        "disk_bytes": plan.disk_bytes,
        "licences": [{"name": licence.name, "text": licence.text} for licence in plan.licences],
        "trial": {"status": trial.status, "detail": str(trial.detail)} if trial else None,
    }


def stored_documents(toolkits: Sequence[StoredToolkit]) -> list[Document]:
    return [
        {"release": toolkit.label, "root": toolkit.root, "bytes": toolkit.size, "tied": list(toolkit.tied)}
        for toolkit in toolkits
    ]


def show_licences(terminal: Terminal, plan: ToolkitPlan, *, prompting: bool) -> None:
    for line in (*wording.licence_text(plan).expandtabs().splitlines(), "") if plan.licences else ():
        terminal.say(line, prompting=prompting)


def show_plan(terminal: Terminal, plan: ToolkitPlan, *, prompting: bool) -> None:
    prompting = prompting and plan.changes_something
    for reason in plan.reasons:
        terminal.say(reason, prompting=prompting)
    if plan.changes_something:
        terminal.say(tr("Plan for {path}", path=plan.environment.prefix), style="bold", prompting=prompting)
    for _, title in wording.steps(plan):
        terminal.say(f"- {title}", 2, prompting=prompting)
    for note in (*wording.notes(plan), *([wording.acceptance(plan)] if plan.licences else [])):
        terminal.say(note, prompting=prompting)
    for warning in plan.warnings:
        terminal.say(warning, style="yellow", prompting=prompting)


def show_unchanged(terminal: Terminal, plan: ToolkitPlan, *, licence_shown: bool) -> None:
    if plan.licences and not licence_shown:
        terminal.say(tr("To read the licence in full, add --licence."))
    if plan.verdict == "not-needed" and plan.cuda:
        command = f"{command_for('toolkit', plan.environment)} --cuda {plan.cuda}"
        terminal.say(tr("If you compile CUDA code of your own: {command}", command=command))
    dry = plan.changes_something
    terminal.say(tr("This was a dry run: nothing was changed.") if dry else tr("Nothing was changed."), style="bold")


def show_result(terminal: Terminal, plan: ToolkitPlan, result: ToolkitResult) -> None:
    terminal.say()
    show_findings(terminal, result.obstacles(plan.environment.python))
    terminal.say(wording.done(plan), style="bold")
    if trial := result.trial:
        terminal.say(trial.detail, style={"passed": "green", "failed": "red"}.get(trial.status, "yellow"))
    terminal.say(tr("To build an extension: {command}", command=wording.build_command(plan.environment)))
    terminal.say(tr("To take the start-up hook back: {command}", command=command_for("undo", plan.environment)))
    if plan.label:
        terminal.say(tr("To delete the toolkit: {command}", command=f"gpuenv toolkit --remove {plan.label}"))


def show_stored(terminal: Terminal, toolkits: Sequence[StoredToolkit], leftover: int) -> None:
    terminal.document({"findings": [], "toolkits": stored_documents(toolkits), "leftover_bytes": leftover})
    for toolkit in toolkits:
        terminal.say(f"CUDA {toolkit.label:<8}  {size_text(toolkit.size):>8}  {toolkit.root}")
        for site in toolkit.tied:
            terminal.say(tr("used by {path}", path=site), 2)
    if not toolkits:
        terminal.say(tr("This program has installed no toolkit."))
    if leftover:
        terminal.say(
            tr(
                "An unfinished install holds {size}. The next install or --remove clears that.",
                size=size_text(leftover),
            )
        )
