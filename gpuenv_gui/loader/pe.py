"""What a Windows DLL imports and which version it says it is, without loading it."""

import contextlib
import mmap
import struct
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from gpuenv_gui.host import disk
from gpuenv_gui.loader.binary import MALFORMED, Binary, DamagedBinary, mapped, text_at
from gpuenv_gui.model.record import Record

X64 = 0x8664
_64_BIT = 0x20B
_MOST_DLLS, _MOST_FUNCTIONS = 1000, 1 << 16


class Pe(Binary, frozen=True):
    """Its `needed` leaves out the DLLs whose loading is delayed."""

    linker: tuple[int, int] = (0, 0)  # from 14.0 on, the Visual C++ runtime that it was built against


class FileVersion(Record, frozen=True):
    numbers: str  # such as 14.38.33135.0
    product: str = ""  # such as NVIDIA CUDA 11.8.89 Runtime


class Image:
    """A DLL's sections, imports and exports. pefile takes ten times as long, and a check may read hundreds."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        (start,) = struct.unpack_from("<60xI", data)
        if data[:2] != b"MZ" or data[start : start + 4] != b"PE\0\0":
            raise ValueError("not a PE file")
        self.machine, count, header_size, magic, *linker = struct.unpack_from("<4xHH12xH2xHBB", data, start)
        self.linker = (linker[0], linker[1])
        self._slot = struct.Struct("<Q" if magic == _64_BIT else "<I")
        directories = start + 24 + (112 if magic == _64_BIT else 96)
        self._exports, self._imports = struct.unpack_from("<I4xI", data, directories)
        table = start + 24 + header_size
        # (name, address, size in the file, offset)
        self._sections = [struct.unpack_from("<8s4xIII", data, table + 40 * index) for index in range(count)]
        if any(offset + size > len(data) for _, _, size, offset in self._sections):
            raise ValueError("cut short")

    def summary(self) -> Pe:
        return Pe(self.machine, tuple(name for name, _ in self._descriptors()), linker=self.linker)

    def sections_named(self, name: bytes) -> list[tuple[int, int]]:
        """Return the start and size of each such section. Only a name's first eight letters are kept in the file."""
        return [(offset, size) for its, _, size, offset in self._sections if its.rstrip(b"\0") == name[:8]]

    def imported_from(self, dll: str) -> Iterator[bytes]:
        """Yield the functions that it imports from this DLL by name."""
        for table in (table for name, table in self._descriptors() if name == dll):
            start = self._offset(table)
            for at in range(start, start + _MOST_FUNCTIONS * self._slot.size, self._slot.size):
                (entry,) = self._slot.unpack_from(self._data, at)
                if not entry:
                    break
                if not entry >> (8 * self._slot.size - 1):  # which marks an import by number
                    yield self._text(entry + 2)

    def exports(self, name: bytes) -> bool:
        return self.offset_of_export(name) is not None

    def offset_of_export(self, name: bytes) -> int | None:
        """Search the sorted table of names, as Windows does. An export without bytes in the file gives its end."""
        if not self._exports:
            return None
        count, addresses, names, ordinals = struct.unpack_from("<24x4I", self._data, self._offset(self._exports))

        def name_at(index: int) -> bytes:
            return self._text(self._number("<I", names + 4 * index))

        index = bisect_left(range(count), name, key=name_at)
        if index == count or name_at(index) != name:
            return None
        address = self._number("<I", addresses + 4 * self._number("<H", ordinals + 2 * index))
        try:
            return self._offset(address)
        except ValueError:
            return len(self._data)

    def _descriptors(self) -> Iterator[tuple[str, int]]:
        """Yield each imported DLL's name, and the address of its table of functions."""
        for index in range(_MOST_DLLS if self._imports else 0):
            lookups, name, slots = struct.unpack_from("<I8xII", self._data, self._offset(self._imports) + 20 * index)
            if not name:
                return
            yield self._text(name).decode("ascii", "replace").lower(), lookups or slots

    def _offset(self, address: int) -> int:
        for _, start, size, offset in self._sections:
            if 0 <= address - start < size:
                return int(offset + address - start)
        raise ValueError("an address outside the file")

    def _number(self, layout: str, address: int) -> int:
        return int(struct.unpack_from(layout, self._data, self._offset(address))[0])

    def _text(self, address: int) -> bytes:
        return text_at(self._data, self._offset(address))


def read_pe(path: str) -> Pe:
    try:
        with mapped(path) as data:
            return Image(data).summary()
    except MALFORMED as error:
        raise DamagedBinary(path) from error


def pe_or_none(path: str) -> Pe | None:
    try:
        return read_pe(path) if disk.isfile(path) else None
    except DamagedBinary:
        return None


def file_version(path: str) -> FileVersion | None:
    """Return the version resource, or None if the file has none or can't be read."""
    with contextlib.suppress(DamagedBinary), _opened(path) as file:
        file.parse_data_directories([2])  # resources
        fixed = file.VS_FIXEDFILEINFO[0]
        numbers = (*divmod(fixed.FileVersionMS, 1 << 16), *divmod(fixed.FileVersionLS, 1 << 16))
        infos = (info for group in getattr(file, "FileInfo", ()) for info in group)
        texts = (table.entries for info in infos for table in getattr(info, "StringTable", ()))
        product = next((entries.get(b"ProductName", b"") for entries in texts), b"")
        return FileVersion(".".join(map(str, numbers)), product.decode("utf-8", "replace"))
    return None


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    import pefile  # it is slow to load, and Linux never needs it

    try:
        with mapped(path) as data:
            yield pefile.PE(data=data, fast_load=True)
    except (*MALFORMED, AttributeError, pefile.PEFormatError) as error:
        raise DamagedBinary(path) from error
