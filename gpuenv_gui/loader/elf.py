"""The dynamic section of an ELF file, without reading the rest: these files run to a gigabyte."""

import contextlib
import mmap
import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, islice
from operator import not_

from gpuenv_gui.host import disk
from gpuenv_gui.model.record import Record

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 0, 1, 5, 14, 15, 29
_DT_VERNEED, _DT_VERNEEDNUM = 0x6FFFFFFE, 0x6FFFFFFF
_SHT_DYNSYM, _STB_WEAK = 11, 2
_SYMBOL = struct.Struct("<IB19x")  # where its name is, and its binding. Bytes 6 and 7 are its section, or zero
_MOST_VERSIONS = 200
_MAGIC, _LITTLE_ENDIAN_64_BIT = b"\x7fELF", b"\x02\x01"


class DamagedElf(Exception):
    """Loading this file would fail, or kill the process."""


class Elf(Record, frozen=True):
    machine: int | None = None  # None for a 32-bit or big-endian file, which no CUDA program loads
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] | None = None
    versions: tuple[tuple[str, str], ...] = ()  # the symbol versions that it needs, each after its library


class Section(Record, frozen=True):
    name: bytes
    kind: int
    start: int
    size: int
    link: int  # the section that holds its names


def read_elf(path: str) -> Elf:
    try:
        about = disk.stat(path)
        return _parsed(path, (about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns))
    except (OSError, ValueError, OverflowError, KeyError, StopIteration, struct.error) as error:
        raise DamagedElf(path) from error


@lru_cache(maxsize=256)
def _parsed(path: str, _state: tuple[int, ...]) -> Elf:
    """One check asks about each library some five times."""
    with mapped(path) as data:
        return _parse(data)


def elf_or_none(path: str) -> Elf | None:
    try:
        return read_elf(path) if disk.isfile(path) else None
    except DamagedElf:
        return None


def symbols(path: str, prefix: bytes, *, defined: bool) -> set[bytes]:
    """The dynamic symbols with this prefix that a file defines, or else those that it can't do without."""
    found: set[bytes] = set()
    with mapped(path) as data, contextlib.suppress(struct.error, IndexError, OverflowError, TypeError):
        table = sections(data)
        for each in (section for section in table if section.kind == _SHT_DYNSYM):
            rows, names = data[each.start : each.start + each.size], table[each.link].start
            # A framework defines a hundred thousand, so they are passed over without a loop of ours.
            homes = memoryview(rows).cast("H")[3 :: _SYMBOL.size // 2]
            for row in compress(range(0, len(rows), _SYMBOL.size), homes if defined else map(not_, homes)):
                at, info = _SYMBOL.unpack_from(rows, row)
                if data[names + at : names + at + len(prefix)] == prefix and (defined or info >> 4 != _STB_WEAK):
                    found.add(_text_at(data, names + at))
    return found


def section_or_all(path: str, name: bytes) -> bytes:
    """The whole of a file that lists no such section, as a DLL and a file stripped of the list do not."""
    with mapped(path) as data:
        with contextlib.suppress(struct.error, IndexError, OverflowError, StopIteration):
            listed = sections(data) if data[:4] == _MAGIC else ()
            return next(data[each.start : each.start + each.size] for each in listed if each.name == name)
        return data[:]


def sections(data: mmap.mmap) -> list[Section]:
    """Raises struct.error, IndexError or OverflowError for a damaged table."""
    table, entry_size, count, names = struct.unpack_from("<40xQ10xHHH", data)
    rows = [struct.unpack_from("<II16xQQI", data, table + index * entry_size) for index in range(count)]
    return [Section(_text_at(data, rows[names][2] + name), *rest) for name, *rest in rows]


def _text_at(data: mmap.mmap, start: int) -> bytes:
    return data[start : data.find(b"\0", start)]


@contextlib.contextmanager
def mapped(path: str) -> Iterator[mmap.mmap]:
    with disk.open_binary(path, buffering=0) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _parse(data: mmap.mmap) -> Elf:
    if data[:4] != _MAGIC or len(data) < 64:
        raise ValueError("not an ELF file")
    if data[4:6] != _LITTLE_ENDIAN_64_BIT:
        return Elf()
    machine, table, entry_size, count = struct.unpack_from("<18xH12xQ14xHH", data)
    # (type, offset, address, size in the file)
    segments = [struct.unpack_from("<I4xQQ8xQ", data, table + index * entry_size) for index in range(count)]
    if any(kind == _PT_LOAD and offset + size > len(data) for kind, offset, _, size in segments):
        raise ValueError("cut short")
    dynamic = next((data[start : start + size] for kind, start, _, size in segments if kind == _PT_DYNAMIC), None)
    if dynamic is None:
        return Elf(machine)
    tags: dict[int, list[int]] = {}
    for tag, value in struct.iter_unpack("<qQ", dynamic):
        if tag == _DT_NULL:
            break
        tags.setdefault(tag, []).append(value)

    def in_file(tag: int) -> int:
        address = tags[tag][0]
        loads = (segment for segment in segments if segment[0] == _PT_LOAD)
        return int(next(offset + address - start for _, offset, start, size in loads if 0 <= address - start < size))

    strings = in_file(_DT_STRTAB)

    def text(at: int) -> str:
        return os.fsdecode(_text_at(data, strings + at))

    def texts(tag: int) -> list[str]:
        return [text(at) for at in tags.get(tag, ())]

    needs = _version_needs(data, in_file(_DT_VERNEED), tags[_DT_VERNEEDNUM][0]) if _DT_VERNEED in tags else ()

    def folders(tag: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(folder for entry in texts(tag) for folder in entry.split(":") if folder))

    return Elf(
        machine=machine,
        soname=next(iter(texts(_DT_SONAME)), None),
        needed=tuple(texts(_DT_NEEDED)),
        rpath=folders(_DT_RPATH),
        runpath=folders(_DT_RUNPATH) if _DT_RUNPATH in tags else None,
        versions=tuple((text(library), text(version)) for library, version in islice(needs, _MOST_VERSIONS)),
    )


def _version_needs(data: mmap.mmap, start: int, libraries: int) -> Iterator[tuple[int, int]]:
    """Offsets in the string table: a library's name, and a version's."""
    for _ in range(min(libraries, _MOST_VERSIONS)):
        count, library, first, following = struct.unpack_from("<2xHIII", data, start)
        at = start + first
        for _ in range(count):
            version, step = struct.unpack_from("<8xII", data, at)
            yield library, version
            at += step
        start += following
