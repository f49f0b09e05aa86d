"""Which of the functions that a binary imports are defined by none of the libraries that are loaded with it."""

import mmap
import re
import struct
from collections.abc import Iterable, Iterator

from gpuenv_gui.loader.binary import MALFORMED, DamagedBinary, mapped, text_at
from gpuenv_gui.loader.elf import DT_STRTAB, STB_WEAK, Dynamic
from gpuenv_gui.loader.pe import Image

_DT_HASH, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_BIND_NOW, _DT_FLAGS = 4, 6, 7, 8, 24, 30
_DT_GNU_HASH, _DT_FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFFB
_DF_BIND_NOW, _DF_1_NOW = 8, 1
_SYMBOL = struct.Struct("<IBxH16x")  # where its name is, its binding, and its section, which is zero for an import
_WORD = struct.Struct("<I")
_LONGEST_CHAIN = 10_000


class _SymbolTable:
    """An ELF file's dynamic symbols, found as the system's loader finds them: through the hash table."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._dynamic = data, Dynamic(data)
        self._rows, self._names = self._dynamic.in_file(_DT_SYMTAB), self._dynamic.in_file(DT_STRTAB)
        self._is_gnu = _DT_GNU_HASH in self._dynamic.tags
        self._table = self._dynamic.in_file(_DT_GNU_HASH if self._is_gnu else _DT_HASH)
        # The GNU table leaves out the first symbols, which are the imports. The older kind counts them all.
        self._buckets, self._unhashed, filter_size = struct.unpack_from("<III", data, self._table)
        self._first_bucket = self._table + (16 + 8 * filter_size if self._is_gnu else 8)
        self._first_chain = self._first_bucket + 4 * self._buckets

    def imports(self) -> dict[int, bytes]:
        """Return, by their index, the symbols that it can't do without."""
        rows = _SYMBOL.iter_unpack(self._data[self._rows : self._rows + self._unhashed * _SYMBOL.size])
        return {
            index: text_at(self._data, self._names + at)
            for index, (at, info, section) in enumerate(rows)
            if at and not section and info >> 4 != STB_WEAK
        }

    def defines(self, name: bytes, gnu_hash: int) -> bool:
        if not self._buckets:
            return False
        for index in self._gnu_chain(gnu_hash) if self._is_gnu else self._older_chain(name):
            at, _, section = _SYMBOL.unpack_from(self._data, self._rows + index * _SYMBOL.size)
            if section and text_at(self._data, self._names + at) == name:
                return True
        return False

    def bound_at_once(self) -> set[bytes]:
        """Return the imports that are looked up as it is loaded, even by a program that asks for lazy binding."""
        tags, imports = self._dynamic.tags, self.imports()
        if (
            _DT_BIND_NOW in tags
            or tags.get(_DT_FLAGS, [0])[0] & _DF_BIND_NOW
            or tags.get(_DT_FLAGS_1, [0])[0] & _DF_1_NOW
        ):
            return set(imports.values())
        if _DT_RELA not in tags:
            return set()
        start = self._dynamic.in_file(_DT_RELA)
        rows = struct.iter_unpack("<12xI8x", self._data[start : start + tags[_DT_RELASZ][0]])
        return {imports[index] for (index,) in rows if index in imports}

    def _gnu_chain(self, wanted: int) -> Iterator[int]:
        first = self._word(self._first_bucket, wanted % self._buckets)
        for index in range(first, first + _LONGEST_CHAIN) if first else ():
            value = self._word(self._first_chain, index - self._unhashed)
            if value | 1 == wanted | 1:
                yield index
            if value & 1:
                return

    def _older_chain(self, name: bytes) -> Iterator[int]:
        index = self._word(self._first_bucket, _older_hash(name) % self._buckets)
        for _ in range(_LONGEST_CHAIN):
            if not index:
                return
            yield index
            index = self._word(self._first_chain, index)

    def _word(self, table: int, index: int) -> int:
        return int(_WORD.unpack_from(self._data, table + 4 * index)[0])


def undefined_in_elf(path: str, wanted: re.Pattern[bytes], libraries: Iterable[str]) -> list[bytes]:
    """Return the file's imports that match, and that none of the libraries defines. Raise DamagedBinary."""
    current = path
    try:
        with mapped(path) as data:
            left = {name: _gnu_hash(name) for name in _SymbolTable(data).imports().values() if wanted.search(name)}
        for current in libraries:
            if not left:
                break
            with mapped(current) as data:
                table = _SymbolTable(data)
                left = {name: number for name, number in left.items() if not table.defines(name, number)}
    except MALFORMED as error:
        raise DamagedBinary(current) from error
    return sorted(left)


def can_bind_lazily(path: str, names: Iterable[bytes]) -> bool:
    """Return whether RTLD_LAZY would put off the search for all of these until they are called."""
    try:
        with mapped(path) as data:
            return _SymbolTable(data).bound_at_once().isdisjoint(names)
    except MALFORMED as error:
        raise DamagedBinary(path) from error


def undefined_in_pe(path: str, dll: str, dll_path: str) -> list[bytes]:
    """Return what the file imports from the DLL of that name, and this copy does not export. Raise DamagedBinary."""
    current = path
    try:
        with mapped(path) as data:
            names = list(Image(data).imported_from(dll))
        with mapped(current := dll_path) as data:
            image = Image(data)
            return [name for name in names if not image.exports(name)]
    except MALFORMED as error:
        raise DamagedBinary(current) from error


def _gnu_hash(name: bytes) -> int:
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def _older_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value
