"""Makes sure that the binaries which the check chose for a package really load."""

import ctypes
import os
import re
import sys
from typing import Any, Dict, List, Set, Tuple

from gpu_checks.loaded import loaded_files

_LOAD_WITH_ALTERED_SEARCH_PATH = 0x8


class Binaries:
    """Make this before the package is imported, so that it sees which of them the package tries to open."""

    def __init__(self, paths: List[str]) -> None:
        self._paths = paths
        self._tried: Set[str] = set()
        if paths and sys.version_info >= (3, 8):
            sys.addaudithook(self._note)

    def _note(self, event: str, arguments: Tuple[Any, ...]) -> None:
        if event in ("ctypes.dlopen", "import"):
            path = arguments[1 if event == "import" else 0]
            if isinstance(path, (str, bytes, os.PathLike)):
                self._tried.add(os.fsdecode(path))

    def raise_swallowed_failure(self) -> None:
        """Raise the loader's own error for a binary that the package tried to open, and then did without."""
        tried = set(map(_canonical, list(self._tried)))
        for path in self._not_loaded():
            if _canonical(path) in tried:
                _open(path)

    def load_the_rest(self, preloaded: List[str]) -> None:
        """Open those that the package leaves until they are used.

        `preloaded` are libraries that its own code would load first, and which are loaded here only if need be.
        """
        if not _open_all(self._not_loaded()):
            return
        _open_all(preloaded)
        for error in _open_all(self._not_loaded()).values():
            raise error

    def _not_loaded(self) -> List[str]:
        if not self._paths:
            return []
        loaded = {_canonical(path) for path in set(loaded_files()) if os.path.isabs(path)}
        chosen = {_canonical(path): path for path in self._paths}
        # Where the package took its build for another CUDA, a second one could clash with that.
        replaced = {_without_numbers(path) for path in loaded if path not in chosen}
        return [path for real, path in chosen.items() if real not in loaded and _without_numbers(real) not in replaced]


def open_by_name(names: List[str], preloaded: List[str]) -> None:
    """Ask for libraries as native code does when it first computes. `preloaded` is as in `load_the_rest`."""
    for name in names:
        try:
            _open_name(name)
        except OSError:
            _open_all(preloaded)
            _open_name(name)


def _open_name(name: str) -> None:
    if os.name == "nt" and sys.version_info >= (3, 8):
        ctypes.CDLL(name, winmode=0)  # Windows' own order, which includes PATH
    else:
        ctypes.CDLL(name)


def _open_all(paths: List[str]) -> Dict[str, OSError]:
    """Open them in whichever order works, since one may need another. Return the errors of those that never do."""
    errors: Dict[str, OSError] = {}
    for path in paths:
        try:
            _open(path, anywhere=True)
        except OSError as error:
            errors[path] = error
    return _open_all(list(errors)) if 0 < len(errors) < len(paths) else errors


def _open(path: str, *, anywhere: bool = False) -> None:
    """Open it as Python does. With `anywhere`, Windows may also search PATH, as it does for native code."""
    try:
        ctypes.CDLL(path)
    except OSError:
        if not (anywhere and os.name == "nt" and sys.version_info >= (3, 8)):
            raise
        ctypes.CDLL(path, winmode=_LOAD_WITH_ALTERED_SEARCH_PATH)


def _canonical(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


def _without_numbers(path: str) -> str:
    return re.sub(r"\d{2,}", "", path)
