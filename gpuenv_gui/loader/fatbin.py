"""Which GPUs a binary holds code for, from the headers in its .nv_fatbin section."""

import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator

from gpuenv_gui.host import disk
from gpuenv_gui.loader.binary import MALFORMED, DamagedBinary
from gpuenv_gui.loader.contents import read_contents
from gpuenv_gui.model.record import Record

_MAGIC = 0xBA55ED50
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_CONTAINER, _ENTRY = struct.Struct("<I2xHQ"), struct.Struct("<H2xIQ8xHHI8xQ")

Target = tuple[str, int, str]  # as in sm, 90, a


class GpuCode(Record, frozen=True):
    counts: Counter[Target]  # how many source files were compiled for each
    ptx_version: tuple[int, int] | None = None  # the newest


def architectures(path: str) -> tuple[str, ...]:
    """Return the targets that most of the kernels were compiled for. A few are always made for one GPU alone."""
    return common_targets(read_gpu_code([path]), one_in=3)


def common_targets(code: GpuCode, one_in: int) -> tuple[str, ...]:
    """Return the targets that have at least that share of the kernels of the best served one."""
    most = max(code.counts.values(), default=0)
    common = [target for target, count in code.counts.items() if count * one_in >= most]
    common.sort(key=lambda target: (target[0] != "sm", target))
    return tuple(f"{kind}_{number}{suffix}" for kind, number, suffix in common)


def read_gpu_code(paths: Iterable[str]) -> GpuCode:
    """Return what these files hold together, which is nothing if one is damaged."""
    entries: Counter[tuple[Target, tuple[int, int]]] = Counter()
    try:
        for path in paths:
            # Read piece by piece: paging in a mapping would add hundreds of megabytes to this process.
            with disk.open_binary(path, buffering=0) as file:
                for start, size in read_contents(path).gpu_code:
                    entries.update(_entries(file.fileno(), start, size))
    except (*MALFORMED, DamagedBinary):
        return GpuCode(Counter())
    counts: Counter[Target] = Counter()
    for (target, _), count in entries.items():
        counts[target] += count
    return GpuCode(counts, max((version for target, version in entries if target[0] == "compute"), default=None))


def _entries(file: int, start: int, size: int) -> Iterator[tuple[Target, tuple[int, int]]]:
    """Yield each piece of code's target, and the version of its format."""
    end = start + size
    while start < end:
        magic, header, length = _read(file, start, _CONTAINER)
        if magic != _MAGIC or not header:
            return
        at, start = start + header, start + header + length
        while at < start:
            kind, entry_header, payload, minor, major, number, flags = _read(file, at, _ENTRY)
            if not entry_header:
                return
            if kind in _KINDS:
                suffix = next((letter for bit, letter in _SUFFIXES.items() if flags & bit), "")
                yield (_KINDS[kind], number, suffix), (major, minor)
            at += entry_header + payload
        start += -start % 8


def _read(file: int, at: int, layout: struct.Struct) -> tuple[int, ...]:
    os.lseek(file, at, os.SEEK_SET)
    return layout.unpack(os.read(file, layout.size))
