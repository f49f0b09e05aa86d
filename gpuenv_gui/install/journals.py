"""Keeps each environment's journals.

A journal lies in its repair's folder inside the environment, where every account finds it. That file is named for
the repair's state, so that a change of state is a rename and works on a full disk. A copy in the state folder
outlives it, as history.
"""

import contextlib
import hashlib
import os
import re
from datetime import datetime, timezone
from pathlib import Path, PurePath
from typing import get_args

from msgspec.structs import replace

from gpuenv_gui.host.durable import DRAFT, flush, flush_names, write_whole
from gpuenv_gui.host.files import give_to_owner, remove_file, remove_if_empty, remove_tree, rename
from gpuenv_gui.host.folder_lock import is_locked
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.install.locks import environment_lock
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.journal import UNFINISHED, Journal, State
from gpuenv_gui.model.record import UnreadableRecord, decode, encode
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg

WORK_FOLDERS = ".gpuenv"
_ID = re.compile(r"\d{4}-\w+")
_STATES: tuple[State, ...] = get_args(State)


def work_folder(journal: Journal) -> Path:
    """Inside the environment, because a rename can't cross disks.

    It stays while the repair does, which tells this environment from a new one at the same path.
    """
    return Path(journal.prefix, WORK_FOLDERS, journal.id)


def journal_folders(host: Host) -> list[Path]:
    return children(host.state_folder / "journals")


def latest_journals(host: Host) -> list[Journal]:
    """One for each environment that this account has repaired."""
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
        self._works = Path(self._prefix, WORK_FOLDERS)
        self.folder = host.state_folder / "journals" / hashlib.sha256(os.fsencode(self._prefix)).hexdigest()[:16]

    def locked(self) -> contextlib.AbstractContextManager[None]:
        return environment_lock(self._prefix, self.folder)

    def is_running(self) -> bool:
        return is_locked(self._prefix)

    def all(self) -> list[Journal]:
        """Oldest first."""
        return [*filter(None, map(self.find, self._ids()))]

    def find(self, name: str) -> Journal | None:
        if state := self._state(name):
            saved = _read(self._works / name / f"{state}.json")
            # The environment may have been moved or copied, with this file in it.
            return replace(saved, id=name, prefix=self._prefix, python=self._environment.python, state=state)
        copy = self.folder / f"{name}.json"
        return _read(copy) if os.path.lexists(copy) else None

    def unfinished(self) -> list[Journal]:
        """Newest first."""
        names = [name for name in reversed(self._work_ids()) if self._state(name) in (None, *UNFINISHED)]
        return [each for each in map(self.find, names) if each and each.unfinished]

    def half_applied(self) -> bool:
        """While a repair is still staging, the environment's own files are untouched."""
        return any(journal.state != "staging" for journal in self.unfinished())

    def begin(self) -> Journal:
        return self.save(self.upcoming())

    def as_saved(self, journal: Journal) -> Journal:
        """In the state that it has reached on the disk."""
        return replace(journal, state=self._state(journal.id) or journal.state)

    def upcoming(self) -> Journal:
        now = datetime.now(timezone.utc)
        # Numbered, so that the order survives a clock that is set back.
        number = max((int(name[:4]) for name in self._ids()), default=0) + 1
        return Journal(
            id=f"{number:04}-{now:%Y%m%dT%H%M%S}",
            prefix=self._prefix,
            python=self._environment.python,
            created=now.isoformat(timespec="seconds"),
            state="staging",
            installed_before={
                distribution.name: distribution.version for distribution in self._environment.distributions
            },
        )

    def save(self, journal: Journal) -> Journal:
        data, work = encode(journal), work_folder(journal)
        self._copy(journal, data)
        work.mkdir(parents=True, exist_ok=True)
        give_to_owner([self._works, work], self._prefix)
        present = self._state(journal.id) or journal.state
        write_whole(work / f"{present}.json", data)
        give_to_owner([work / f"{present}.json"], self._prefix)
        flush_names(Path(self._prefix), [f"{WORK_FOLDERS}/{journal.id}"])
        self._rename(work, present, journal.state)
        return journal

    def mark(self, journal: Journal, state: State) -> Journal:
        """Changes the state alone."""
        journal = replace(journal, state=state)
        if (present := self._state(journal.id)) is None:
            return self.save(journal)
        self._rename(work_folder(journal), present, state)
        with contextlib.suppress(OSError):
            self._copy(journal, encode(journal))
        return journal

    def close(self, journal: Journal) -> None:
        """For a repair that is reversed, and whose folder holds nothing else."""
        work = work_folder(journal)
        for file in children(work):
            remove_file(file)
        remove_if_empty(work)
        remove_if_empty(self._works)
        with contextlib.suppress(OSError):
            flush_names(Path(self._prefix), [f"{WORK_FOLDERS}/{journal.id}"])
            undone = replace(journal, state="undone")
            self._copy(undone, encode(undone))

    def sweep(self) -> None:
        """Removes the empty folders of a kill that came just before a journal's first write, or after its last."""
        for name in self._work_ids():
            if {child.name for child in children(self._works / name)} <= {DRAFT}:
                journal = self.find(name)
                if journal is None or journal.state == "undone":
                    (self._works / name / DRAFT).unlink(missing_ok=True)
                    remove_if_empty(self._works / name)
        remove_if_empty(self._works)

    def forget(self) -> None:
        """Gives up the history of this path, and every backup."""
        for path in _copies(self.folder).values():
            remove_file(path)
        if os.path.isdir(self._works):
            remove_tree(self._works)

    def _rename(self, work: Path, present: State, state: State) -> None:
        if present != state:
            rename(work / f"{present}.json", work / f"{state}.json")
            flush(work / f"{state}.json")
            flush(work)

    def _copy(self, journal: Journal, data: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(self.folder / f"{journal.id}.json", data)

    def _state(self, name: str) -> State | None:
        return next((each for each in _STATES if os.path.lexists(self._works / name / f"{each}.json")), None)

    def _work_ids(self) -> list[str]:
        return [path.name for path in children(self._works) if _ID.fullmatch(path.name) and os.path.isdir(path)]

    def _ids(self) -> list[str]:
        return sorted({*self._work_ids(), *_copies(self.folder)})


def _copies(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in children(folder) if path.suffix == ".json" and _ID.fullmatch(path.stem)}


def _read(path: Path) -> Journal:
    try:
        journal = decode(path.read_bytes(), Journal)
        datetime.fromisoformat(journal.created)
        for name in journal.paths:
            if (".." in name and ".." in PurePath(name).parts) or os.path.isabs(name) or os.path.splitdrive(name)[0]:
                raise UnreadableRecord(f"{name} is outside the environment")
    except (OSError, ValueError) as error:
        text = msg(
            "The repair journal {path} is damaged or from a newer release ({cause}): update this program, or "
            "move that file away.",
            path=path,
            cause=error,
        )
        raise Failure(text) from None
    return journal
