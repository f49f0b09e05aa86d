"""The command `toolkit`."""

from argparse import Namespace
from collections.abc import Sequence

from gpuenv_gui.cli.documents import Document, findings_document
from gpuenv_gui.cli.options import (
    AddCommand,
    add_dry_run,
    add_no_proxy,
    add_python,
    add_yes,
    command_for,
    first_environment,
)
from gpuenv_gui.cli.runner import Runner, say_dry_run
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.cli.views import show_findings
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.toolkits import NVIDIA_IN_CHINA
from gpuenv_gui.model.errors import DownloadFailure, Failure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.text import size_text, tr
from gpuenv_gui.model.toolkit import StoredToolkit, ToolkitPlan, ToolkitResult
from gpuenv_gui.operations import toolkit
from gpuenv_gui.operations.check import check


def add_commands(command: AddCommand) -> None:
    parser = command("toolkit", tr("give an environment the CUDA compiler (nvcc), for building extensions"))
    add_python(parser)
    add_yes(parser)
    add_dry_run(parser)
    parser.add_argument("--cuda", metavar="X.Y", help=tr("this release, even where none is needed or another fits"))
    parser.add_argument("--archives", metavar="URL|DIR", help=tr("a copy of NVIDIA's archives: an address or a folder"))
    add_no_proxy(parser)
    other = parser.add_mutually_exclusive_group()
    other.add_argument(
        "--licence", "--license", action="store_true", help=tr("show the plan and the licence, and stop")
    )
    other.add_argument(
        "--list", action="store_true", help=tr("show the toolkits that were installed, with their sizes")
    )
    other.add_argument("--remove", metavar="RELEASE", help=tr("delete one of those toolkits, or all"))
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.list:
        _show_stored(terminal, toolkit.stored(host), toolkit.leftover_bytes(host))
        return 0
    return _provide(host, arguments, terminal) if arguments.remove is None else _remove(host, arguments, terminal)


def _provide(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    diagnosis = check(host, arguments.python)
    operation = toolkit.ProvideToolkit(
        diagnosis, first_environment(diagnosis).python, arguments.cuda, arguments.archives
    )
    runner = Runner(host, arguments, terminal, operation, IndexOptions(no_proxy=arguments.no_proxy))
    try:
        plan, result = runner.run()
    except Failure as failure:
        code = runner.fail(failure, _document(operation.latest_plan, ToolkitResult(operation.diagnosis)))
        if isinstance(failure, DownloadFailure):
            hint = tr(
                "--archives names another address, or a folder. NVIDIA's server in China is {address}",
                address=NVIDIA_IN_CHINA,
            )
            terminal.say(hint)
        return code
    terminal.document(_document(plan, result or ToolkitResult(operation.diagnosis)))
    if result:
        _show_result(terminal, plan, result)
        return int(result.trial is not None and result.trial.status == "failed")
    if not (arguments.dry_run or arguments.licence):
        toolkit.clear_leftovers(host)
    if plan.verdict == "not-needed" and plan.cuda:
        command = f"{command_for('toolkit', plan.environment)} --cuda {plan.cuda}"
        terminal.say(tr("If you compile CUDA code of your own: {command}", command=command))
    if not plan.changes_something:
        terminal.say(tr("Nothing was changed."), style="bold")
    return 0


def _remove(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    chosen = toolkit.named(host, arguments.remove)
    lines = [line for stored in chosen for line in toolkit.removal_lines(stored)]
    terminal.announce(lines, host.cancel, asking=bool(chosen) and not (arguments.yes or arguments.dry_run))
    if not arguments.dry_run:
        toolkit.remove(host, chosen)
    terminal.document({"findings": [], "removed": _stored_documents(chosen)})
    if arguments.dry_run:
        say_dry_run(terminal)
    else:
        terminal.say(tr("Removed.") if chosen else tr("This program has installed no toolkit."))
    return 0


def _show_result(terminal: Terminal, plan: ToolkitPlan, result: ToolkitResult) -> None:
    terminal.say()
    show_findings(terminal, result.obstacles(plan.environment.python))
    terminal.say(toolkit.done_notice(plan), style="bold")
    if trial := result.trial:
        terminal.say(trial.detail, style={"passed": "green", "failed": "red"}.get(trial.status, "yellow"))
    terminal.say(tr("To build an extension: {command}", command=toolkit.build_command(plan.environment)))
    terminal.say(tr("To take the start-up hook back: {command}", command=command_for("undo", plan.environment)))
    if plan.label:
        terminal.say(tr("To delete the toolkit: {command}", command=f"gpuenv toolkit --remove {plan.label}"))


def _show_stored(terminal: Terminal, toolkits: Sequence[StoredToolkit], leftover: int) -> None:
    terminal.document({"findings": [], "toolkits": _stored_documents(toolkits), "leftover_bytes": leftover})
    for stored in toolkits:
        terminal.say(f"CUDA {stored.label:<8}  {size_text(stored.size):>8}  {stored.root}")
        for site in stored.tied:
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


def _document(plan: ToolkitPlan | None, result: ToolkitResult) -> Document:
    findings = findings_document(result.diagnosis.findings)
    if plan is None:
        return findings
    trial = result.trial
    return {
        **findings,
        "verdict": plan.verdict,
        "notes": [str(reason) for reason in plan.reasons],
        "warnings": [str(warning) for warning in plan.warnings],
        "steps": [
            {"kind": step.kind, "title": str(step.title)}
            for step in toolkit.steps_of(plan)
            if plan.root or step.kind == "recover"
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


def _stored_documents(toolkits: Sequence[StoredToolkit]) -> list[Document]:
    return [
        {"release": stored.label, "root": stored.root, "bytes": stored.size, "tied": list(stored.tied)}
        for stored in toolkits
    ]
