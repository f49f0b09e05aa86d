"""Programs that a scan comes across. It reads them, and runs one only if the user put it on their own PATH."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text, real_key
from gpuenv_gui.host.system import Host

_TIME_LIMIT = 10
LARGEST_WRAPPER = 10_000
_DEEPEST_WRAPPER = 4


def is_script(path: str | Path) -> bool:
    try:
        with disk.open_binary(path) as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def is_on_path(host: Host, program: str) -> bool:
    """Tell whether typing its name could run it. A relative entry names whichever folder is checked, so none counts."""
    folder = real_key(os.path.dirname(program))
    return any(os.path.isabs(entry) and real_key(entry) == folder for entry in host.search_path())


def program_version(host: Host, program: str, in_file: Callable[[str], str | None], banner: str) -> str | None:
    """Read a version with `in_file` from the program, or from the one that it hands over to.

    Failing that, one on the user's own PATH is asked, and `banner` is the pattern for its answer.
    """
    chain = list(islice(_call_chain(host, program), _DEEPEST_WRAPPER))
    for file in chain:
        with contextlib.suppress(OSError, ValueError):  # unreadable, or empty
            if version := in_file(file):
                return version
    # `host` may have a found environment activated, whose scripts can put anything on PATH or in LD_PRELOAD.
    own = host.with_variables(host.inherited, ())
    chosen = next((file for file in chain if is_on_path(own, file)), None)
    found = re.search(banner, own.run([chosen, "--version"], _TIME_LIMIT).stdout) if chosen else None
    return found[1] if found else None


def _call_chain(host: Host, program: str | None) -> Iterator[str]:
    while program and disk.isfile(program) and disk.access(program, os.X_OK):
        yield program
        program = _wrapped_program(host, program)


def _wrapped_program(host: Host, program: str) -> str | None:
    """Return the program of the same name, perhaps with a version after it, that a wrapper script or ccache calls."""
    name, real = os.path.basename(program), disk.realpath(program)
    candidates: list[str | None] = []
    if os.path.basename(real) in ("ccache", "sccache"):
        candidates += (os.path.join(folder, name) for folder in host.search_path())
    elif disk.getsize(real) < LARGEST_WRAPPER and is_script(real):
        code = re.sub(r"""(?m)^\s*#.*|["']""", "", read_text(real) or "")
        code = re.sub(r"\$\(dirname [^()]*(\([^()]*\))?\)", lambda _: os.path.dirname(real), code)
        for word in re.findall(r"[^\s=;()]+", code):
            if re.fullmatch(rf"{re.escape(name)}(-\d+)?", word.rpartition("/")[2]):
                candidates.append(str(host.expanded(word)) if "/" in word else host.which(word))
    return next((path for path in candidates if path and disk.isfile(path) and disk.realpath(path) != real), None)
