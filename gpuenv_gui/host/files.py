"""Small file operations that the repair's stages share."""

import contextlib
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from gpuenv_gui.host.cancel import Cancel

CHUNK = 1 << 20
_RETRY_DELAYS = (0.05, 0.15, 0.3, 0.5, 1, 2)


def entry_sha256(path: Path, cancel: Cancel) -> str:
    """Return the hash of a file's bytes, or of the path that a link holds."""
    if path.is_symlink():
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    return sha256_of(path, cancel)


def sha256_of(path: Path, cancel: Cancel) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK):
            cancel.check()
            digest.update(chunk)
    return digest.hexdigest()


def is_file_or_link(path: Path) -> bool:
    return os.path.islink(path) or os.path.isfile(path)


def files_under(folder: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def bytes_under(folder: Path) -> int:
    total = 0
    for path in files_under(folder):
        with contextlib.suppress(OSError):
            total += path.lstat().st_size
    return total


def nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.lexists(folder))


def rename(source: Path, target: Path) -> None:
    _with_retries(lambda: os.replace(source, target))


def remove_file(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        _remove(os.unlink, str(path))


def remove_if_empty(folder: Path) -> None:
    if os.path.isdir(folder) and not os.path.islink(folder) and not os.listdir(folder):
        _remove(os.rmdir, str(folder))


def remove_tree(folder: Path) -> None:
    def retry(failed: Callable[..., object], path: str, _: object) -> None:
        _remove(os.unlink if failed is os.unlink else os.rmdir, path)

    if sys.platform == "win32":
        shutil.rmtree(_without_length_limit(os.path.abspath(folder)), onerror=retry)
    else:
        shutil.rmtree(folder)


def _without_length_limit(path: str) -> str:
    """Return the path in Windows' extended form, since uv writes longer paths than the plain form allows."""
    if path.startswith("\\\\?\\"):
        return path
    return rf"\\?\UNC{path[1:]}" if path.startswith("\\\\") else rf"\\?\{path}"


def _remove(remove: Callable[[str], None], path: str) -> None:
    def attempt() -> None:
        try:
            remove(path)
        except PermissionError:
            if sys.platform != "win32":
                raise
            os.chmod(path, stat.S_IWRITE)  # Windows deletes nothing that is marked read-only
            remove(path)

    _with_retries(attempt)


def _with_retries(operation: Callable[[], None]) -> None:
    """Retry a refused operation, since Windows' virus scanners and indexers hold a new file for a moment."""
    for delay in _RETRY_DELAYS if sys.platform == "win32" else ():
        try:
            return operation()
        except PermissionError:
            time.sleep(delay)
    return operation()


def give_to_owner(paths: Sequence[Path], environment_folder: str) -> None:
    """Under `sudo`, give the files to the environment's owner, who could otherwise never remove them."""
    if sys.platform != "win32" and os.geteuid() == 0 and (owner := os.stat(environment_folder)).st_uid != 0:
        for path in paths:
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
