"""Rewrites a project's own files as a part of a repair, and puts them back.

They lie outside the environment, perhaps on another disk, so each is replaced by a draft beside it. Its bytes tell
how far a repair had got with it. A link is followed, and stays a link.
"""

import contextlib
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.durable import flush
from gpuenv_gui.host.files import give_to_owner, remove_file, rename
from gpuenv_gui.install.journals import work_folder
from gpuenv_gui.install.preflight import require_writable
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.journal import Journal, RewrittenFile, is_project_file
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import Text, msg

Condition = Literal["before", "after", "edited", "out-of-reach"]


def backup_folder(journal: Journal) -> Path:
    return work_folder(journal) / "project"


def require_as_planned(plan: Plan) -> None:
    """Raise unless the plan's project files are still as it read them, and can be replaced."""
    for file in plan.project_files:
        real = Path(os.path.realpath(file.path))
        if _bytes_of(real) != file.before:
            raise Failure(_changed_meanwhile(file.path))
        require_writable(real.parent)
        if sys.platform == "win32" and not os.access(real, os.W_OK):
            raise Failure(msg("You don't have permission to write to {path}, so nothing was changed.", path=real))


def stage(plan: Plan, journal: Journal) -> Journal:
    """Keep each file's old and new bytes in the repair's folder, and list the files in the journal."""
    if not plan.project_files:
        return journal
    require_as_planned(plan)
    owner = plan.environment.owner
    folder = Path(owner.folder if owner else os.path.dirname(plan.environment.prefix))
    real_folder, prefix = Path(os.path.realpath(folder)), Path(journal.prefix)
    backup_folder(journal).mkdir(exist_ok=True)
    files = []
    for planned in plan.project_files:
        path, real = Path(planned.path), Path(os.path.realpath(planned.path))
        top = next((top for top in (folder, real_folder) if path.is_relative_to(top)), None)
        if top is None or not is_project_file(name := path.relative_to(top).as_posix()):
            raise Failure(msg("{path} is not one of the project's own files, so nothing was changed.", path=path))
        outside = None if real.is_relative_to(real_folder) else str(real)
        files.append(file := RewrittenFile(name, _sha256(planned.before), _sha256(planned.after), outside))
        _write_like(real, _kept(journal, file, "before"), planned.before)
        _write_like(real, _kept(journal, file, "after"), planned.after)
    flush(backup_folder(journal))
    flush(work_folder(journal))
    depth = len(prefix.relative_to(real_folder).parts) if prefix.is_relative_to(real_folder) else None
    return replace(journal, project_folder=str(real_folder), depth_in_project=depth, project_files=tuple(files))


def commit(journal: Journal) -> None:
    """Put the new files in place. This is safe to repeat."""
    for file in journal.project_files:
        path, now = _real_path(journal, file), condition(journal, file)
        if now == "after":
            continue
        new = _kept_bytes(journal, file, "after")
        if path is None or new is None or now != "before":
            raise Failure(_changed_meanwhile(shown_path(journal, file)))
        # On one disk the old file itself is kept, so that putting it back takes no space and loses no attribute.
        with contextlib.suppress(OSError):
            os.link(path, _kept(journal, file, "original"))
        _replace(path, new)


def put_back(journal: Journal) -> None:
    """Restore the files, but for those that have been edited since. This is safe to repeat."""
    staying = left_alone(journal)
    for file in reversed(journal.project_files):
        if (path := _real_path(journal, file)) is None:
            continue
        if os.path.lexists(_draft_of(path)):
            remove_file(_draft_of(path))
        old = _kept_bytes(journal, file, "before")
        if file in staying or old is None or condition(journal, file) != "after":
            continue
        if _kept_bytes(journal, file, "original") is not None:
            with contextlib.suppress(OSError):
                rename(_kept(journal, file, "original"), path)
                flush(path.parent)
        if condition(journal, file) == "after":
            _replace(path, old)


def condition(journal: Journal, file: RewrittenFile) -> Condition:
    if (path := _real_path(journal, file)) is None:
        return "out-of-reach"
    content = _bytes_of(path)
    digest = None if content is None else _sha256(content)
    if digest == file.before_sha256:
        return "before"
    return "after" if digest == file.after_sha256 else "edited"


def in_the_way(journal: Journal) -> list[RewrittenFile]:
    """Return the files that can't be restored without a loss."""
    return [file for file in journal.project_files if condition(journal, file) in ("edited", "out-of-reach")]


def left_alone(journal: Journal) -> list[RewrittenFile]:
    """Return the files that reversing leaves as they are. A lock stays with the edited file that it is made from."""
    stuck = in_the_way(journal)
    if all(file.is_lock for file in stuck):
        return stuck
    return [file for file in journal.project_files if condition(journal, file) != "before"]


def objection(journal: Journal) -> Text | None:
    """Return why the files of a finished repair can't be put back, if they can't."""
    for file in in_the_way(journal):
        path = shown_path(journal, file)
        if condition(journal, file) == "out-of-reach":
            return msg(
                "The repair also changed {path}, which can't be found here as a file of this environment's project, "
                "so nothing was changed.",
                path=path,
            )
        return msg(
            "{path} has changed since the repair, and undoing would lose that, so nothing was changed.", path=path
        )
    return None


def has_backup(journal: Journal) -> bool:
    return all(_kept_bytes(journal, file, "before") is not None for file in journal.project_files)


def folders_to_change(journal: Journal) -> Iterator[Path]:
    for file in journal.project_files:
        if (path := _real_path(journal, file)) and condition(journal, file) == "after":
            yield path.parent


def copy_earlier(journal: Journal, files: list[RewrittenFile], folder: Path) -> None:
    """Copy out these files' earlier versions, which would otherwise go with the repair's folder."""
    for file in files:
        if _kept_bytes(journal, file, "before") is not None:
            (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
            remove_file(folder / file.path)
            shutil.copy(_kept(journal, file, "before"), folder / file.path)


def shown_path(journal: Journal, file: RewrittenFile) -> Path:
    return Path(journal.project_folder or "", file.path)


def _real_path(journal: Journal, file: RewrittenFile) -> Path | None:
    """Return the file behind any links, or None if they lead out of the project elsewhere than at the repair."""
    if journal.project_folder is None or not disk.isdir(journal.project_folder):
        return None
    real = Path(disk.realpath(shown_path(journal, file)))
    return real if real.is_relative_to(disk.realpath(journal.project_folder)) or str(real) == file.outside else None


def _kept(journal: Journal, file: RewrittenFile, version: str) -> Path:
    return backup_folder(journal) / f"{_sha256(os.fsencode(file.path))[:8]}-{PurePath(file.path).name}.{version}"


def _kept_bytes(journal: Journal, file: RewrittenFile, version: str) -> bytes | None:
    path = _kept(journal, file, version)
    content = None if os.path.islink(path) or os.path.islink(path.parent) else _bytes_of(path)
    wanted = file.after_sha256 if version == "after" else file.before_sha256
    return content if content is not None and _sha256(content) == wanted else None


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.gpuenv")


def _replace(path: Path, content: bytes) -> None:
    _write_like(path, _draft_of(path), content)
    rename(_draft_of(path), path)
    flush(path.parent)


def _write_like(model: Path, path: Path, content: bytes) -> None:
    """Write a new file with the model's mode and owner. A project's file can hold an index's password."""
    remove_file(path)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
    flush(path)
    with contextlib.suppress(OSError):  # not every disk has owners and modes
        if sys.platform != "win32":
            os.chown(path, -1, model.stat().st_gid)
    give_to_owner([path], str(model))
    with contextlib.suppress(OSError):
        shutil.copystat(model, path)
    os.utime(path)


def _bytes_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if disk.isfile(path) else None
    except OSError:
        return None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _changed_meanwhile(path: str | Path) -> Text:
    return msg("{path} has changed since this plan was made, so nothing was changed: check again.", path=path)
