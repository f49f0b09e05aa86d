"""Telling an environment's folder and its interpreter, also when they are broken."""

import errno
import os
import re
import sys
from pathlib import Path

from gpuenv_gui.host.system import children, real_key
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.settings_files import read_settings

PROJECT_ENVIRONMENTS = (".venv", "venv", "env", ".env", ".conda")
MOST_FOLDERS = 500
_INTERPRETER_NAME = re.compile(r"(python|pypy)[\d.]*[a-z]?(-dbg)?(\.exe)?", re.IGNORECASE)
_IN_A_PREFIX = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe", "python", "python3")
_IN_A_WINDOWS_PREFIX = ("Scripts/python.exe", "python.exe", "bin/python.exe")


def is_named_like_python(path: Path) -> bool:
    """Anything else could be a program that does harm when run."""
    return any(_INTERPRETER_NAME.fullmatch(os.path.basename(each)) for each in (path, os.path.realpath(path)))


def is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or conda.is_environment(folder)


def first_file(folder: Path, names: tuple[str, ...]) -> str | None:
    return next((str(folder / name) for name in names if os.path.isfile(folder / name)), None)


def interpreter_in(prefix: Path) -> str | None:
    """For a dead environment, where its interpreter should be."""
    on_windows = sys.platform == "win32"
    if python := first_file(prefix, _IN_A_WINDOWS_PREFIX if on_windows else _IN_A_PREFIX):
        return python
    expected = prefix / ("Scripts/python.exe" if os.path.isdir(prefix / "Scripts") else "bin/python")
    if on_windows and conda.is_environment(prefix):
        expected = prefix / "python.exe"
    had_python = (
        os.path.islink(expected)
        or os.path.isfile(prefix / "pyvenv.cfg")
        or bool(children(prefix / "conda-meta", r"python-\d.*"))
    )
    return str(expected) if had_python else None


def is_blocked(folder: Path) -> bool:
    """Whether it is there, but can't be entered and listed."""
    if os.path.isdir(folder):
        return not os.access(folder, os.R_OK | os.X_OK)
    return os.path.islink(folder) and not os.path.exists(folder)


def identity(python: str) -> str:
    """The same for every path to one environment. Environments share their base's executable."""
    folder = Path(python).parent
    prefix = next(filter(is_environment, (folder, folder.parent)), None)
    return real_key(prefix or python)


def why_dead(python: str) -> Text | None:
    """As a clause; None if it is worth running."""
    try:
        os.stat(python)
    except OSError as error:
        if error.errno == errno.ELOOP:
            return msg("it is a link that leads back to itself")
        if error.errno != errno.ENOENT:
            return msg("it can't be reached ({cause})", cause=error.strerror)
        if os.path.islink(python):
            return msg("it links to a Python that no longer exists ({target})", target=os.path.realpath(python))
        return msg("the interpreter's file is missing")
    return msg("this account may not look inside that folder") if os.path.isdir(python) else _why_orphaned(Path(python))


def _why_orphaned(python: Path) -> Text | None:
    """A venv on Windows has no link that could dangle: its python.exe starts the one in the folder `home`."""
    settings = read_settings(python.parent.parent / "pyvenv.cfg") if python.suffix.lower() == ".exe" else None
    home = re.search(r"^home[ \t]*=[ \t]*(\S.*?)[ \t]*$", settings or "", re.MULTILINE)
    if sys.platform == "win32" and home and not any(map(is_named_like_python, children(home[1]))):
        return msg("it was made from a Python that no longer exists ({target})", target=home[1])
    return None
