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
from gpuenv_gui.loader.binary import MALFORMED, Binary, DamagedBinary, mapped, text_at
from gpuenv_gui.model.record import Record

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NULL, _DT_NEEDED, DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 0, 1, 5, 14, 15, 29
_DT_VERNEED, _DT_VERNEEDNUM = 0x6FFFFFFE, 0x6FFFFFFF
SHT_DYNSYM, STB_WEAK = 11, 2
_SYMBOL = struct.Struct("<IB19x")  # where its name is, and its binding. Bytes 6 and 7 are its section, or zero
_SECTION_SPAN = struct.Struct("<I20xQQ24x")  # where its name is, its start and its size
_MOST_VERSIONS, _MOST_SECTION_NAMES = 200, 1 << 22
MAGIC, _LITTLE_ENDIAN_64_BIT = b"\x7fELF", b"\x02\x01"


class Elf(Binary, frozen=True):
    """Its `machine` is None for a 32-bit or big-endian file, which no CUDA program loads."""

    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] | None = None
    versions: tuple[tuple[str, str], ...] = ()  # the symbol versions that it needs, each after its library


class Section(Record, frozen=True):
    name: bytes
    kind: int
    address: int
    start: int
    size: int
    link: int  # the section that holds its names

    def read(self, data: mmap.mmap) -> bytes:
        return data[self.start : self.start + self.size]


def read_elf(path: str) -> Elf:
    try:
        status = disk.stat(path)
        return _parse_cached(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except MALFORMED as error:
        raise DamagedBinary(path) from error


@lru_cache(maxsize=256)
def _parse_cached(path: str, _state: tuple[int, ...]) -> Elf:
    """Parse a file once, since one check asks about each library some five times."""
    with mapped(path) as data:
        return parse_elf(data)


def elf_or_none(path: str) -> Elf | None:
    try:
        return read_elf(path) if disk.isfile(path) else None
    except DamagedBinary:
        return None


def symbols(path: str, prefix: bytes, *, defined: bool) -> set[bytes]:
    """Return the dynamic symbols with this prefix that a file defines, or else those that it can't do without."""
    found: set[bytes] = set()
    with mapped(path) as data, contextlib.suppress(struct.error, IndexError, OverflowError, TypeError):
        table = sections(data)
        for section in (section for section in table if section.kind == SHT_DYNSYM):
            rows, names = section.read(data), table[section.link].start
            # A framework defines a hundred thousand, so they are passed over without a loop of ours.
            section_numbers = memoryview(rows).cast("H")[3 :: _SYMBOL.size // 2]
            wanted = section_numbers if defined else map(not_, section_numbers)
            for row in compress(range(0, len(rows), _SYMBOL.size), wanted):
                at, info = _SYMBOL.unpack_from(rows, row)
                if data[names + at : names + at + len(prefix)] == prefix and (defined or info >> 4 != STB_WEAK):
                    found.add(text_at(data, names + at))
    return found


def section_or_all(path: str, name: bytes) -> bytes:
    """Return the section, or the whole file if it lists none of that name, as a DLL or a stripped file does."""
    with mapped(path) as data:
        with contextlib.suppress(struct.error, IndexError, OverflowError, StopIteration):
            listed = sections(data) if data[:4] == MAGIC else ()
            return next(section.read(data) for section in listed if section.name == name)
        return data[:]


def sections(data: mmap.mmap) -> list[Section]:
    """Return the table of sections. Raise struct.error, IndexError or OverflowError if it is damaged."""
    table, entry_size, count, names = struct.unpack_from("<40xQ10xHHH", data)
    rows = [struct.unpack_from("<II8xQQQI", data, table + index * entry_size) for index in range(count)]
    return [Section(text_at(data, rows[names][3] + name), *rest) for name, *rest in rows]


def spans_of_sections(data: mmap.mmap, *names: bytes) -> list[tuple[tuple[int, int], ...]]:
    """Return, for each name, the start and size of those sections. It is a quicker `sections`, and raises alike."""
    table, count, names_index = struct.unpack_from("<40xQ12xHH", data)
    rows = list(_SECTION_SPAN.iter_unpack(data[table : table + count * _SECTION_SPAN.size]))
    _, start, size = rows[names_index]
    texts = data[start : start + min(size, _MOST_SECTION_NAMES)]
    ended = (name + b"\0" for name in names)
    return [tuple((start, size) for at, start, size in rows if texts.startswith(name, at)) for name in ended]


class Dynamic:
    """The tags of the dynamic section, which are all that the system's loader goes by."""

    def __init__(self, data: mmap.mmap) -> None:
        self.machine, table, entry_size, count = struct.unpack_from("<18xH12xQ14xHH", data)
        # (type, offset, address, size in the file)
        segments = [struct.unpack_from("<I4xQQ8xQ", data, table + index * entry_size) for index in range(count)]
        self._loads = [segment[1:] for segment in segments if segment[0] == _PT_LOAD]
        if any(offset + size > len(data) for offset, _, size in self._loads):
            raise ValueError("cut short")
        rows = next((data[start : start + size] for kind, start, _, size in segments if kind == _PT_DYNAMIC), b"")
        self.tags: dict[int, list[int]] = {}
        for tag, value in struct.iter_unpack("<qQ", rows):
            if tag == _DT_NULL:
                break
            self.tags.setdefault(tag, []).append(value)

    def in_file(self, tag: int) -> int:
        """Return the offset of the table that this tag points to."""
        address = self.tags[tag][0]
        return int(next(offset + address - start for offset, start, size in self._loads if 0 <= address - start < size))


def parse_elf(data: mmap.mmap, *, with_versions: bool = True) -> Elf:
    if data[:4] != MAGIC or len(data) < 64:
        raise ValueError("not an ELF file")
    if data[4:6] != _LITTLE_ENDIAN_64_BIT:
        return Elf()
    dynamic = Dynamic(data)
    tags = dynamic.tags
    if not tags:
        return Elf(dynamic.machine)
    strings = dynamic.in_file(DT_STRTAB)

    def text(at: int) -> str:
        return os.fsdecode(text_at(data, strings + at))

    def texts(tag: int) -> list[str]:
        return [text(at) for at in tags.get(tag, ())]

    has_needs = with_versions and _DT_VERNEED in tags
    needs = _version_needs(data, dynamic.in_file(_DT_VERNEED), tags[_DT_VERNEEDNUM][0]) if has_needs else ()

    def folders(tag: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(folder for entry in texts(tag) for folder in entry.split(":") if folder))

    return Elf(
        machine=dynamic.machine,
        soname=next(iter(texts(_DT_SONAME)), None),
        needed=tuple(texts(_DT_NEEDED)),
        rpath=folders(_DT_RPATH),
        runpath=folders(_DT_RUNPATH) if _DT_RUNPATH in tags else None,
        versions=tuple((text(library), text(version)) for library, version in islice(needs, _MOST_VERSIONS)),
    )


def _version_needs(data: mmap.mmap, start: int, libraries: int) -> Iterator[tuple[int, int]]:
    """Yield pairs of offsets in the string table: a library's name, and a version's."""
    for _ in range(min(libraries, _MOST_VERSIONS)):
        count, library, first, following = struct.unpack_from("<2xHIII", data, start)
        at = start + first
        for _ in range(count):
            version, step = struct.unpack_from("<8xII", data, at)
            yield library, version
            at += step
        start += following
