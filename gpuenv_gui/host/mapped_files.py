"""Which running Linux programs have a library loaded."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from gpuenv_gui.host.safe_reads import children


def loaded_by(paths: Iterable[Path]) -> dict[Path, dict[int, str]]:
    """Return, for each of these files that is loaded, the programs' names by process ID. Other users' are missing.

    Files are told apart by path, so one that another environment shares by a hard link does not count.
    """
    wanted = {os.fsencode(path): path for path in paths}
    found: dict[Path, dict[int, str]] = {}
    for process in children("/proc") if wanted else ():
        if process.name.isdecimal() and int(process.name) != os.getpid():
            with contextlib.suppress(OSError):  # it has ended, or is not ours
                mapped = {line.split(None, 5)[-1] for line in (process / "maps").read_bytes().splitlines()}
                for name in mapped & wanted.keys():
                    program = os.fsdecode((process / "comm").read_bytes().strip())
                    found.setdefault(wanted[name], {})[int(process.name)] = program
    return found
