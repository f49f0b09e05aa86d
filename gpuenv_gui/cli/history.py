"""The commands about earlier repairs."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import groupby

from gpuenv_gui.cli import documents
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.options import AddCommand, add_python, add_yes, first_environment
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.undo import last_repair
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.history import History
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.text import Text, paragraph, size_text, tr
from gpuenv_gui.operations import history
from gpuenv_gui.operations.check import check, recheck


def add_commands(command: AddCommand) -> None:
    parser = command("undo", tr("take back the latest repair"))
    add_python(parser)
    parser.add_argument("--env-only", action="store_true", help=tr("leave the project's files as they are now"))
    add_yes(parser)
    parser.set_defaults(run=run_undo)
    parser = command("history", tr("list earlier repairs, and the space that backups and downloads take"))
    parser.add_argument("--python", metavar="P", help=tr("only this environment (default: all that were repaired)"))
    parser.add_argument("--clear", choices=("backups", "downloads", "all"), help=tr("delete these, to free the space"))
    add_yes(parser)
    parser.set_defaults(run=run_history)


def run_undo(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    diagnosis = check(host, arguments.python)
    environment = first_environment(diagnosis)
    journal = last_repair(host, environment)
    if journal:
        summary = [history.undo_summary(journal, env_only=arguments.env_only)]
        terminal.announce(summary, host.cancel, asking=not arguments.yes, question=tr("Undo it?"))
    journal = history.undo(host, environment, journal.id if journal else "", env_only=arguments.env_only)
    left = history.left_by_undo(host, journal) if journal else None
    # With a new Host, so that a late Ctrl+C can't report a finished undo as stopped.
    findings = recheck(host.without_cache(), diagnosis, environment).findings if terminal.as_json else ()
    terminal.document(_undo_document(journal, left, findings))
    terminal.say(tr("The repair was undone.") if journal else tr("There is no repair to undo in this environment."))
    if left:
        terminal.say(left, style="yellow")
    return 0


def run_history(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    named = [] if arguments.python is None else [history.environment_named(host, arguments.python)]
    listed = history.history(host, named, everything=not named)
    if arguments.clear:
        cleared = _clear(host, arguments, terminal, listed)
        listed = history.history(host.without_cache(), named, everything=not named)
        terminal.document({**_document(listed), "cleared_bytes": cleared})
        for problem in listed.unreadable:
            terminal.say(problem, style="red")
        return int(bool(listed.unreadable))
    terminal.document(_document(listed))
    _show(terminal, listed)
    for journal in (repair.journal for repair in listed.repairs if repair.can_undo):
        command = command_line(["gpuenv", "undo", "--python", journal.python], host.system == "windows")
        terminal.say(tr("To take the latest repair back: {command}", command=command))
    if listed.backups or listed.download_bytes:
        terminal.say(tr("To free the space, add --clear backups, --clear downloads or --clear all."))
    return int(bool(listed.unreadable))


def _clear(host: Host, arguments: Namespace, terminal: Terminal, listed: History) -> int:
    """Delete what --clear names, and return how many bytes that was."""
    backups = arguments.clear != "downloads" and bool(listed.backups)
    downloads = arguments.clear != "backups" and bool(listed.download_bytes)
    if not (backups or downloads):
        terminal.say(tr("There is nothing to clear."))
        return 0
    lines = [*history.clearing_backups(listed)] if backups else []
    lines += history.clearing_downloads(listed) if downloads else ()
    terminal.announce(lines, host.cancel, asking=not arguments.yes)
    if downloads:
        history.clear_downloads(host)
    if backups:
        history.clear_backups(host, listed)
    cleared = listed.backup_bytes * backups + listed.download_bytes * downloads
    terminal.say(tr("{size} was cleared.", size=size_text(cleared)))
    return cleared


def _show(terminal: Terminal, listed: History) -> None:
    for prefix, repairs in groupby(listed.repairs, lambda repair: repair.journal.prefix):
        terminal.say(prefix, style="bold")
        for repair in repairs:
            terminal.say(f"{history.date_of(repair.journal)}  {wording.standing_name(repair.standing)}", 2)
            for change in history.changes(repair.journal):
                terminal.say(f"- {change}", 4)
            for line in repair.since:
                terminal.say(line, 4, "yellow")
            if repair.backup_bytes:
                terminal.say(tr("Its backup takes {size}.", size=size_text(repair.backup_bytes)), 4)
            if repair.refusal:
                terminal.say(tr("It can't be undone now. {reason}", reason=repair.refusal), 4, "yellow")
        terminal.say()
    for problem in listed.unreadable:
        terminal.say(problem, style="red")
    if not (listed.repairs or listed.unreadable):
        terminal.say(tr("No repair has been made yet."))
    terminal.say(history.backups_summary(listed))
    terminal.say(history.downloads_summary(listed))


def _document(listed: History) -> Document:
    repairs = [
        {
            "id": repair.journal.id,
            "created": repair.journal.created,
            "environment": repair.journal.prefix,
            "python": repair.journal.python,
            "state": repair.standing,
            "requirements": list(repair.journal.packages),
            "changes": [str(change) for change in history.changes(repair.journal)],
            "since": [str(line) for line in repair.since],
            "backup_bytes": repair.backup_bytes,
            "can_undo": repair.can_undo,
            "reason": str(repair.refusal) if repair.refusal else None,
        }
        for repair in listed.repairs
    ]
    return {
        "findings": [],
        "repairs": repairs,
        "backup_bytes": listed.backup_bytes,
        "download_bytes": listed.download_bytes,
        "download_folder": listed.download_folder,
        **({"error": str(paragraph(listed.unreadable))} if listed.unreadable else {}),
    }


def _undo_document(journal: Journal | None, left: Text | None, findings: Iterable[Finding]) -> Document:
    undone = {"created": journal.created, "requirements": list(journal.packages)} if journal else None
    return {**documents.findings_document(findings), "undone": undone, **({"note": str(left)} if left else {})}
