"""Where glibc's loader looks for a library, in order."""

import os
import re
from collections.abc import Iterator
from functools import cache

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.elf import Elf, elf_or_none, read_elf
from gpuenv_gui.loader.search import Chain, Order, Place, Search

_DEFAULT_FOLDERS = ("/lib/{arch}-linux-gnu", "/usr/lib/{arch}-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib")


class LinuxSearch(Search):
    read = staticmethod(read_elf)

    def __init__(self, host: Host, python: str, machine: int | None, architecture: str) -> None:
        super().__init__(disk.realpath(python), machine)
        self._host = host
        self._folders = cache(self._configured_folders)
        self._defaults = [str(host.system_path(folder.format(arch=architecture))) for folder in _DEFAULT_FOLDERS]

    def candidates(self, name: str, chain: Chain, order: Order, beside: str | None) -> Iterator[Place]:
        yield from ((os.path.join(folder, name), found_by) for folder, found_by in self._folders(chain))
        yield from ((path, "system") for path in self._host.linker_cache.get(name, ()))
        yield from ((os.path.join(folder, name), "system") for folder in self._defaults)

    def startup_files(self) -> Iterator[Place]:
        for entry in filter(None, re.split(r"[:\s]+", self._host.environ.get("LD_PRELOAD", ""))):
            if "/" in entry:
                yield entry, "LD_PRELOAD"
            elif found := next(self.copies(entry), None):
                yield found[0], "LD_PRELOAD"
        yield from super().startup_files()

    def _configured_folders(self, chain: Chain) -> list[Place]:
        """Return the folders that come before the system's own."""
        askers = [(path, elf_or_none(path) or Elf()) for path in (*chain, self.program)]
        asker, asker_elf = askers[0]
        folders: list[Place] = []
        if asker_elf.runpath is None:
            for path, elf in askers:
                folders += [(_expand(folder, path), "RPATH") for folder in elf.rpath if elf.runpath is None]
        variable = self._host.environ.get("LD_LIBRARY_PATH", "")
        folders += [(os.path.abspath(folder), "LD_LIBRARY_PATH") for folder in re.split("[:;]", variable) if folder]
        folders += [(_expand(folder, asker), "RUNPATH") for folder in asker_elf.runpath or ()]
        return folders


def _expand(folder: str, asker: str) -> str:
    return re.sub(r"\$ORIGIN\b|\$\{ORIGIN\}", lambda _: os.path.dirname(asker), folder)
