"""Works out which files one process would load, on Linux or on Windows, without loading any."""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterable

from gpuenv_gui.host.safe_reads import real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.binary import Binary
from gpuenv_gui.loader.linux import LinuxSearch
from gpuenv_gui.loader.search import Chain, Order, Place, Search, resolve_folders
from gpuenv_gui.loader.windows import WindowsSearch
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, FoundBy


class Loaded(Record, frozen=True):
    """The answer to a request for a library."""

    name: str
    asker: str
    chain: Chain = ()  # its own path comes first; empty when it is missing
    found_by: FoundBy | None = None
    binary: Binary | None = None  # None when it is missing or damaged
    hides: tuple[str, ...] = ()

    @property
    def path(self) -> str | None:
        return self.chain[0] if self.chain else None

    @property
    def needed(self) -> tuple[str, ...]:
        return self.binary.needed if self.binary else ()

    @property
    def is_damaged(self) -> bool:
        return self.path is not None and self.binary is None


def search_for(host: Host, environment: Environment, binary: str) -> Search:
    """Return the search of a Python that can load this binary. Raise DamagedBinary if it can't be read."""
    if host.system == "windows":
        return WindowsSearch(host, environment, WindowsSearch.read(binary).machine)
    machine = LinuxSearch.read(binary).machine
    return LinuxSearch(host, environment.python, machine, environment.markers["platform_machine"])


class Loader:
    """One process of an environment's Python. As in a real one, the first file loaded under a name keeps it.

    `opener` is the package's file that asks for libraries by name. DamagedBinary is raised if that can't be read.
    """

    def __init__(self, host: Host, environment: Environment, opener: str) -> None:
        self.opener = resolve_folders(opener)
        self.search = search_for(host, environment, opener)
        self._loaded: dict[str, Loaded] = {}  # by name, which on Windows is in lower case
        self._used: list[str] = []
        self.is_judged_elsewhere: Callable[[str], bool] = lambda name: False  # so what it links to is not in use here
        for path, found_by in self.search.startup_files():
            self.preload(path, found_by, "plain")

    def branch(self, opener: str) -> "Loader":
        """Return a copy of this process in which another package goes on. Nothing in it counts as used yet."""
        other = copy.copy(self)
        other.opener, other.search = resolve_folders(opener), copy.copy(self.search)
        other.search.path_folders = list(self.search.path_folders)
        other.search.added_folders = list(self.search.added_folders)
        other._loaded = {name: loaded for name, loaded in self._loaded.items() if loaded.path}
        other._used = []
        return other

    def take_over(self, other: "Loader") -> None:
        """Go on as if what the other process has loaded were loaded now. A name that was not found stays so."""
        self._loaded = {name: loaded for name, loaded in other._loaded.items() if loaded.path} | self._loaded
        self.search.path_folders[:0] = other.search.path_folders
        self.search.added_folders += other.search.added_folders

    def files(self) -> list[str]:
        """Return the paths of all that is loaded, used or not."""
        return list(dict.fromkeys(loaded.path for loaded in self._loaded.values() if loaded.path and loaded.binary))

    def preload(self, path: str, found_by: FoundBy, order: Order | None = None) -> str | None:
        """Open a file by its path without counting it as used, and return the name that it is loaded under."""
        if not self.search.is_loadable(path):
            return None
        binary = self.search.binary(path)
        name = (binary and binary.soname) or os.path.basename(path)
        place = self.search.resolve_folders(path), found_by
        self._load(name, (self.opener,), place, order or self.search.python_order)
        return name

    def use_file(self, path: str, order: Order | None = None) -> None:
        """Load one of the package's own binaries, as Python imports it. Raise DamagedBinary if it can't be read."""
        self.search.read(path)
        if name := self.preload(path, "framework", order):
            self._used.append(name)

    def load(self, name: str, order: Order = "plain", *, asker: str | None = None, first: str | None = None) -> None:
        """Ask by name, as dlopen and LoadLibrary do. `first` is a path that the package tries before the bare name."""
        asker = asker or self.opener
        chain = next((loaded.chain for loaded in self._loaded.values() if loaded.path == asker), (asker,))
        self._load(name, chain, (first, "framework") if first and self.search.is_loadable(first) else None, order)
        self._used.append(name)

    def get(self, name: str) -> Loaded | None:
        """Return the answer to the request for this name, if there has been one."""
        return self._loaded.get(os.path.normcase(name))

    def in_use(self) -> list[Loaded]:
        """Return what the package asks for and all that those link to, each after its first user."""
        found: dict[str, Loaded] = {}
        pending = self._used[::-1]
        while pending:
            name = os.path.normcase(pending.pop())
            if name not in found and (loaded := self.get(name)):
                found[name] = loaded
                pending += () if self.is_judged_elsewhere(name) else reversed(loaded.needed)
        return list(found.values())

    def would_choose(self, path: str) -> bool:
        """Return whether the package, asking by name, would get a library at this path if it were there."""
        name, wanted = os.path.basename(path), self.search.resolve_folders(path)
        loaded = self.get(name)
        if loaded and loaded.found_by in ("LD_PRELOAD", "hook"):
            return loaded.path == wanted
        for candidate, _ in self.search.candidates(name, (self.opener,), "plain", None):
            if self.search.resolve_folders(candidate) == wanted:
                return True
            if self.search.is_loadable(candidate):
                return False
        return False

    def _load(self, name: str, chain: Chain, first: Place | None, order: Order) -> None:
        """Load a file and, breadth first, all that it links to. The order that it is asked for by holds for all."""
        beside = os.path.dirname(first[0]) if first else None
        pending = deque([(name, chain, first, False)])
        while pending:
            name, chain, first, linked = pending.popleft()
            if self._is_settled(name, linked):
                continue
            # A file that is opened by its path hides those that a bare name would have led to.
            copies = self.search.copies(name, chain, "plain" if first else order, beside)
            places = [first, *copies] if first else copies
            # Only a linked library inherits the RPATH of those that brought it in.
            loaded = self._choose(name, chain[0], places, inherited=chain if linked else ())
            self._loaded[os.path.normcase(name)] = loaded
            if loaded.binary and loaded.binary.soname:
                self._loaded.setdefault(loaded.binary.soname, loaded)
            if not self.search.is_part_of_system(name, loaded.found_by):
                pending += [(needed, loaded.chain, None, True) for needed in loaded.needed]

    def _is_settled(self, name: str, linked: bool) -> bool:
        """Return whether a request for this name is answered without a search."""
        known = self.get(name)
        if known is None:
            return name.startswith(self.search.built_in)
        return known.path is not None or (linked and not self.search.retries_missing)

    def _choose(self, name: str, asker: str, places: Iterable[Place], inherited: Chain) -> Loaded:
        distinct: dict[str, Place] = {}
        for place in places:
            distinct.setdefault(real_key(place[0]), place)
        if not distinct:
            return Loaded(name, asker)
        (path, found_by), *hidden = distinct.values()
        path = self.search.resolve_folders(path)
        hides = tuple(other for other, _ in hidden)
        return Loaded(name, asker, (path, *inherited), found_by, self.search.binary(path), hides)
