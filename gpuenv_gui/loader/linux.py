"""Works out which files one process would load, without loading any."""

import os
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library
from gpuenv_gui.loader.elf import Elf, read_elf
from gpuenv_gui.loader.linux_search import Chain, Place, Search, tidy
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import FoundBy, Library


class Loaded(Record, frozen=True):
    name: str
    asker: str
    chain: tuple[str, ...] = ()  # its own path comes first; empty when it is missing
    found_by: FoundBy | None = None
    elf: Elf | None = None  # None when it is missing or damaged
    hides: tuple[str, ...] = ()

    @property
    def path(self) -> str | None:
        return self.chain[0] if self.chain else None


class Loader:
    """As in a real process, the first file loaded under a name keeps it.

    `framework_library` is the framework's file that uses CUDA; DamagedElf is raised if that can't be read.
    """

    def __init__(self, host: Host, python: str, framework_library: str, architecture: str) -> None:
        self.opener = tidy(framework_library)
        self.search = Search(host, python, read_elf(framework_library).machine, architecture)
        self._loaded: dict[str, Loaded] = {}
        self._used: list[str] = []
        for entry in filter(None, re.split(r"[:\s]+", host.environ.get("LD_PRELOAD", ""))):
            found = entry if "/" in entry else next((path for path, _ in self.search.copies(entry, ())), "")
            self.preload(found, "LD_PRELOAD")
        self.preload(self.search.python, "system")

    def preload(self, path: str, by: FoundBy) -> str | None:
        """Opens a file by its path, whether or not the framework goes on to use it. Returns its name."""
        if not self.search.is_loadable(path):
            return None
        elf = self.search.elf(path)
        name = (elf and elf.soname) or os.path.basename(path)
        self._load(name, (self.opener,), (self.search.tidy(path), by))
        return name

    def use_file(self, path: str) -> None:
        """One of the framework's own binaries, as Python imports it."""
        read_elf(path)
        self._used += filter(None, [self.preload(path, "framework")])

    def load(self, name: str, asker: str | None = None, first: Place | None = None) -> Loaded:
        """As dlopen does. `first` is a path that the framework tries before the bare name."""
        asker = asker or self.opener
        chain = next((each.chain for each in self._loaded.values() if each.path == asker), (asker,))
        self._load(name, chain, first if first and self.search.is_loadable(first[0]) else None)
        self._used.append(name)
        return self._loaded[name]

    def in_use(self) -> list[Loaded]:
        """What the framework asks for, and all that those link to."""
        found: dict[str, Loaded] = {}

        def follow(name: str) -> None:
            if name not in found:
                found[name] = loaded = self._loaded[name]
                for needed in loaded.elf.needed if loaded.elf else ():
                    follow(needed)

        for name in self._used:
            follow(name)
        return list(found.values())

    def cuda_libraries(self) -> Iterator[Library]:
        for each in self.in_use():
            if component := component_of_library(each.name):
                soname = each.elf.soname if each.elf and each.elf.soname != each.name else None
                yield Library(
                    each.name,
                    component.name,
                    "found" if each.elf else "damaged" if each.path else "missing",
                    each.path,
                    each.found_by,
                    hides=each.hides,
                    soname=soname,
                )

    def would_choose(self, path: str) -> bool:
        """Whether the framework, asking by name, would get a library at this path if it were there."""
        loaded = self._loaded.get(os.path.basename(path))
        if loaded and loaded.found_by in ("LD_PRELOAD", "hook"):
            return loaded.path == self.search.tidy(path)
        return self.search.reaches(path, (self.opener,))

    def _load(self, name: str, chain: Chain, first: Place | None) -> None:
        """Breadth first, as glibc does. Only a linked library inherits the RPATH of those that brought it in."""
        pending = deque([(name, tuple(chain), first, False)])
        while pending:
            name, chain, first, linked = pending.popleft()
            if name in self._loaded and (self._loaded[name].path or linked):
                continue
            loaded = self._loaded[name] = self._find(name, chain, first, chain if linked else ())
            if loaded.elf:
                if loaded.elf.soname:
                    self._loaded.setdefault(loaded.elf.soname, loaded)
                pending += [(needed, loaded.chain, None, True) for needed in loaded.elf.needed]

    def _find(self, name: str, chain: Chain, first: Place | None, inherited: Chain) -> Loaded:
        searched = self.search.copies(name, chain)
        # Hidden copies are of interest for CUDA's libraries only.
        rest = searched if component_of_library(name) else islice(searched, 0 if first else 1)
        copies: dict[str, Place] = {}
        for copy in (*filter(None, [first]), *rest):
            copies.setdefault(self.search.real(copy[0]), copy)
        if not copies:
            return Loaded(name, chain[0])
        (path, by), *hidden = copies.values()
        path = self.search.tidy(path)
        return Loaded(name, chain[0], (path, *inherited), by, self.search.elf(path), tuple(each for each, _ in hidden))
