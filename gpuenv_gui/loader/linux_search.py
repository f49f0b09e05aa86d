"""Where glibc's loader looks for a library, in order."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.elf import Elf, elf_or_none
from gpuenv_gui.model.snapshot import FoundBy

_DEFAULT_FOLDERS = ("/lib/{arch}-linux-gnu", "/usr/lib/{arch}-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib")

Chain = Sequence[str]  # the file that asks for a library, then the file that links to that one, and so on
Place = tuple[str, FoundBy]


class Search:
    """`machine` is the ELF number of the processor that the process runs on."""

    def __init__(self, host: Host, python: str, machine: int | None, architecture: str) -> None:
        self._host = host
        self.python = disk.realpath(python)
        self._machine = machine
        self.elf = cache(elf_or_none)
        # A process asks for some fifty libraries, in the same few folders.
        self._folders = cache(self._named_folders)
        self.tidy = partial(tidy, real=cache(disk.realpath))
        self._defaults = [str(host.system_path(folder.format(arch=architecture))) for folder in _DEFAULT_FOLDERS]

    def copies(self, name: str, chain: Chain) -> Iterator[Place]:
        return ((self.tidy(path), by) for path, by in self._places(name, chain) if self.is_loadable(path))

    def real(self, path: str) -> str:
        return disk.realpath(path) if disk.islink(path) else self.tidy(path)

    def is_loadable(self, path: str) -> bool:
        """The loader passes over a file for another processor, but stops at a damaged one."""
        if not disk.isfile(path) or not disk.access(path, os.R_OK):
            return False
        elf = self.elf(path)
        return elf is None or elf.machine == self._machine

    def needed(self, path: str) -> tuple[str, ...] | None:
        """None for a file that can't be loaded."""
        elf = self.elf(path) if self.is_loadable(path) else None
        return elf.needed if elf else None

    def reaches(self, path: str, chain: Chain) -> bool:
        """Whether a library at this path would be the one found, if it were there."""
        for place, _ in self._places(os.path.basename(path), chain):
            if self.tidy(place) == self.tidy(path):
                return True
            if self.is_loadable(place):
                return False
        return False

    def is_shadowed(self, path: str) -> bool:
        """Whether LD_LIBRARY_PATH offers another copy, which comes before any RUNPATH."""
        offered = (copy for copy, by in self.copies(os.path.basename(path), ()) if by == "LD_LIBRARY_PATH")
        return (copy := next(offered, None)) is not None and disk.realpath(copy) != disk.realpath(path)

    def _places(self, name: str, chain: Chain) -> Iterator[Place]:
        yield from ((os.path.join(folder, name), by) for folder, by in self._folders(tuple(chain)))
        yield from ((path, "system") for path in self._host.linker_cache.get(name, ()))
        yield from ((os.path.join(folder, name), "system") for folder in self._defaults)

    def _named_folders(self, chain: Chain) -> list[Place]:
        """Those that come before the system's own."""
        askers = [(path, self.elf(path) or Elf()) for path in (*chain, self.python)]
        asker, elf = askers[0]
        folders: list[Place] = []
        if elf.runpath is None:
            for path, each in askers:
                folders += [(_expand(folder, path), "RPATH") for folder in each.rpath if each.runpath is None]
        variable = self._host.environ.get("LD_LIBRARY_PATH", "")
        folders += [(os.path.abspath(folder), "LD_LIBRARY_PATH") for folder in re.split("[:;]", variable) if folder]
        folders += [(_expand(folder, asker), "RUNPATH") for folder in elf.runpath or ()]
        return folders


def tidy(path: str, real: Callable[[str], str] = disk.realpath) -> str:
    """Links among its folders are resolved; the file keeps its name, which on Windows is spelt as it is on disk."""
    if os.name == "nt":
        return real(path)
    return os.path.join(real(os.path.dirname(path)), os.path.basename(path))


def _expand(folder: str, asker: str) -> str:
    return re.sub(r"\$ORIGIN\b|\$\{ORIGIN\}", lambda _: os.path.dirname(asker), folder)
