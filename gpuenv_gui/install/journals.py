"""Keeps each environment's journals.

A journal lies in its repair's folder inside the environment, where every account finds it. That file is named for
the repair's state, so that a change of state is a rename and works on a full disk. A copy in the state folder
outlives it, as history.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path, PurePath
from typing import get_args

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.durable import DRAFT, flush, flush_names, write_atomically
from gpuenv_gui.host.files import give_to_owner, remove_file, remove_if_empty, rename
from gpuenv_gui.host.folder_lock import is_locked, try_lock
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.journal import UNFINISHED, Journal, State, is_project_file
from gpuenv_gui.model.record import UnreadableRecord, decode, encode
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg

WORK_FOLDERS = ".gpuenv"
_ID = r"\d{4}-\w+"
_STATES: tuple[State, ...] = get_args(State)
_LOCK_PAUSES = (0, 0.05, 0.2)  # a check holds the lock for an instant, to see whether a repair is running


def work_folder(journal: Journal) -> Path:
    """Return the repair's folder, which is inside the environment because a rename can't cross disks.

    It stays while the repair does, which tells this environment from a new one at the same path.
    """
    return Path(journal.prefix, WORK_FOLDERS, journal.id)


def journal_folders(host: Host) -> list[Path]:
    return children(host.state_folder / "journals")


def latest_journals(host: Host) -> list[Journal]:
    """Return the last journal of each environment that this account has repaired."""
    found = []
    for folder in journal_folders(host):
        for path in reversed(_copies(folder).values()):
            with contextlib.suppress(Failure):
                found.append(_read(path))
                break
    return sorted(found, key=lambda journal: journal.prefix)


class Journals:
    def __init__(self, host: Host, environment: Environment) -> None:
        self._environment = environment
        self._prefix = os.path.realpath(environment.prefix)
        self._work_root = Path(self._prefix, WORK_FOLDERS)
        self.folder = host.state_folder / "journals" / hashlib.sha256(os.fsencode(self._prefix)).hexdigest()[:16]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other repairs out: other accounts' by the folder's lock, and other computers' by the file's."""
        for pause in _LOCK_PAUSES:
            time.sleep(pause)
            with try_lock(self._prefix) as free, lock_within(self.folder) as also_free:
                if free and also_free:
                    yield
                    return
        raise Busy(self._prefix)

    def is_running(self) -> bool:
        return is_locked(self._prefix)

    def all(self) -> list[Journal]:
        """Return the journals, oldest first."""
        return [*filter(None, map(self.find, self._ids()))]

    def find(self, name: str) -> Journal | None:
        if state := self._state(name):
            saved = _read(self._work_root / name / f"{state}.json")
            # The environment may have been moved or copied, with this file in it.
            here = replace(saved, id=name, prefix=self._prefix, python=self._environment.python, state=state)
            return self._with_own_project(here) if here.project_files else here
        copy = self.folder / f"{name}.json"
        return _read(copy) if os.path.lexists(copy) else None

    def unfinished(self) -> list[Journal]:
        """Return the journals of running or interrupted repairs, newest first."""
        names = [name for name in reversed(self._work_ids()) if self._state(name) in (None, *UNFINISHED)]
        return [journal for journal in map(self.find, names) if journal and journal.unfinished]

    def half_applied(self) -> bool:
        """Return whether an unfinished repair has got past staging, and so has touched the environment's files."""
        return any(journal.state != "staging" for journal in self.unfinished())

    def as_saved(self, journal: Journal) -> Journal:
        """Return the journal in the state that it has reached on the disk."""
        return replace(journal, state=self._state(journal.id) or journal.state)

    def upcoming(self) -> Journal:
        """Return a journal for the next repair, without saving it."""
        now = datetime.now(timezone.utc)
        # Numbered, so that the order survives a clock that is set back.
        number = max((int(name[:4]) for name in self._ids()), default=0) + 1
        return Journal(
            id=f"{number:04}-{now:%Y%m%dT%H%M%S}",
            prefix=self._prefix,
            python=self._environment.python,
            created=now.isoformat(timespec="seconds"),
            state="staging",
            installed_before={package.name: package.version for package in self._environment.distributions},
        )

    def save(self, journal: Journal) -> Journal:
        work = work_folder(journal)
        self._copy(journal)
        work.mkdir(parents=True, exist_ok=True)
        give_to_owner([self._work_root, work], self._prefix)
        present = self._state(journal.id) or journal.state
        write_atomically(work / f"{present}.json", encode(journal))
        give_to_owner([work / f"{present}.json"], self._prefix)
        flush_names(Path(self._prefix), [f"{WORK_FOLDERS}/{journal.id}"])
        self._rename(work, present, journal.state)
        return journal

    def mark(self, journal: Journal, state: State) -> Journal:
        """Change the journal's state, by a rename if it is saved already."""
        journal = replace(journal, state=state)
        if (present := self._state(journal.id)) is None:
            return self.save(journal)
        self._rename(work_folder(journal), present, state)
        with contextlib.suppress(OSError):
            self._copy(journal)
        return journal

    def close(self, journal: Journal) -> None:
        """Remove the folder of a reversed repair, which must hold nothing else, and record it as undone."""
        work = work_folder(journal)
        for file in children(work):
            remove_file(file)
        remove_if_empty(work)
        remove_if_empty(self._work_root)
        with contextlib.suppress(OSError):
            flush_names(Path(self._prefix), [f"{WORK_FOLDERS}/{journal.id}"])
            self._copy(replace(journal, state="undone"))

    def sweep(self) -> None:
        """Remove the empty folders of a kill that came just before a journal's first write, or after its last."""
        for name in self._work_ids():
            if {child.name for child in children(self._work_root / name)} <= {DRAFT}:
                journal = self.find(name)
                if journal is None or journal.state == "undone":
                    (self._work_root / name / DRAFT).unlink(missing_ok=True)
                    remove_if_empty(self._work_root / name)
        remove_if_empty(self._work_root)

    def earlier_files(self, journal: Journal) -> Path:
        """Return the folder for the earlier versions of the project's files that an undo has left alone."""
        return self.folder / journal.id

    def _with_own_project(self, journal: Journal) -> Journal:
        """Settle where the project's files are. A journal that came with the folder is not believed about that."""
        owner, prefix, depth = self._environment.owner, Path(self._prefix), journal.depth_in_project
        with contextlib.suppress(Failure):
            ours = _read(self.folder / f"{journal.id}.json")
            if ours.created == journal.created and ours.project_folder:
                has_moved = owner and not depth and not disk.exists(ours.project_folder)
                folder = owner.folder if owner and has_moved else ours.project_folder
                return replace(journal, project_folder=folder, project_files=ours.project_files)
        above = prefix.parents[depth - 1] if depth and 0 < depth <= len(prefix.parents) else None
        # Only the user's own UV_PROJECT_ENVIRONMENT puts an environment deeper.
        if depth != 1 and not (owner and owner.tool == "uv" and Path(os.path.realpath(owner.folder)) == above):
            above = None
        files = tuple(replace(file, outside=None) for file in journal.project_files)
        return replace(
            journal, project_folder=str(above) if above and journal.project_folder else None, project_files=files
        )

    def _rename(self, work: Path, present: State, state: State) -> None:
        if present != state:
            rename(work / f"{present}.json", work / f"{state}.json")
            flush(work / f"{state}.json")
            flush(work)

    def _copy(self, journal: Journal) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / f"{journal.id}.json", encode(journal))

    def _state(self, name: str) -> State | None:
        return next((state for state in _STATES if os.path.lexists(self._work_root / name / f"{state}.json")), None)

    def _work_ids(self) -> list[str]:
        return [path.name for path in children(self._work_root, _ID) if os.path.isdir(path)]

    def _ids(self) -> list[str]:
        return sorted({*self._work_ids(), *_copies(self.folder)})


def _copies(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in children(folder, rf"{_ID}\.json")}


def _read(path: Path) -> Journal:
    try:
        journal = decode(path.read_bytes(), Journal)
        datetime.fromisoformat(journal.created)
        for name in journal.paths:
            if (".." in name and ".." in PurePath(name).parts) or os.path.isabs(name) or os.path.splitdrive(name)[0]:
                raise UnreadableRecord(f"{name} is outside the environment")
        for file in journal.project_files:
            if not is_project_file(file.path):
                raise UnreadableRecord(f"{file.path} is not a project's file")
    except (OSError, ValueError) as error:
        text = msg(
            "The repair journal {path} is damaged or from a newer release ({cause}): update this program, or "
            "move that file away.",
            path=path,
            cause=error,
        )
        raise Failure(text) from None
    return journal


class Busy(Failure):
    def __init__(self, prefix: str) -> None:
        super().__init__(msg("Another repair of {path} is running: wait for it to finish.", path=prefix))


@contextlib.contextmanager
def lock_within(folder: Path) -> Iterator[bool]:
    """Lock a file in the folder, and yield False if another process holds it."""
    import filelock  # slow to import, and a check only reads journals

    with contextlib.ExitStack() as held:
        free = True
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(folder / "lock").acquire(blocking=False))
        except filelock.Timeout:
            free = False
        except (OSError, NotImplementedError):
            pass  # a full disk must not stand in the way of an undo
        yield free
