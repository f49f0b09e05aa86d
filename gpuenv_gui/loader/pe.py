"""What a Windows DLL imports and which version it says it is, without loading it."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import pefile

from gpuenv_gui.host import disk
from gpuenv_gui.loader.binary import Binary, DamagedBinary, mapped
from gpuenv_gui.model.record import Record

X64 = 0x8664


class Pe(Binary, frozen=True):
    """Its `needed` leaves out the DLLs whose loading is delayed."""

    linker: tuple[int, int] = (0, 0)  # from 14.0 on, the Visual C++ runtime that it was built against


class FileVersion(Record, frozen=True):
    numbers: str  # such as 14.38.33135.0
    product: str = ""  # such as NVIDIA CUDA 11.8.89 Runtime


def read_pe(path: str) -> Pe:
    with _opened(path) as (file, size):
        if any(section.PointerToRawData + section.SizeOfRawData > size for section in file.sections):
            raise ValueError("cut short")
        header = file.OPTIONAL_HEADER
        linker = (header.MajorLinkerVersion, header.MinorLinkerVersion)
        return Pe(file.FILE_HEADER.Machine, tuple(_imports(file)), linker=linker)


def pe_or_none(path: str) -> Pe | None:
    try:
        return read_pe(path) if disk.isfile(path) else None
    except DamagedBinary:
        return None


def file_version(path: str) -> FileVersion | None:
    """Return the version resource, or None if the file has none or can't be read."""
    with contextlib.suppress(DamagedBinary), _opened(path) as (file, _):
        file.parse_data_directories([2])  # resources
        fixed = file.VS_FIXEDFILEINFO[0]
        numbers = (*divmod(fixed.FileVersionMS, 1 << 16), *divmod(fixed.FileVersionLS, 1 << 16))
        infos = (info for group in getattr(file, "FileInfo", ()) for info in group)
        texts = (table.entries for info in infos for table in getattr(info, "StringTable", ()))
        product = next((entries.get(b"ProductName", b"") for entries in texts), b"")
        return FileVersion(".".join(map(str, numbers)), product.decode("utf-8", "replace"))
    return None


def sections_named(path: str, name: bytes) -> list[tuple[int, int]]:
    """Return the start and size of each such section in the file. A name has eight letters at most."""
    with _opened(path) as (file, _):
        return [(section.PointerToRawData, section.SizeOfRawData) for section in file.sections if section.Name == name]


def _imports(file: "pefile.PE") -> Iterator[str]:
    """Yield the imported DLLs' names. pefile's own parser would also read thousands of functions' names."""
    address = file.OPTIONAL_HEADER.DATA_DIRECTORY[1].VirtualAddress
    while address and (name := file.get_dword_at_rva(address + 12)):
        yield (file.get_string_at_rva(name) or b"").decode("ascii", "replace").lower()
        address += 20


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[Any, int]]:
    try:
        with mapped(path) as data:
            yield pefile.PE(data=data, fast_load=True), len(data)
    except (OSError, ValueError, LookupError, AttributeError, struct.error, pefile.PEFormatError) as error:
        raise DamagedBinary(path) from error
