"""Works out which DLLs one Windows process would load, without loading any."""

import os
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import Literal

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.linux_search import Place, tidy
from gpuenv_gui.loader.pe import Pe, pe_or_none, read_pe
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, FoundBy

# "plain" is LoadLibrary. "beside" is the same with the DLL's own folder for the program's. "safe" is how Python loads
# from 3.8 on: the DLL's own folder and those given to os.add_dll_directory count, and PATH does not.
Order = Literal["plain", "beside", "safe"]
_PROVIDED_BY_WINDOWS = ("api-ms-", "ext-ms-")


class Dll(Record, frozen=True):
    name: str
    asker: str
    path: str | None = None
    found_by: FoundBy | None = None
    pe: Pe | None = None  # None when it is missing or damaged
    hides: tuple[str, ...] = ()


class Process:
    """As in a real one, the first DLL loaded under a name keeps it, whichever folder the next is asked for from."""

    def __init__(self, host: Host, environment: Environment, opener: str) -> None:
        self.opener = tidy(opener)
        self._machine = read_pe(opener).machine
        self.pe = cache(pe_or_none)
        # A venv's python.exe only starts the real one.
        program = environment.markers.get("base_executable") or environment.python
        self._program_folder = os.path.dirname(program)
        self._windows = host.windows_folder
        # The Microsoft Store's Python is a packaged app, and Windows searches no PATH for those.
        self.path = [] if "\\windowsapps\\" in program.lower() else host.dll_path()
        self.conda_folder = os.path.join(self._program_folder, "Library", "bin")
        self.added = [self.conda_folder]  # conda's Python adds it as it starts
        self.python_order: Order = "safe" if environment.markers["python_version"] not in ("3.6", "3.7") else "beside"
        self._loaded: dict[str, Dll] = {}
        self._used: list[str] = []
        self.preload(program, "system", "plain")

    def preload(self, path: str, by: FoundBy, order: Order | None = None) -> bool:
        """Opens a file by its path, whether or not the framework goes on to use it."""
        if loadable := self.is_loadable(path):
            self._load(os.path.basename(path), (tidy(path), by), order or self.python_order)
        return loadable

    def use_file(self, path: str, order: Order | None = None) -> None:
        """One of the framework's own binaries."""
        read_pe(path)
        if self.preload(path, "framework", order):
            self._used.append(os.path.basename(path).lower())

    def load(self, name: str, order: Order = "plain") -> None:
        self._load(name, None, order)
        self._used.append(name.lower())

    def path_of(self, name: str) -> str | None:
        """Return the file that is loaded under this name, if any."""
        dll = self._loaded.get(name.lower())
        return dll.path if dll else None

    def in_use(self) -> list[Dll]:
        """What the framework asks for, and all that those import."""
        found: dict[str, Dll] = {}
        pending = deque(self._used)
        while pending:
            name = pending.popleft()
            if name not in found and (dll := self._loaded.get(name)):
                found[name] = dll
                pending.extendleft(reversed(dll.pe.imports if dll.pe else ()))
        return list(found.values())

    def copies(self, name: str, order: Order, beside: str | None = None) -> Iterator[Place]:
        for folder, by in self._folders(order, beside):
            if self.is_loadable(path := os.path.join(folder, name)):
                yield tidy(path), by

    def is_loadable(self, path: str) -> bool:
        """Windows passes over a DLL for another processor, but stops at a damaged one."""
        if not disk.isfile(path):
            return False
        pe = self.pe(path)
        return pe is None or pe.machine == self._machine

    def _load(self, name: str, first: Place | None, order: Order) -> None:
        """The order that the first DLL is asked for by holds for all that it imports."""
        beside = os.path.dirname(first[0]) if first else None
        pending = deque([(name, self.opener, first)])
        while pending:
            name, asker, first = pending.popleft()
            known = self._loaded.get(name.lower())
            if (known and known.path) or name.startswith(_PROVIDED_BY_WINDOWS):
                continue
            dll = self._loaded[name.lower()] = self._find(name, asker, first, order, beside)
            if dll.path and dll.pe and not self._is_part_of_windows(dll):
                pending += [(imported, dll.path, None) for imported in dll.pe.imports]

    def _find(self, name: str, asker: str, first: Place | None, order: Order, beside: str | None) -> Dll:
        # For a DLL opened by its path, the hidden copies are those that a bare name would have led to.
        searched = self.copies(name, "plain") if first else self.copies(name, order, beside)
        copies: dict[str, Place] = {}
        for copy in (*filter(None, [first]), *searched):
            copies.setdefault(os.path.normcase(disk.realpath(copy[0])), copy)
        if not copies:
            return Dll(name, asker)
        (path, by), *hidden = copies.values()
        return Dll(name, asker, path, by, self.pe(path), tuple(each for each, _ in hidden))

    def _is_part_of_windows(self, dll: Dll) -> bool:
        """People also copy NVIDIA's DLLs, and the Visual C++ runtime installs, into System32."""
        return dll.found_by == "system" and not dll.name.lower().startswith(("cu", "nv", "msvcp", "python"))

    def _folders(self, order: Order, beside: str | None) -> Iterator[tuple[str, FoundBy]]:
        system32 = str(self._windows / "System32")
        if beside and order != "plain":
            yield beside, "framework"
        if order != "beside" or not beside:
            yield self._program_folder, "program"
        if order == "safe":
            yield from ((folder, "framework") for folder in self.added)
            yield system32, "system"
            return
        # The working folder would come next, but that of the user's program is not known.
        yield from ((system32, "system"), (str(self._windows / "System"), "system"), (str(self._windows), "system"))
        yield from ((folder, "PATH") for folder in self.path)
