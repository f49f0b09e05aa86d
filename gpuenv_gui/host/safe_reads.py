"""Reads files and folders for a scan. What is missing or unreadable gives an empty answer, and not an error."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.model.encoding import decode_text


def read_text(path: str | Path, decode: Callable[[bytes], str] = decode_text) -> str | None:
    """Return a text file however it was saved (byte-order mark, UTF-16, CRLF), or None if it can't be read."""
    try:
        if not disk.isfile(path):  # opening a named pipe would block
            return None
        data = disk.guarded(Path.read_bytes, Path(path))
    except OSError:
        return None
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def read_utf8(path: str | Path) -> str | None:
    """Return a file whose format prescribes UTF-8, such as a package's metadata, or None if it can't be read."""
    return read_text(path, lambda data: data.decode("utf-8-sig", "replace"))


def real_key(path: str | Path) -> str:
    """Return a key that is the same for every path to one file or folder."""
    return os.path.normcase(disk.realpath(path))


def children(folder: str | Path, named: str | None = None) -> list[Path]:
    """Return a folder's entries in order, or none if it can't be listed.

    `named` is a pattern for the whole name. It saves making a Path of each of a system folder's thousands.
    """
    folder = Path(folder)
    try:
        names = disk.listdir(folder)
    except (OSError, ValueError):
        return []
    wanted = names if named is None else filter(re.compile(named, re.DOTALL).fullmatch, names)
    return [folder / name for name in sorted(wanted, key=os.path.normcase)]
