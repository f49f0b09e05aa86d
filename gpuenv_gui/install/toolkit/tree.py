"""Merges the archives into one folder, laid out as an installed toolkit is.

Links are made last, so that no file is ever written through one.
"""

import os
from collections.abc import Callable
from pathlib import Path

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.files import CHUNK
from gpuenv_gui.install.toolkit.archives import Entry, below_top, is_licence, opened, refusal
from gpuenv_gui.install.toolkit.names import Parts, link_stays_inside
from gpuenv_gui.model.text import msg


class Tree:
    """`root` is a new, empty folder."""

    def __init__(self, root: Path, platform: str, cancel: Cancel) -> None:
        self._root = root
        self._cancel = cancel
        # Where nvcc looks for the libraries to link with, on Windows.
        self._windows_libraries = {"windows-x86_64": "x64", "windows-arm64": "arm64"}.get(platform)
        self._links: dict[Parts, tuple[str, Entry]] = {}

    def add(self, archive: Path, component: str, on_position: Callable[[int], None]) -> None:
        written: set[Parts] = set()
        with opened(archive) as (entries, position):
            for entry in entries:
                self._cancel.check()
                parts = self._placed(entry.parts, component)
                if not parts or entry.kind == "folder":
                    continue
                try:
                    path = self._vacated(parts)
                except (FileExistsError, NotADirectoryError, IsADirectoryError):
                    raise _clash(archive.name, entry) from None
                if entry.kind == "link":
                    if self._windows_libraries or not link_stays_inside(parts, entry.target):
                        raise _stray(archive.name, entry)
                    self._links[parts] = archive.name, entry
                    written.discard(parts)
                elif entry.kind == "hard link":
                    original = self._placed(below_top(entry.target) or (), component)
                    if original not in written - {parts}:
                        raise _stray(archive.name, entry)
                    os.link(self._root.joinpath(*original), path)
                    written.add(parts)
                else:
                    self._write(path, entry, lambda: on_position(position()))
                    written.add(parts)

    def finish(self) -> None:
        """Every link's folder exists by now, so none is made inside another link."""
        for parts, (archive, entry) in self._links.items():
            try:
                self._root.joinpath(*parts).symlink_to(entry.target)
            except FileExistsError:
                raise _clash(archive, entry) from None
        if not self._windows_libraries and not os.path.lexists(self._root / "lib64"):
            (self._root / "lib64").symlink_to("lib")  # the archives have lib, and nvcc looks in lib64

    def _placed(self, parts: Parts, component: str) -> Parts:
        if is_licence(parts):
            return ("licenses", component, *parts)
        if len(parts) > 1 and parts[0] == "lib64":
            return ("lib", *parts[1:])
        if self._windows_libraries and len(parts) == 2 and parts[0] == "lib" and parts[1].endswith(".lib"):
            return ("lib", self._windows_libraries, parts[1])
        return parts

    def _vacated(self, parts: Parts) -> Path:
        """Of two entries with one name, the later stays."""
        path = self._root.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise IsADirectoryError
        path.unlink(missing_ok=True)
        self._links.pop(parts, None)
        return path

    def _write(self, path: Path, entry: Entry, on_chunk: Callable[[], None]) -> None:
        mode = 0o755 if entry.executable else 0o644
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            while entry.read and (chunk := entry.read(CHUNK)):
                self._cancel.check()
                file.write(chunk)
                on_chunk()
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave a toolkit with empty files in its place


def _stray(archive: str, entry: Entry) -> Exception:
    names = {"name": entry.name[:200], "target": entry.target[:200]}
    return refusal(
        archive, msg("the link from “{name}” to “{target}” could lead outside the toolkit's folder", **names)
    )


def _clash(archive: str, entry: Entry) -> Exception:
    return refusal(archive, msg("“{name}” needs a folder and a file of the same name", name=entry.name[:200]))
