"""A view of the disk as it will be once files have been moved in and out. Nothing is moved or copied to make it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")

_MOST_LINKS = 40
_ON_LINKS = (os.readlink, os.path.islink, os.path.lexists)  # calls that don't follow one


class Overlay:
    """`arriving` maps each future path to where that file or folder is now. Paths hold no links among their folders."""

    def __init__(self, arriving: Mapping[Path, Path], leaving: Iterable[Path]) -> None:
        self._real_folder = cache(os.path.realpath)
        # What leaves is looked for under a name that nothing has.
        self._places = {os.path.normcase(path): f"{path} (removed)" for path in leaving}
        self._added: dict[str, set[str]] = defaultdict(set)
        for path, now in arriving.items():
            self._places[os.path.normcase(path)] = str(now)
            self._added[os.path.normcase(path.parent)].add(path.name)

    def call(self, call: Callable[..., T], path: str | os.PathLike[str], *arguments: object) -> T:
        """Make a file call that only reads, and return what it would once the files have moved."""
        name = os.fspath(path)
        for replaced, own in ((os.listdir, self._listdir), (os.path.realpath, self._realpath)):
            if call is replaced:
                return cast(T, own(name))
        now = self._entry(name) if call in _ON_LINKS else self._content(name)
        return call(Path(now) if isinstance(path, Path) else now, *arguments)

    def _entry(self, path: str) -> str:
        """Return where the thing is now that will have this path. If that is a link, it is not followed."""
        return self._places.get(os.path.normcase(self._with_real_folder(path)), path)

    def _content(self, path: str) -> str:
        """Return where the thing is now that this path will lead to."""
        return self._entry(self._realpath(path) if self._is_link(path) else path)

    def _realpath(self, path: str) -> str:
        for _ in range(_MOST_LINKS):
            path = self._with_real_folder(path)
            if not self._is_link(path):
                break
            path = os.path.join(os.path.dirname(path), os.readlink(self._entry(path)))
        return path if os.path.normcase(path) in self._places else os.path.realpath(path)

    def _listdir(self, path: str) -> list[str]:
        folder = self._realpath(path)
        names = os.listdir(self._content(folder))
        staying = (name for name in names if os.path.normcase(os.path.join(folder, name)) not in self._places)
        return [*staying, *self._added.get(os.path.normcase(folder), ())]

    def _is_link(self, path: str) -> bool:
        return os.path.islink(self._entry(path))

    def _with_real_folder(self, path: str) -> str:
        folder, name = os.path.split(path)
        return self._real_folder(path) if name in ("", ".", "..") else os.path.join(self._real_folder(folder), name)
