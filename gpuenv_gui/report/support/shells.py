"""Writing a report's paths for the shell of the machine that they came from.

A path is a stranger's text. One that can't be written so that it stays a single, inert word is not written at all.
"""

import re
import shlex
from collections.abc import Iterable
from typing import Literal

from gpuenv_gui.model.machine import System
from gpuenv_gui.model.report import HOME, MARKER, USER

Shell = Literal["cmd", "powershell", "bash"]
SHELL_TITLES: dict[Shell, str] = {"cmd": "cmd", "powershell": "PowerShell", "bash": "bash"}

_LONGEST_PATH = 1000
_VARIABLES: dict[Shell, dict[str, str]] = {
    "cmd": {HOME: "%USERPROFILE%", USER: "%USERNAME%"},
    "powershell": {HOME: "${env:USERPROFILE}", USER: "${env:USERNAME}"},
    "bash": {HOME: '"$HOME"', USER: '"$USER"'},
}
_LIVE_IN_POWERSHELL = "[$`\u201c-\u201e]"
_NOT_IN_A_WINDOWS_PATH = '["<>|?*]'
_PYTHON = re.compile(r"(python|pypy)[0-9.]*[a-z]?(\.exe)?", re.IGNORECASE)


def shells_of(system: System) -> tuple[Shell, ...]:
    return ("cmd", "powershell") if system == "windows" else ("bash",)


def path_word(path: str, shell: Shell) -> str | None:
    """Return the path quoted, with the shell's variables for the hidden home folder and user name.

    Only a full path on a local disk is written: any other could pass for an option, or name a program on a server.
    """
    start = rf"({HOME})?/(?!/)|{HOME}$" if shell == "bash" else rf"({HOME}|[A-Za-z]:)[\\/]"
    if len(path) > _LONGEST_PATH or not (path.isprintable() and re.match(start, path)) or HOME in path[1:]:
        return None
    pieces = [piece for piece in re.split(f"({HOME}|{USER})", path) if piece]
    written = [_VARIABLES[shell].get(piece) or _literal(piece, shell) for piece in pieces]
    if None in written:
        return None
    word = "".join(filter(None, written))
    if shell == "bash":
        return word
    # A last backslash would escape the closing quote.
    return None if path.endswith("\\") else '"' + re.sub(r"^\$\{(env:\w+)\}", r"$\1", word) + '"'


def python_word(path: str, shell: Shell) -> str | None:
    """Return the path quoted, if it is named as a Python is, since what `--python` names gets started."""
    return path_word(path, shell) if _PYTHON.fullmatch(_file_name(path, shell)) else None


def program_words(program: Iterable[str], shell: Shell) -> str | None:
    """Return the words that start this program there, if the report's claim has one of its two possible forms."""
    match tuple(program):
        case (path,) if _file_name(path, shell).lower() in ("gpuenv", "gpuenv.exe"):
            return started(word, shell) if (word := path_word(path, shell)) else None
        case (path, "-m", "gpuenv_gui"):
            return f"{started(word, shell)} -m gpuenv_gui" if (word := python_word(path, shell)) else None
    return None


def started(word: str, shell: Shell) -> str:
    """Return the words that start a quoted program, which PowerShell would otherwise only print."""
    return f"& {word}" if shell == "powershell" else word


def _literal(text: str, shell: Shell) -> str | None:
    if MARKER.search(text):
        return None
    if shell == "bash":
        return shlex.quote(text)
    if re.search(_NOT_IN_A_WINDOWS_PATH, text):
        return None
    if shell == "powershell":
        # In double quotes, so that & and ^ stay text even for someone who pastes it into cmd.
        return re.sub(_LIVE_IN_POWERSHELL, r"`\g<0>", text)
    # No quoting keeps cmd from % and !. The rest is for someone who pastes it into PowerShell.
    return None if re.search(f"[%!]|{_LIVE_IN_POWERSHELL}", text) else text


def _file_name(path: str, shell: Shell) -> str:
    return (path if shell == "bash" else path.replace("\\", "/")).rpartition("/")[2]
