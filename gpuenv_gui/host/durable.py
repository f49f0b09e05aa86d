"""Getting data out of memory and onto the disk, so that a power cut can't reorder a repair's steps."""

import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from gpuenv_gui.host.files import rename

T = TypeVar("T")
R = TypeVar("R")

DRAFT = "draft"
_THREADS = 16  # a file system serves flushes that wait together with one write to its own journal
_CANNOT_FLUSH = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def flush(path: Path) -> None:
    """Force a file's bytes, or a folder's list of names, onto the disk."""
    if os.path.islink(path) or (sys.platform == "win32" and os.path.isdir(path)):
        return  # a link is flushed with its folder, and NTFS keeps changes to folders in order by itself
    try:
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    except (FileNotFoundError, PermissionError):
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_FLUSH:
            raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        os.close(descriptor)


def flush_names(top: Path, names: Iterable[str]) -> None:
    """Flush every folder on the way from `top` to each of these paths."""
    parents = {os.path.dirname(name) for name in names}
    in_parallel(flush, {top / folder for parent in map(Path, parents) for folder in (parent, *parent.parents)})


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file atomically: whenever the power fails, it is either the old one or the new one."""
    draft = path.with_name(DRAFT)
    try:
        draft.unlink(missing_ok=True)  # a copy of the environment may share one that a kill left
        with open(draft, "wb") as file:
            file.write(data)
        flush(draft)
        rename(draft, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error
    flush(path.parent)
