"""One repair of an environment at a time."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from gpuenv_gui.host.folder_lock import try_lock
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import msg

_PAUSES = (0, 0.05, 0.2)  # a check holds the lock for an instant, to see whether a repair is running


class Busy(Failure):
    def __init__(self, prefix: str) -> None:
        super().__init__(msg("Another repair of {path} is running: wait for it to finish.", path=prefix))


@contextlib.contextmanager
def environment_lock(prefix: str, journal_folder: Path) -> Iterator[None]:
    """The lock on the folder holds against other accounts, and that on the file against other computers."""
    for pause in _PAUSES:
        time.sleep(pause)
        with try_lock(prefix) as free, lock_within(journal_folder) as also_free:
            if free and also_free:
                yield
                return
    raise Busy(prefix)


@contextlib.contextmanager
def lock_within(folder: Path) -> Iterator[bool]:
    """Yields false if another holds it."""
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
