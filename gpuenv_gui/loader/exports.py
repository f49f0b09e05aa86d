"""The bytes of a function or constant that a library exports, read without loading the library."""

import mmap
import struct
from bisect import bisect_left

import pefile

from gpuenv_gui.loader.binary import mapped
from gpuenv_gui.loader.elf import MAGIC, SHT_DYNSYM, sections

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
    """Search the sorted table of names, as Windows does. pefile's own parser would read every one."""
    try:
        file = pefile.PE(data=data, fast_load=True)
        directory = file.OPTIONAL_HEADER.DATA_DIRECTORY[0].VirtualAddress
        if not directory:
            return b""
        count, addresses, names, ordinals = struct.unpack("<24x4I", file.get_data(directory, 40))

        def name_at(index: int) -> bytes:
            return file.get_string_at_rva(file.get_dword_at_rva(names + 4 * index)) or b""

        index = bisect_left(range(count), name, key=name_at)
        if index == count or name_at(index) != name:
            return b""
        address = file.get_dword_at_rva(addresses + 4 * file.get_word_at_rva(ordinals + 2 * index))
        return bytes(file.get_data(address, most))
    except pefile.PEFormatError:
        return b""
