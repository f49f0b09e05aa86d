"""Where an ELF or PE file keeps its GPU code and its constants, and which texts are among those."""

import mmap
import re
from collections.abc import Iterable

from gpuenv_gui.host import disk
from gpuenv_gui.loader.binary import MALFORMED, Binary, DamagedBinary, mapped
from gpuenv_gui.loader.elf import MAGIC, parse_elf, spans_of_sections
from gpuenv_gui.loader.pe import Image
from gpuenv_gui.model.record import Record

Span = tuple[int, int]  # a start in the file, and a size
_CHUNK, _OVERLAP = 1 << 20, 256


class Contents(Record, frozen=True):
    binary: Binary
    gpu_code: tuple[Span, ...] = ()
    constants: tuple[Span, ...] = ()
    opens_libraries: bool = False  # it calls dlopen or LoadLibrary


def read_contents(path: str) -> Contents:
    """Read the headers alone, or raise DamagedBinary."""
    try:
        if not disk.isfile(path):  # opening a named pipe would block
            raise FileNotFoundError(path)
        with mapped(path) as data:
            return _of_elf(data) if data[:4] == MAGIC else _of_pe(data)
    except MALFORMED as error:
        raise DamagedBinary(path) from error


def find_texts(path: str, spans: Iterable[Span], pattern: re.Pattern[bytes]) -> set[str]:
    """Return the matches in these parts of the file, which may be too large to hold. The pattern must mark its end."""
    found: set[bytes] = set()
    with disk.open_binary(path, buffering=0) as file:
        for start, size in spans:
            for at in range(start, start + size, _CHUNK):
                file.seek(at)
                chunk = file.read(min(_CHUNK + _OVERLAP, start + size - at))
                if not chunk:
                    break
                found.update(pattern.findall(chunk))
    return {text.decode("ascii", "replace") for text in found}


def _of_elf(data: mmap.mmap) -> Contents:
    binary = parse_elf(data, with_versions=False)
    try:
        code, constants, names = spans_of_sections(data, b".nv_fatbin", b".rodata", b".dynstr")
        opens = any(data.find(b"\0dlopen\0", start, start + size) >= 0 for start, size in names)
    except MALFORMED:  # the system's loader does without the table of sections
        return Contents(binary)
    return Contents(binary, code, constants, opens)


def _of_pe(data: mmap.mmap) -> Contents:
    image = Image(data)
    opens = any(name.startswith(b"LoadLibrary") for name in image.imported_from("kernel32.dll"))
    code, constants = (tuple(image.sections_named(name)) for name in (b".nv_fatbin", b".rdata"))
    return Contents(image.summary(), code, constants, opens)
