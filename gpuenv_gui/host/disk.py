"""The file calls of a scan. They act as those of `os` do, but stay out of mounts that have stopped answering.

A path that leads into such a mount is treated as one that can't be read, and the mount is noted for the diagnosis.
"""

import contextlib
import ctypes
import errno
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cached_property
from typing import Any, BinaryIO, TypeVar

from gpuenv_gui.host import mounts
from gpuenv_gui.host.overlay import Overlay

T = TypeVar("T")
StrPath = str | os.PathLike[str]
P = TypeVar("P", bound=StrPath)

_calls: dict[int, tuple[StrPath, float]] = {}  # by thread: the path that it is waiting for, and since when
_avoided: dict[str, float] = {}  # when a call was last kept out of each folder
_overlay: ContextVar[Overlay | None] = ContextVar("overlay", default=None)


class Unreachable(OSError):
    """The path leads into `folder`, which does not answer."""

    def __init__(self, folder: str) -> None:
        super().__init__(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT), folder)
        self.folder = folder


class _PathResolver:
    """Follows paths as the kernel would, and asks each remote mount on the way before it steps inside."""

    def __init__(self) -> None:
        self.stalled: set[str] = set()
        self.real_paths: dict[str, str] = {}
        self._probes: dict[str, mounts.Probe] = {}
        self._starting = threading.Lock()

    @cached_property
    def remote(self) -> dict[str, bool]:
        return mounts.remote_mounts()

    @cached_property
    def names_by_parent(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for parent, name in map(os.path.split, self.remote):
            found.setdefault(parent, set()).add(name)
        return found

    def dead_folder(self, path: StrPath, *, wait: bool = True) -> str | None:
        if not (self.remote or self.stalled or sys.platform == "win32"):
            return None
        try:
            text = os.fspath(path)
            self._real(text if sys.platform != "win32" and text[:1] == "/" else os.path.abspath(text), wait)
        except Unreachable as error:
            return error.folder
        except (OSError, ValueError, RecursionError):  # such as a loop of links, which the call itself will report
            pass
        return None

    def _real(self, path: str, wait: bool) -> str:
        if (real := self.real_paths.get(path)) is None:
            real = self.real_paths[path] = self._follow(path, wait)
        return real

    def _follow(self, path: str, wait: bool) -> str:
        parent, name = os.path.split(path)
        if parent == path:
            if mounts.is_network_drive(path):
                self._require_alive(path, wait)
            return path
        folder = self._real(parent, wait)
        if name in ("", ".", ".."):
            return os.path.dirname(folder) if name == ".." else folder
        real = os.path.join(folder, name)
        if self.stalled and self.stalled & {os.path.normcase(path), os.path.normcase(real)}:
            raise Unreachable(real)
        if real in self.remote or self.remote.get(folder):
            self._require_alive(real, wait)
        if sys.platform == "win32":  # where links are rare, and reading one is slow
            return real
        try:
            target = timed(os.readlink, real)
        except OSError:
            return real
        return self._real(os.path.join(folder, target), wait)

    def _require_alive(self, mount: str, wait: bool) -> None:
        key = os.path.normcase(mount)
        with self._starting:
            if key not in self._probes:
                self._probes[key] = mounts.Probe(mount)
        probe = self._probes[key]
        if (probe.pending and not wait) or not probe.is_alive():
            raise Unreachable(mount)


_resolver = _PathResolver()


def forget_mounts() -> None:
    """Have each mount asked again, since it may have died or come back."""
    global _resolver
    _resolver = _PathResolver()


def dead_folder(path: StrPath) -> str | None:
    """Return the folder that does not answer, if the path leads into one."""
    if folder := _resolver.dead_folder(path):
        _avoided[folder] = time.monotonic()
    return folder


def ask_ahead(path: StrPath) -> None:
    """Start asking the mount that the path leads into, so that the waits for several overlap."""
    _resolver.dead_folder(path, wait=False)


def reachable(paths: Iterable[P]) -> list[P]:
    """Return those of the paths that lead into no dead mount."""
    paths = list(paths)
    for path in paths:
        ask_ahead(path)
    return [path for path in paths if not dead_folder(path)]


def is_remote_mount(real_path: str) -> bool:
    return real_path in _resolver.remote


def remote_mounts_in(real_folder: str) -> set[str]:
    """Return the names of the folder's entries that are remote mount points."""
    return _resolver.names_by_parent.get(real_folder, set())


def avoided_since(moment: float) -> list[str]:
    """Return the dead folders that a call has been kept out of since that reading of `time.monotonic`."""
    by_key = {os.path.normcase(folder): folder for folder, last in _avoided.copy().items() if last >= moment}
    return sorted(by_key.values())


def slow_calls(seconds: float) -> dict[int, tuple[StrPath, float]]:
    """Return the calls that have been waiting for that long: by thread, the path and the time of its start."""
    return {thread: call for thread, call in _calls.copy().items() if time.monotonic() - call[1] >= seconds}


def give_up_on(folder: str) -> None:
    """Treat the folder as dead from now on, and stop listing the calls that are waiting now."""
    _resolver.stalled.add(os.path.normcase(folder))
    _resolver.real_paths.clear()
    _calls.clear()


@contextlib.contextmanager
def overlaid(overlay: Overlay) -> Iterator[None]:
    """Have this thread's file calls see the disk through the overlay."""
    token = _overlay.set(overlay)
    try:
        yield
    finally:
        _overlay.reset(token)


def guarded(call: Callable[[P], T], path: P) -> T:
    """Make a file call for the path, or raise `Unreachable` if it leads into a dead mount."""
    if folder := dead_folder(path):
        raise Unreachable(folder)
    return timed(call, path)


def timed(call: Callable[..., T], path: StrPath, *arguments: Any) -> T:
    """Make a file call for the path, and list it among `slow_calls` for as long as it takes."""
    thread = threading.get_ident()
    _calls[thread] = path, time.monotonic()
    try:
        overlay = _overlay.get()
        return call(path, *arguments) if overlay is None else overlay.call(call, path, *arguments)
    finally:
        _calls.pop(thread, None)


def exists(path: StrPath) -> bool:
    return not dead_folder(path) and timed(os.path.exists, path)


def lexists(path: StrPath) -> bool:
    return not dead_folder(path) and timed(os.path.lexists, path)


def isfile(path: StrPath) -> bool:
    return not dead_folder(path) and timed(os.path.isfile, path)


def isdir(path: StrPath) -> bool:
    return not dead_folder(path) and timed(os.path.isdir, path)


def islink(path: StrPath) -> bool:
    return not dead_folder(path) and timed(os.path.islink, path)


def access(path: StrPath, mode: int) -> bool:
    return not dead_folder(path) and timed(os.access, path, mode)


def realpath(path: StrPath) -> str:
    return os.path.abspath(path) if dead_folder(path) else timed(os.path.realpath, os.fspath(path))


def readlink(path: StrPath) -> str:
    return guarded(os.readlink, os.fspath(path))


def stat(path: StrPath) -> os.stat_result:
    return guarded(os.stat, path)


def windows_attributes(path: StrPath) -> int:
    """Return the file's FILE_ATTRIBUTE flags, or 0. Unlike `stat`, this does not open it."""
    if sys.platform == "win32" and not dead_folder(path):
        return max(int(timed(ctypes.windll.kernel32.GetFileAttributesW, os.fspath(path))), 0)
    return 0


def getsize(path: StrPath) -> int:
    return stat(path).st_size


def getmtime(path: StrPath) -> float:
    return stat(path).st_mtime


def listdir(path: StrPath) -> list[str]:
    return guarded(os.listdir, os.fspath(path))


def open_binary(path: StrPath, buffering: int = -1) -> BinaryIO:
    return guarded(lambda file: open(file, "rb", buffering), path)
