"""Which GPUs a binary holds code for, from the headers in its .nv_fatbin section."""

import os
import struct
from collections import Counter
from collections.abc import Iterator

from gpuenv_gui.host import disk
from gpuenv_gui.loader import pe
from gpuenv_gui.loader.binary import DamagedBinary, mapped
from gpuenv_gui.loader.elf import sections

_MAGIC = 0xBA55ED50
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_CONTAINER, _ENTRY = struct.Struct("<I2xHQ"), struct.Struct("<H2xIQ12xI8xQ")


def architectures(path: str) -> tuple[str, ...]:
    """Return the targets that most of the kernels were compiled for. A few are always made for one GPU alone."""
    try:
        found = pe.sections_named(path, b".nv_fatb") if path.lower().endswith((".dll", ".pyd")) else _elf_sections(path)
        # Read piece by piece: paging in a mapping would add hundreds of megabytes to this process.
        with disk.open_binary(path, buffering=0) as file:
            counts = Counter(target for start, size in found for target in _targets(file.fileno(), start, size))
    except (OSError, ValueError, IndexError, OverflowError, DamagedBinary, struct.error):
        return ()
    most = max(counts.values(), default=0)
    common = [target for target, count in counts.items() if count * 3 >= most]
    common.sort(key=lambda target: (target[0] != "sm", target))
    return tuple(f"{kind}_{number}{suffix}" for kind, number, suffix in common)


def _elf_sections(path: str) -> list[tuple[int, int]]:
    with mapped(path) as data:
        return [(section.start, section.size) for section in sections(data) if section.name == b".nv_fatbin"]


def _targets(file: int, start: int, size: int) -> Iterator[tuple[str, int, str]]:
    end = start + size
    while start < end:
        magic, header, length = _read(file, start, _CONTAINER)
        if magic != _MAGIC or not header:
            return
        at, start = start + header, start + header + length
        while at < start:
            kind, entry_header, payload, number, flags = _read(file, at, _ENTRY)
            if not entry_header:
                return
            if kind in _KINDS:
                yield _KINDS[kind], number, next((letter for bit, letter in _SUFFIXES.items() if flags & bit), "")
            at += entry_header + payload
        start += -start % 8


def _read(file: int, at: int, layout: struct.Struct) -> tuple[int, ...]:
    os.lseek(file, at, os.SEEK_SET)
    return layout.unpack(os.read(file, layout.size))
