"""The part of a loader that differs between systems: the format of its binaries, and where it looks for them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Literal

from gpuenv_gui.host import disk
from gpuenv_gui.loader.binary import Binary, DamagedBinary
from gpuenv_gui.model.snapshot import FoundBy

Chain = tuple[str, ...]  # the file that asks for a library, then the file that links to that one, and so on
Place = tuple[str, FoundBy]
# Windows has three search orders, and Linux treats them alike. "plain" is LoadLibrary. "beside" is the same with the
# DLL's own folder for the program's. "safe" is how Python loads from 3.8 on: the DLL's own folder and those given to
# os.add_dll_directory count, and PATH does not.
Order = Literal["plain", "beside", "safe"]


class Search(ABC):
    """Finds libraries by name for one program. `machine` is the processor that it runs on, as in `Binary`."""

    built_in: tuple[str, ...] = ()  # how the names begin that the system answers without a file
    retries_missing = False  # whether a linked library that was not found is searched for again by its next user
    python_order: Order = "plain"  # how Python opens a file by its path

    def __init__(self, program: str, machine: int | None) -> None:
        self.program = program
        self._machine = machine
        # A program may change these two as it runs. Only Windows heeds them.
        self.path_folders: list[str] = []
        self.added_folders: list[str] = []  # by os.add_dll_directory
        # A process asks for some fifty libraries, in the same few folders.
        self.binary = cache(self._read_or_none)
        self.resolve_folders = partial(resolve_folders, realpath=cache(disk.realpath))

    @staticmethod
    @abstractmethod
    def read(path: str) -> Binary:
        """Parse the file in this system's format, or raise DamagedBinary."""

    @abstractmethod
    def candidates(self, name: str, chain: Chain, order: Order, beside: str | None) -> Iterator[Place]:
        """Yield each path that is tried, in order. `beside` is the folder of a file that was opened by its path."""

    def startup_files(self) -> Iterator[Place]:
        """Yield the files that are loaded before any Python code runs."""
        yield self.program, "system"

    def is_part_of_system(self, name: str, found_by: FoundBy | None) -> bool:
        """Return whether the system itself sees to what this library links to."""
        return False

    def copies(
        self, name: str, chain: Chain = (), order: Order = "plain", beside: str | None = None
    ) -> Iterator[Place]:
        """Yield the copy that would be loaded, and then those that it hides."""
        for path, found_by in self.candidates(name, chain, order, beside):
            if self.is_loadable(path):
                yield self.resolve_folders(path), found_by

    def is_loadable(self, path: str) -> bool:
        """Return whether a search ends here. It passes over a file for another processor, but not a damaged one."""
        if not disk.isfile(path) or not disk.access(path, os.R_OK):
            return False
        binary = self.binary(path)
        return binary is None or binary.machine == self._machine

    def needed(self, path: str) -> tuple[str, ...] | None:
        """Return the names that the file links to, or None if it can't be loaded."""
        binary = self.binary(path) if self.is_loadable(path) else None
        return binary.needed if binary else None

    def _read_or_none(self, path: str) -> Binary | None:
        try:
            return self.read(path) if disk.isfile(path) else None
        except DamagedBinary:
            return None


def resolve_folders(path: str, realpath: Callable[[str], str] = disk.realpath) -> str:
    """Resolve the links among a path's folders. The file keeps its name, which on Windows is spelt as it is on disk."""
    if os.name == "nt":
        return realpath(path)
    return os.path.join(realpath(os.path.dirname(path)), os.path.basename(path))
