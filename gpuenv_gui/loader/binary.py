"""What ELF and PE files have in common."""

import contextlib
import mmap
import struct
from collections.abc import Iterator

from gpuenv_gui.host import disk
from gpuenv_gui.model.record import Record

# What reading a file raises if its offsets and sizes make no sense.
MALFORMED = (OSError, ValueError, OverflowError, LookupError, StopIteration, struct.error)
_LONGEST_NAME = 1 << 16


class DamagedBinary(Exception):
    """Loading this file would fail, or kill the process."""


class Binary(Record, frozen=True):
    machine: int | None = None  # its format's number for the processor
    needed: tuple[str, ...] = ()  # the libraries that are loaded with it; a DLL's are in lower case
    soname: str | None = None  # the name that it answers to once loaded, if that is not the file's


@contextlib.contextmanager
def mapped(path: str) -> Iterator[mmap.mmap]:
    with disk.open_binary(path, buffering=0) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def text_at(data: mmap.mmap, start: int) -> bytes:
    """Return the string that begins here, or nothing if it has no end."""
    return data[start : max(start, data.find(b"\0", start, start + _LONGEST_NAME))]
