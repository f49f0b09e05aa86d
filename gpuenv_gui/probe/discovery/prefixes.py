"""Recognizes an environment's folder and its interpreter, also when they are broken."""

import errno
import os
import re
import sys
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, real_key
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.settings_files import read_settings

PROJECT_ENVIRONMENTS = (".venv", "venv", "env", ".env", ".conda")
_INTERPRETER_NAME = re.compile(r"(python|pypy)[\d.]*[a-z]?(-dbg)?(\.exe)?", re.IGNORECASE)
_IN_A_PREFIX = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe", "python", "python3")
_IN_A_WINDOWS_PREFIX = ("Scripts/python.exe", "python.exe", "bin/python.exe")
_OFFLINE, _RECALL_ON_OPEN, _RECALL_ON_DATA_ACCESS = 0x1000, 0x40000, 0x400000


class Reference(Record, frozen=True):
    """The Python that one settings file names for a project."""

    file: Path
    name: str | None  # as the file has it; None if the file can't be read
    path: Path | None  # an interpreter or an environment, which may be gone; None if the name is unknown here
    remote: bool = False  # on another computer, or in a container


def is_named_like_python(path: Path) -> bool:
    """Return whether the file or its target has an interpreter's name. Anything else might do harm when run."""
    return any(_INTERPRETER_NAME.fullmatch(os.path.basename(name)) for name in (path, disk.realpath(path)))


def is_environment(folder: Path) -> bool:
    return disk.isfile(folder / "pyvenv.cfg") or conda.is_environment(folder)


def first_file(folder: Path, names: tuple[str, ...]) -> str | None:
    return next((str(folder / name) for name in names if disk.isfile(folder / name)), None)


def interpreter_in(prefix: Path) -> str | None:
    """Return the environment's interpreter, or for a dead environment the path where it should be."""
    on_windows = sys.platform == "win32"
    if python := first_file(prefix, _IN_A_WINDOWS_PREFIX if on_windows else _IN_A_PREFIX):
        return python
    expected = prefix / ("Scripts/python.exe" if disk.isdir(prefix / "Scripts") else "bin/python")
    if on_windows and conda.is_environment(prefix):
        expected = prefix / "python.exe"
    had_python = (
        disk.dead_folder(expected)
        or disk.islink(expected)
        or disk.isfile(prefix / "pyvenv.cfg")
        or bool(children(prefix / "conda-meta", r"python-\d.*"))
    )
    return str(expected) if had_python else None


def is_blocked(folder: Path) -> bool:
    """Return whether the folder is there, but can't be entered and listed."""
    if disk.isdir(folder):
        return not disk.access(folder, os.R_OK | os.X_OK)
    return disk.islink(folder) and not disk.exists(folder)


def identity(python: str) -> str:
    """Return a key that is the same for every path to one environment. Environments share their base's executable."""
    folder = Path(python).parent
    prefix = next(filter(is_environment, (folder, folder.parent)), None)
    return real_key(prefix or python)


def dead_folder_of(python: str) -> str | None:
    """Return the folder that does not answer, if the interpreter or the Python that it was made from lies in one."""
    home = _venv_home(python)
    return disk.dead_folder(python) or (disk.dead_folder(home) if home else None)


def why_dead(python: str) -> Text | None:
    """Return, as a clause, why the interpreter can't start; None if it is worth examining."""
    if folder := dead_folder_of(python):
        return msg("the folder {path} does not answer", path=folder)
    try:
        disk.stat(python)
    except OSError as error:
        if error.errno == errno.ELOOP:
            return msg("it is a link that leads back to itself")
        if error.errno != errno.ENOENT:
            return msg("it can't be reached ({cause})", cause=error.strerror)
        if disk.islink(python):
            return msg("it links to a Python that no longer exists ({target})", target=disk.realpath(python))
        return msg("the interpreter's file is missing")
    if disk.isdir(python):
        return msg("this account may not look inside that folder")
    # A venv on Windows has no link that could dangle: its python.exe starts the one in the folder `home`.
    home = _venv_home(python) if sys.platform == "win32" and python.lower().endswith(".exe") else None
    return base_is_gone(home) if home and not any(map(is_named_like_python, children(home))) else None


def base_is_gone(home: str | Path) -> Text:
    return msg("it was made from a Python that no longer exists ({target})", target=home)


def read_pyvenv_cfg(folder: Path) -> dict[str, str] | None:
    """Return the settings as Python's `site` reads them, or None if the folder has no such file."""
    if (text := read_settings(folder / "pyvenv.cfg")) is None:
        return None
    pairs = (line.partition("=") for line in text.splitlines() if "\0" not in line)
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _venv_home(python: str) -> str | None:
    return (read_pyvenv_cfg(Path(python).parent.parent) or {}).get("home")


def is_online_only(path: disk.StrPath) -> bool:
    """Return whether reading the file or folder would have OneDrive or the like download it. Asking this does not."""
    return bool(disk.windows_attributes(path) & (_OFFLINE | _RECALL_ON_OPEN | _RECALL_ON_DATA_ACCESS))
