"""The commands about earlier repairs."""

from argparse import Namespace

from gpuenv_gui import operations
from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.options import AddCommand, add_python, add_yes, first_environment
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import history_wording, wording
from gpuenv_gui.model.history import History
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.text import size_text, tr
from gpuenv_gui.operations import history as earlier


def add_commands(command: AddCommand) -> None:
    parser = command("undo", tr("take back the latest repair"))
    add_python(parser)
    add_yes(parser)
    parser.set_defaults(run=undo)
    parser = command("history", tr("list earlier repairs, and the space that backups and downloads take"))
    parser.add_argument("--python", metavar="P", help=tr("only this environment (default: all that were repaired)"))
    parser.add_argument("--clear", choices=("backups", "downloads", "all"), help=tr("delete these, to free the space"))
    add_yes(parser)
    parser.set_defaults(run=history)


def undo(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    diagnosis = operations.check(host, arguments.python)
    environment = first_environment(diagnosis)
    journal = operations.last_repair(host, environment)
    if journal:
        terminal.say(wording.undo_summary(journal), prompting=not arguments.yes)
        if not arguments.yes:
            terminal.require_consent(host.cancel, tr("Undo it?"))
    journal = operations.undo(host, environment, journal.id if journal else "")
    # With a new Host, so that a late Ctrl+C can't report a finished undo as stopped.
    findings = operations.recheck(host.afresh(), diagnosis, environment).findings if terminal.as_json else ()
    terminal.document(documents.undo_document(journal, findings))
    terminal.say(tr("The repair was undone.") if journal else tr("There is no repair to undo in this environment."))
    return 0


def history(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    named = [] if arguments.python is None else [earlier.environment_named(host, arguments.python)]
    listed = earlier.history(host, named, everything=not named)
    if arguments.clear:
        cleared = _clear(host, arguments, terminal, listed)
        listed = earlier.history(host.afresh(), named, everything=not named)
        terminal.document({**documents.history_document(listed), "cleared_bytes": cleared})
        for problem in listed.unreadable:
            terminal.say(problem, style="red")
        return int(bool(listed.unreadable))
    terminal.document(documents.history_document(listed))
    views.show_history(terminal, listed)
    for journal in (repair.journal for repair in listed.repairs if repair.can_undo):
        command = command_line(["gpuenv", "undo", "--python", journal.python], host.system == "windows")
        terminal.say(tr("To take the latest repair back: {command}", command=command))
    if listed.backups or listed.download_bytes:
        terminal.say(tr("To free the space, add --clear backups, --clear downloads or --clear all."))
    return int(bool(listed.unreadable))


def _clear(host: Host, arguments: Namespace, terminal: Terminal, listed: History) -> int:
    """Returns how many bytes were deleted."""
    backups = arguments.clear != "downloads" and bool(listed.backups)
    downloads = arguments.clear != "backups" and bool(listed.download_bytes)
    if not (backups or downloads):
        terminal.say(tr("There is nothing to clear."))
        return 0
    lines = [*history_wording.clearing_backups(listed)] if backups else []
    lines += history_wording.clearing_downloads(listed) if downloads else ()
    for line in lines:
        terminal.say(line, prompting=not arguments.yes)
    if not arguments.yes:
        terminal.require_consent(host.cancel)
    if downloads:
        earlier.clear_downloads(host)
    if backups:
        earlier.clear_backups(host, listed)
    cleared = listed.backup_bytes * backups + listed.download_bytes * downloads
    terminal.say(tr("{size} was cleared.", size=size_text(cleared)))
    return cleared
