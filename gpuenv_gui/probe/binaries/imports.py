"""Whether the libraries that would be loaded define the functions that a package's binaries import."""

import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.knowledge.components import is_nvidia_library
from gpuenv_gui.loader import symbols
from gpuenv_gui.loader.pe import Pe
from gpuenv_gui.loader.process import Loaded, Loader
from gpuenv_gui.model.snapshot import Library, MissingSymbols
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.probe.binaries.inventory import is_of_framework
from gpuenv_gui.probe.binaries.source import Source
from gpuenv_gui.probe.package_probe import probe_of

# How the functions of the libraries begin that gain new ones within a major release.
_FUNCTIONS = {
    "cudart": rb"^(__)?cuda[A-Z]",
    "cublas": rb"^cublas[A-Z]",
    "cusparse": rb"^cusparse(?!Lt)[A-Z]",
    "cusolver": rb"^cusolver(?!Mg)[A-Z]",
    "nvrtc": rb"^nvrtc[A-Z]",
    "cudnn": rb"^cudnn[A-Z]",
}
_LONGEST_EXAMPLE = 200


class Imports:
    """The imports of the package's `own` files. It may have opened any of its other binaries, the `siblings`, first."""

    def __init__(self, loader: Loader, own: list[str], siblings: list[str]) -> None:
        self._loader, self._siblings, self._used = loader, siblings, loader.in_use()
        paths = set(map(loader.search.resolve_folders, own))
        self._own = [file for file in self._used if file.path in paths]

    def missing_from_framework(self, source: Source) -> Iterator[MissingSymbols]:
        # Another extension's library, which is not found, may be the one that defines them.
        if any(file.path is None and EXTENDED_FRAMEWORK in file.name for file in self._used):
            return
        for file in self._own:
            if names := self._undefined_by_framework(file):
                # Python's import and ctypes bind every symbol at once, unless they are told otherwise.
                is_lazy = not isinstance(file.binary, Pe) and symbols.can_bind_lazily(file.chain[0], names)
                is_lazy = is_lazy and source.has(r"setdlopenflags\(.{0,80}RTLD_LAZY")
                example = min(names, key=len).decode("ascii", "replace")[:_LONGEST_EXAMPLE]
                yield MissingSymbols(file.chain[0], EXTENDED_FRAMEWORK, len(names), example, is_lazy)

    def checked(self, library: Library) -> Library:
        """Note the file, if any, that was built with a later CUDA and calls a function which this copy lacks."""
        if library.path is None or library.component not in _FUNCTIONS or library.lacks_symbols_for:
            return library
        if any(file.binary is None and is_nvidia_library(file.name) for file in self._used):
            return library
        callers = (file for file in self._own if library.name.lower() in map(str.lower, file.needed))
        unserved = (file.path for file in callers if self._undefined_by_nvidia(file, library, library.path))
        return replace(library, lacks_symbols_for=next(unserved, None))

    def _undefined_by_framework(self, file: Loaded) -> list[bytes]:
        linked = [dll for dll in map(self._loader.get, filter(is_of_framework, file.needed)) if dll and dll.path]
        if not linked:
            return []
        if isinstance(file.binary, Pe):
            missing = (symbols.undefined_in_pe(file.chain[0], dll.name.lower(), dll.chain[0]) for dll in linked)
            return [name for names in missing for name in names]
        loaded = sorted(self._loader.files(), key=lambda path: not is_of_framework(os.path.basename(path)))
        others = (path for path in (*loaded, *self._siblings) if path != self._loader.search.program)
        libraries = (path for path in others if not is_nvidia_library(os.path.basename(path)))
        return symbols.undefined_in_elf(file.chain[0], re.compile(probe_of(EXTENDED_FRAMEWORK).symbols), libraries)

    def _undefined_by_nvidia(self, file: Loaded, library: Library, path: str) -> list[bytes]:
        if isinstance(file.binary, Pe):
            return symbols.undefined_in_pe(file.chain[0], library.name.lower(), path)
        libraries = [path, *(other.path for other in self._used if other.path and other.binary)]
        return symbols.undefined_in_elf(file.chain[0], re.compile(_FUNCTIONS[library.component]), libraries)
