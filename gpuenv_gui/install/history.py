"""Lists earlier repairs, and clears their backups and downloads."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from gpuenv_gui.host.files import bytes_under, files_under, remove_tree
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.journals import Journals, journal_folders, lock_within
from gpuenv_gui.install.transaction import aside_folder, discard_backup
from gpuenv_gui.install.undo import backup_lost, is_in_place, require_undoable
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.history import Repair, Standing
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg


def repairs_of(host: Host, environment: Environment) -> Iterator[Repair]:
    """Yield the environment's repairs, newest first."""
    journals = Journals(host, environment)
    running = journals.is_running()
    blocker = msg("Another repair of this environment is running.") if running else None
    for journal in reversed(journals.all()):
        standing, refusal = _standing(journal, running), None
        if standing in ("done", "interrupted"):
            lost = backup_lost(journal)
            refusal = lost or blocker or _refusal(host, environment, journal)
            if lost:
                blocker = msg("A later repair can't be undone, so neither can this one.")
            elif not blocker:
                blocker = msg("Repairs are undone in order: undo the later one first.")
        aside = aside_folder(journal)
        clearable = standing in ("done", "abandoned") and bool(files_under(aside))
        yield Repair(journal, standing, bytes_under(aside), clearable, refusal)


def clear_backups(host: Host, environment: Environment, names: Collection[str]) -> None:
    journals = Journals(host, environment)
    with journals.locked():
        for journal in filter(None, map(journals.find, names)):
            if not journal.unfinished:
                discard_backup(journal)


def clear_downloads(host: Host) -> None:
    folders = download_folders(host)
    with contextlib.ExitStack() as held:
        free = all(held.enter_context(lock_within(folder)) for folder in journal_folders(host))
        if not (free and all(map(_is_idle, folders))):
            raise Failure(msg("A repair or a download is running, so nothing was deleted: wait for it to finish."))
        for folder in folders:
            remove_tree(folder)


def download_folders(host: Host) -> list[Path]:
    """Return the cache's own folders. If GPUENV_HOME is the home folder, the user's downloads lie beside them."""
    named = children(host.download_folder, "[0-9a-f]{16}")
    return [folder for folder in named if os.path.isdir(folder) and not os.path.islink(folder)]


def _is_idle(download: Path) -> bool:
    with lock_within(download) as free:
        return free


def _standing(journal: Journal, running: bool) -> Standing:
    if journal.state in ("undone", "abandoned"):
        return journal.state
    if not is_in_place(journal):
        return "gone"
    if not journal.unfinished:
        return "done"
    return "running" if running else "interrupted"


def _refusal(host: Host, environment: Environment, journal: Journal) -> Text | None:
    if environment.not_checked:
        return environment.why_not_checked
    try:
        require_undoable(host, environment, journal)
    except Failure as failure:
        return failure.text
    return None
