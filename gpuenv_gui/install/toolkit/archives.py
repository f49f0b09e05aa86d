"""Reads the entries of a .tar.xz or .zip archive, and writes nothing."""

import contextlib
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Literal, NamedTuple

from gpuenv_gui.host.files import CHUNK
from gpuenv_gui.install.toolkit.names import Parts, safe_parts
from gpuenv_gui.model.encoding import decode_text
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import Text, msg

MOST_ENTRIES = 50_000
# NVIDIA's libraries unpack to a few times their size, and its small archives of headers to many times.
_GROWTH, _ALLOWANCE = 20, 100_000_000
_LARGEST_LICENCE = 1_000_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, ValueError, RuntimeError)


class Entry(NamedTuple):
    name: str  # as the archive has it
    parts: Parts  # below the archive's top folder
    kind: Literal["file", "folder", "link", "hard link"]
    executable: bool = False
    target: str = ""
    read: Callable[[int], bytes] | None = None


class _Refusal(Exception):
    pass


def refusal(archive: str, problem: Text) -> Failure:
    return Failure(
        msg("The archive {file} was refused, so nothing was changed: {problem}.", file=archive, problem=problem)
    )


def below_top(name: str) -> Parts | None:
    """Everything in one of NVIDIA's archives lies in one folder, named like the archive."""
    parts = safe_parts(name)
    return None if parts is None else parts[1:]


@contextlib.contextmanager
def opened(path: Path) -> Iterator[tuple[Iterator[Entry], Callable[[], int]]]:
    """The entries, and how many of the archive's own bytes have been read."""
    limit = path.stat().st_size * _GROWTH + _ALLOWANCE
    try:
        with open(path, "rb") as file:
            entries = _zip_entries(file, limit) if path.name.endswith(".zip") else _tar_entries(file, limit)
            yield entries, file.tell
    except _Refusal as refused:
        raise refusal(path.name, refused.args[0]) from None
    except _DAMAGE as error:
        raise refusal(path.name, msg("it is damaged ({cause})", cause=str(error)[:200])) from None


def licence_in(path: Path) -> str | None:
    with opened(path) as (entries, _):
        for entry in entries:
            if entry.read and is_licence(entry.parts):
                return decode_text(entry.read(_LARGEST_LICENCE), "replace")
    return None


def is_licence(parts: Parts) -> bool:
    return len(parts) == 1 and parts[0].upper().startswith("LICENSE")


class _Tally:
    def __init__(self, limit: int) -> None:
        self._bytes, self._entries = limit, MOST_ENTRIES

    def admit(self, name: str, size: int) -> Parts:
        """Neither reader yields more of a file than its stated size."""
        self._bytes, self._entries = self._bytes - size, self._entries - 1
        if self._bytes < 0 or size < 0:
            raise _too_large()
        if self._entries < 0:
            raise _Refusal(msg("it holds more than {count} files", count=MOST_ENTRIES))
        if (parts := below_top(name)) is None:
            raise _Refusal(msg("the name “{name}” could lead outside the toolkit's folder", name=name[:200]))
        return parts


class _Bounded(lzma.LZMAFile):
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
    tally, stream = _Tally(limit), _Bounded(file)
    stream.limit = limit
    with stream, tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
        for member in archive:
            name, parts = member.name, tally.admit(member.name, member.size)
            if member.isdir():
                yield Entry(name, parts, "folder")
            elif member.issym() or member.islnk():
                yield Entry(name, parts, "link" if member.issym() else "hard link", target=member.linkname)
            elif member.isreg() and (content := archive.extractfile(member)):
                yield Entry(name, parts, "file", bool(member.mode & 0o100), read=content.read)
            else:
                raise _special(name)


def _zip_entries(file: IO[bytes], limit: int) -> Iterator[Entry]:
    tally = _Tally(limit)
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            name, mode = info.orig_filename.replace("\\", "/"), info.external_attr >> 16
            parts = tally.admit(name, info.file_size)
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile can't bound the others
                raise _Refusal(msg("“{name}” is packed in a way that NVIDIA does not use", name=name[:200]))
            if name.endswith("/"):
                yield Entry(name, parts, "folder")
            elif stat.S_IFMT(mode) in (0, stat.S_IFREG):
                with archive.open(info) as content:
                    yield Entry(name, parts, "file", bool(mode & 0o100), read=content.read)
            else:
                raise _special(name)
