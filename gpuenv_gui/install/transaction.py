"""Carries a journal out by renames, and reverses it from wherever it had got to.

No file is ever written into: uv and conda hard-link one file into many environments.
"""

import errno
import glob
import os
import shutil
import stat
import time
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.durable import flush_names
from gpuenv_gui.host.files import (
    entry_sha256,
    give_to_owner,
    is_file_or_link,
    remove_file,
    remove_if_empty,
    remove_tree,
    rename,
)
from gpuenv_gui.host.folder_lock import try_lock
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.install import project_files
from gpuenv_gui.install.journals import Journals, work_folder
from gpuenv_gui.model.journal import AddedFile, Journal, RemovedFolder

_SECONDS_FOR_UV = 600


def stage_folder(journal: Journal) -> Path:
    return work_folder(journal) / "stage"


def unpacking_cache(stage: Path) -> Path:
    return stage.with_name("cache")


def aside_folder(journal: Journal) -> Path:
    return work_folder(journal) / "aside"


def compiled_from(source: Path) -> list[Path]:
    if source.suffix != ".py":
        return []
    return sorted((source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc"))


def is_untouched(journal: Journal, added: AddedFile) -> bool:
    """Return whether this is the very file that the repair put there, and not merely one like it."""
    path = Path(journal.prefix, added.path)
    return is_file_or_link(path) and (path.lstat().st_size, path.lstat().st_mtime_ns) == (added.size, added.mtime_ns)


def is_as_added(journal: Journal, added: AddedFile) -> bool:
    path = Path(journal.prefix, added.path)
    return is_untouched(journal, added) or (is_file_or_link(path) and entry_sha256(path, Cancel()) == added.sha256)


def commit(journals: Journals, journal: Journal) -> Journal:
    """Move the old files aside and the staged ones in. This is safe to repeat.

    Each step is on the disk before the next begins, as the staged files' bytes must be already.
    """
    journal = journals.save(replace(journal, state="committing"))
    prefix, work = Path(journal.prefix), work_folder(journal)
    stage, aside = stage_folder(journal), aside_folder(journal)
    for name in journal.set_aside:
        if not os.path.lexists(aside / name):
            _move(prefix / name, aside / name)
    # Or a new file could take the name of an old one that has no other yet.
    flush_names(work, (f"{aside.name}/{name}" for name in journal.set_aside))
    flush_names(prefix, journal.set_aside)
    for folder, kept in _emptied_folders(journal):
        if os.path.isdir(prefix / folder.path) and not os.listdir(prefix / folder.path) and not kept.exists():
            _set_folder_aside(prefix / folder.path, kept)
    for added in journal.added:
        if not os.path.lexists(prefix / added.path):
            _move(stage / added.path, prefix / added.path)
    flush_names(prefix, journal.paths)
    project_files.commit(journal)
    shutil.rmtree(stage, ignore_errors=True)
    ours = [prefix / name for name in (*journal.created_folders, *(added.path for added in journal.added))]
    give_to_owner([*ours, *(Path(folder) for folder, _, _ in os.walk(work))], journal.prefix)
    return journal


def reverse(journals: Journals, journal: Journal, shared: Collection[Path] = ()) -> None:
    """Put the environment and the project's files back. This is safe to repeat, and needs no free space.

    `shared` are added files that stay, because packages installed since also need them.
    """
    if journal.state != "staging":
        journal = _mark_undoing(journals, journal)
    discard_stage(journal)
    if journal.state != "staging":
        # The environment first, which frees space for a project's file that has to be written again.
        _put_back(journal, shared)
        project_files.copy_earlier(journal, project_files.left_alone(journal), journals.earlier_files(journal))
        project_files.put_back(journal)
    discard_backup(journal)
    journals.close(journal)


def discard_stage(journal: Journal) -> None:
    stage = stage_folder(journal)
    cache = unpacking_cache(stage)
    # uv outlives a kill of this program, and holds this lock until it has finished unpacking.
    deadline = time.monotonic() + _SECONDS_FOR_UV
    while time.monotonic() < deadline:
        with try_lock(cache / ".lock") as free:
            if free:
                break
        time.sleep(0.1)
    for folder in filter(os.path.isdir, (stage, cache)):
        remove_tree(folder)


def discard_backup(journal: Journal) -> None:
    for folder in filter(os.path.isdir, children(work_folder(journal))):
        remove_tree(folder)


def _mark_undoing(journals: Journals, journal: Journal) -> Journal:
    try:
        return journals.mark(journal, "undoing")
    except OSError:
        if journal.unfinished:  # then it is reversed after a kill, marked or not
            return journal
        raise


def awaiting_removal(journal: Journal) -> list[AddedFile]:
    """Return the added files that are in place, without paths whose original never left or is back."""
    # As paths, since on Windows a new file can differ from an old one in case alone.
    originals = {Path(name) for name in journal.set_aside if not os.path.lexists(aside_folder(journal) / name)}
    present = (added for added in journal.added if os.path.lexists(Path(journal.prefix, added.path)))
    return [added for added in present if Path(added.path) not in originals]


def files_to_remove(journal: Journal, shared: Collection[Path] = ()) -> list[Path]:
    files = [Path(journal.prefix, added.path) for added in awaiting_removal(journal)]
    return [path for path in files if path not in shared]


def _put_back(journal: Journal, shared: Collection[Path]) -> None:
    prefix, aside = Path(journal.prefix), aside_folder(journal)
    for path in reversed(files_to_remove(journal, shared)):
        if compiled := compiled_from(path):
            for file in compiled:
                remove_file(file)
            remove_if_empty(compiled[0].parent)
        remove_file(path)
    for name in reversed(journal.created_folders):
        remove_if_empty(prefix / name / "__pycache__")
        remove_if_empty(prefix / name)
    for folder, kept in reversed(_emptied_folders(journal)):
        if not os.path.lexists(prefix / folder.path) and kept.exists():
            _move(kept, prefix / folder.path)
        elif not kept.exists():
            (prefix / folder.path).mkdir(parents=True, exist_ok=True)
            if stat.S_IMODE((prefix / folder.path).stat().st_mode) != folder.mode:
                (prefix / folder.path).chmod(folder.mode)
    give_to_owner([prefix / folder.path for folder in journal.removed_folders], journal.prefix)
    for name in reversed(journal.set_aside):
        if os.path.lexists(aside / name):
            _move(aside / name, prefix / name)
    flush_names(prefix, journal.paths)


def _emptied_folders(journal: Journal) -> list[tuple[RemovedFolder, Path]]:
    """Return each emptied folder with the place where it is kept, since making it again would take space."""
    kept = aside_folder(journal).with_name("folders")
    return [(folder, kept / str(number)) for number, folder in enumerate(journal.removed_folders)]


def _set_folder_aside(folder: Path, kept: Path) -> None:
    try:
        _move(folder, kept)
    except OSError as error:
        if error.errno != errno.EXDEV:  # a folder of a container's image can be removed, but not renamed
            raise
        remove_if_empty(folder)


def _move(source: Path, target: Path) -> None:
    if not os.path.isdir(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
    rename(source, target)
