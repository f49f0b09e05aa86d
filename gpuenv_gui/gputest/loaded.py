"""Holds the libraries that a framework really loaded against those that the check expected."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.results import LoadedLibrary
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import msg


def compared(framework: Framework | None, paths: Sequence[str]) -> tuple[LoadedLibrary, ...]:
    """Return the loaded libraries, each with the file that the check expected instead, if that is another."""
    expected = [(library.name, library.path) for library in framework.libraries if library.path] if framework else []

    def instead_of(path: str) -> str | None:
        # Linux names a loaded file with its links followed, and so with its whole version.
        name = os.path.basename(path)
        namesakes = [file for soname, file in expected if re.fullmatch(rf"(?i){re.escape(soname)}[.\d]*", name)]
        return None if any(_is_same(path, file) for file in namesakes) else next(iter(namesakes), None)

    return tuple(LoadedLibrary(path, instead_of(path)) for path in paths)


def unexpected_libraries(
    environment: Environment, framework: Framework, loaded: Iterable[LoadedLibrary]
) -> Iterator[Finding]:
    seen = [
        msg("{path} was loaded, and the check expected {expected}.", path=library.path, expected=library.instead_of)
        for library in dict.fromkeys(loaded)
        if library.instead_of
    ]
    if seen:
        title = msg("{framework} loaded other libraries than the check expected", framework=framework.title)
        advice = msg(
            "What the check says of those libraries is about other files. Look for what loads these first: another "
            "package, sitecustomize.py or a .pth file."
        )
        yield Finding("not-checked", "warning", "cuda", title, advice, tuple(seen), environment.python, framework.name)


def _is_same(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False
