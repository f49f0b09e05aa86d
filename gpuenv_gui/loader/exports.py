"""The bytes of a function or constant that a library exports, read without loading the library."""

import mmap
import struct

from gpuenv_gui.loader.binary import mapped
from gpuenv_gui.loader.elf import MAGIC, SHT_DYNSYM, sections
from gpuenv_gui.loader.pe import Image

_SYMBOL = struct.Struct("<I2xHQQ")  # where its name is, its section, its address and its size


def exported_bytes(path: str, name: str, most: int) -> bytes:
    """Return up to `most` bytes, and none if the file is damaged or has no such export.

    A DLL does not record an export's size, so there they run on into whatever follows.
    """
    try:
        with mapped(path) as data:
            read = _from_elf if data[:4] == MAGIC else _from_pe
            return read(data, name.encode(), most)
    except (OSError, ValueError, LookupError, OverflowError, AttributeError, TypeError, struct.error):
        return b""


def _from_elf(data: mmap.mmap, name: bytes, most: int) -> bytes:
    table = sections(data)
    for symbols in (section for section in table if section.kind == SHT_DYNSYM):
        names = table[symbols.link].read(data)
        if name + b"\0" not in names:
            continue
        for at, section_number, address, size in _SYMBOL.iter_unpack(symbols.read(data)):
            if section_number and names.startswith(name + b"\0", at):
                start = table[section_number].start + address - table[section_number].address
                return data[start : start + min(size, most)]
    return b""


def _from_pe(data: mmap.mmap, name: bytes, most: int) -> bytes:
    start = Image(data).offset_of_export(name)
    return b"" if start is None else data[start : start + most]
