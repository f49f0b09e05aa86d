"""Reads NVIDIA's .tar.xz and .zip archives, which are not trusted, and merges them into one toolkit's folder."""

import contextlib
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Literal, NamedTuple

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.files import CHUNK
from gpuenv_gui.model.encoding import decode_text
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import msg

MOST_ENTRIES = 50_000
# NVIDIA's libraries unpack to a few times their size, and its small archives of headers to many times.
_GROWTH, _ALLOWANCE = 20, 100_000_000
_LARGEST_LICENCE = 1_000_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, ValueError, RuntimeError)
_LONGEST_NAME = 1000
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"|?*\\\ud800-\udfff]|[. ]$')
# Windows opens these as devices in every folder, whatever their extension.
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)

Parts = tuple[str, ...]


class Entry(NamedTuple):
    name: str  # as the archive has it
    parts: Parts  # below the archive's top folder
    kind: Literal["file", "folder", "link", "hard link"]
    executable: bool = False
    target: str = ""
    read: Callable[[int], bytes] | None = None


class _Refusal(Exception):
    pass


@contextlib.contextmanager
def _refusing(archive: str) -> Iterator[None]:
    """Turn a refusal or a sign of damage into a Failure that names the archive."""
    try:
        yield
    except _Refusal as refused:
        problem = refused.args[0]
    except _DAMAGE as error:
        problem = msg("it is damaged ({cause})", cause=str(error)[:200])
    else:
        return
    text = msg("The archive {file} was refused, so nothing was changed: {problem}.", file=archive, problem=problem)
    raise Failure(text) from None


def _below_top(name: str) -> Parts | None:
    """Return the path within the one folder, named like the archive, that holds all of its contents."""
    parts = safe_parts(name)
    return None if parts is None else parts[1:]


@contextlib.contextmanager
def _open_archive(path: Path) -> Iterator[tuple[Iterator[Entry], Callable[[], int]]]:
    """Yield the entries, and a function that tells how many of the archive's own bytes have been read."""
    limit = path.stat().st_size * _GROWTH + _ALLOWANCE
    with _refusing(path.name), open(path, "rb") as file:
        yield _zip_entries(file, limit) if path.name.endswith(".zip") else _tar_entries(file, limit), file.tell


def licence_in(path: Path) -> str | None:
    with _open_archive(path) as (entries, _):
        for entry in entries:
            if entry.read and _is_licence(entry.parts):
                return decode_text(entry.read(_LARGEST_LICENCE), "replace")
    return None


def _is_licence(parts: Parts) -> bool:
    return len(parts) == 1 and parts[0].upper().startswith("LICENSE")


class _Budget:
    def __init__(self, limit: int) -> None:
        self._bytes, self._entries = limit, MOST_ENTRIES

    def admit(self, name: str, size: int) -> Parts:
        """Count an entry against the limits, and return its path. Neither reader yields more than its stated size."""
        self._bytes, self._entries = self._bytes - size, self._entries - 1
        if self._bytes < 0 or size < 0:
            raise _too_large()
        if self._entries < 0:
            raise _Refusal(msg("it holds more than {count} files", count=MOST_ENTRIES))
        if (parts := _below_top(name)) is None:
            raise _Refusal(msg("the name “{name}” could lead outside the toolkit's folder", name=name[:200]))
        return parts


class _BoundedLzma(lzma.LZMAFile):
    """tarfile reads a header into memory at whatever size the header claims, and keeps it."""

    limit = 0

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= CHUNK or self.tell() > self.limit:
            raise _too_large()
        return super().read(size)


def _too_large() -> _Refusal:
    return _Refusal(msg("it unpacks to far more than a toolkit's files do"))


def _special(name: str) -> _Refusal:
    return _Refusal(msg("“{name}” is not an ordinary file, folder or link", name=name[:200]))


def _tar_entries(file: IO[bytes], limit: int) -> Iterator[Entry]:
    budget, stream = _Budget(limit), _BoundedLzma(file)
    stream.limit = limit
    with stream, tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
        for member in archive:
            name, parts = member.name, budget.admit(member.name, member.size)
            if member.isdir():
                yield Entry(name, parts, "folder")
            elif member.issym() or member.islnk():
                yield Entry(name, parts, "link" if member.issym() else "hard link", target=member.linkname)
            elif member.isreg() and (content := archive.extractfile(member)):
                yield Entry(name, parts, "file", bool(member.mode & 0o100), read=content.read)
            else:
                raise _special(name)


def _zip_entries(file: IO[bytes], limit: int) -> Iterator[Entry]:
    budget = _Budget(limit)
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            name, mode = info.orig_filename.replace("\\", "/"), info.external_attr >> 16
            parts = budget.admit(name, info.file_size)
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile can't bound the others
                raise _Refusal(msg("“{name}” is packed in a way that NVIDIA does not use", name=name[:200]))
            if name.endswith("/"):
                yield Entry(name, parts, "folder")
            elif stat.S_IFMT(mode) in (0, stat.S_IFREG):
                with archive.open(info) as content:
                    yield Entry(name, parts, "file", bool(mode & 0o100), read=content.read)
            else:
                raise _special(name)


def safe_parts(name: str) -> Parts | None:
    """Return the parts of a relative path that stays below its folder on every system, and otherwise None."""
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    unsafe = any(_FORBIDDEN.search(part) or _DEVICE.fullmatch(part) for part in parts)  # ".." ends in a dot
    return None if unsafe or name.startswith("/") or len(name) > _LONGEST_NAME else parts


def _link_stays_inside(link: Parts, target: str) -> bool:
    """A link may climb only at its start, through real folders. After another link, ".." could lead anywhere."""
    rest, climbs = target.removeprefix("./"), 0
    while rest.startswith("../"):
        rest, climbs = rest[3:], climbs + 1
    return climbs < len(link) and bool(safe_parts(rest))


class Tree:
    """This merges archives into the empty folder `root`. Links come last, so that no file is written through one."""

    def __init__(self, root: Path, platform: str, cancel: Cancel) -> None:
        self._root = root
        self._cancel = cancel
        # Where nvcc looks for the libraries to link with, on Windows.
        self._windows_libraries = {"windows-x86_64": "x64", "windows-arm64": "arm64"}.get(platform)
        self._links: dict[Parts, tuple[str, Entry]] = {}

    def add(self, archive: Path, component: str, on_position: Callable[[int], None]) -> None:
        written: set[Parts] = set()
        with _open_archive(archive) as (entries, position):
            for entry in entries:
                self._cancel.check()
                parts = self._destination(entry.parts, component)
                if not parts or entry.kind == "folder":
                    continue
                try:
                    path = self._clear_place(parts)
                except (FileExistsError, NotADirectoryError, IsADirectoryError):
                    raise _clash(entry) from None
                if entry.kind == "link":
                    if self._windows_libraries or not _link_stays_inside(parts, entry.target):
                        raise _escaping_link(entry)
                    self._links[parts] = archive.name, entry
                    written.discard(parts)
                elif entry.kind == "hard link":
                    original = self._destination(_below_top(entry.target) or (), component)
                    if original not in written - {parts}:
                        raise _escaping_link(entry)
                    os.link(self._root.joinpath(*original), path)
                    written.add(parts)
                else:
                    self._write(path, entry, lambda: on_position(position()))
                    written.add(parts)

    def finish(self) -> None:
        """Make the links. Every link's folder exists by now, so none is made inside another link."""
        for parts, (archive, entry) in self._links.items():
            with _refusing(archive):
                try:
                    self._root.joinpath(*parts).symlink_to(entry.target)
                except FileExistsError:
                    raise _clash(entry) from None
        if not self._windows_libraries and not os.path.lexists(self._root / "lib64"):
            (self._root / "lib64").symlink_to("lib")  # the archives have lib, and nvcc looks in lib64

    def _destination(self, parts: Parts, component: str) -> Parts:
        if _is_licence(parts):
            return ("licenses", component, *parts)
        if len(parts) > 1 and parts[0] == "lib64":
            return ("lib", *parts[1:])
        if self._windows_libraries and len(parts) == 2 and parts[0] == "lib" and parts[1].endswith(".lib"):
            return ("lib", self._windows_libraries, parts[1])
        return parts

    def _clear_place(self, parts: Parts) -> Path:
        """Return the path with nothing at it: of two entries with one name, the later stays."""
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


def _escaping_link(entry: Entry) -> _Refusal:
    names = {"name": entry.name[:200], "target": entry.target[:200]}
    return _Refusal(msg("the link from “{name}” to “{target}” could lead outside the toolkit's folder", **names))


def _clash(entry: Entry) -> _Refusal:
    return _Refusal(msg("“{name}” needs a folder and a file of the same name", name=entry.name[:200]))
