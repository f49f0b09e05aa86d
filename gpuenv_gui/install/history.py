"""Lists earlier repairs, and clears their backups and downloads."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from gpuenv_gui.host.files import bytes_under, files_under, remove_tree
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import project_files
from gpuenv_gui.install.journals import Journals, journal_folders, lock_within
from gpuenv_gui.install.reverted import idle_hooks, installed_versions, lost_changes
from gpuenv_gui.install.transaction import aside_folder, discard_backup
from gpuenv_gui.install.undo import backup_lost, is_in_place, probed_again, require_undoable
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.history import Repair, Standing
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.plan import hook_title
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg


def repairs_of(host: Host, environment: Environment) -> Iterator[Repair]:
    """Yield the environment's repairs, newest first."""
    journals = Journals(host, environment)
    running = journals.is_running()
    blocker = msg("Another repair of this environment is running.") if running else None
    found = journals.all()
    versions: dict[str, str | None] = {}
    if found and not environment.not_checked:
        environment = probed_again(host, environment)
        versions = installed_versions(environment)
    for journal in reversed(found):
        standing, refusal, env_only = _standing(journal, running), None, False
        if standing in ("done", "interrupted"):
            lost = backup_lost(journal)
            refusal = lost or blocker or _refusal(host, environment, journal)
            if refusal and journal.project_files and not (lost or blocker):
                env_only = not _refusal(host, environment, journal, env_only=True)
            if lost:
                blocker = msg("A later repair can't be undone, so neither can this one.")
            elif not blocker:
                blocker = msg("Repairs are undone in order: undo the later one first.")
        backups = (aside_folder(journal), project_files.backup_folder(journal))
        clearable = standing in ("done", "abandoned") and any(map(files_under, backups))
        since = tuple(_still_in_project(journal, journals)) if standing in ("undone", "abandoned", "gone") else ()
        if standing == "done" and not environment.not_checked:
            standing, since = _since(journal, environment, versions)
        elif standing in ("running", "interrupted"):
            versions |= {name: journal.installed_before.get(name) for name in journal.versions_after}
        yield Repair(journal, standing, sum(map(bytes_under, backups)), clearable, refusal, since, env_only)


def _since(
    journal: Journal, environment: Environment, versions: dict[str, str | None]
) -> tuple[Standing, tuple[Text, ...]]:
    """Compare a finished repair with the installed `versions`, and wind those back for the repair before it."""
    changed, lost = journal.versions_after, lost_changes(journal, environment, versions)
    files = [file for file in journal.project_files if project_files.condition(journal, file) == "before"]
    lines = [_what_became_of(name, versions.get(name), journal.installed_before.get(name)) for name in lost]
    lines += (msg("{path} is as it was before the repair.", path=file.path) for file in files)
    versions |= {name: journal.installed_before.get(name) for name in changed.keys() - lost}
    is_whole = len(lines) == len(changed) + len(journal.project_files) and not journal.private_packages
    for name in idle_hooks(journal, environment):
        title = msg("The start-up hook for {framework} has stepped aside", framework=hook_title(environment, name))
        lines.append(title)
    if not lines:
        return "done", ()
    return "reverted" if is_whole else "partly-reverted", tuple(lines)


def _what_became_of(name: str, now: str | None, before: str | None) -> Text:
    if now is None:
        return msg("{name} has been removed since.", name=name)
    if now == before:
        return msg("{name} {version} has been put back since.", name=name, version=now)
    return msg("{name} has been changed to {version} since.", name=name, version=now)


def left_in_project(journals: Journals, journal: Journal) -> Text | None:
    if os.path.isdir(earlier := journals.earlier_files(journal)):
        return msg("Some of the project's files were not put back. Their earlier versions are in {path}", path=earlier)
    return None


def _still_in_project(journal: Journal, journals: Journals) -> Iterator[Text]:
    if left := left_in_project(journals, journal):
        yield left
    elif journal.state != "undone":
        for file in journal.project_files:
            if project_files.condition(journal, file) == "after":
                yield msg("{path} still has the repair's change.", path=project_files.shown_path(journal, file))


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


def _refusal(host: Host, environment: Environment, journal: Journal, *, env_only: bool = False) -> Text | None:
    if environment.not_checked:
        return environment.why_not_checked
    try:
        require_undoable(host, environment, journal, env_only=env_only)
    except Failure as failure:
        return failure.text
    return None
