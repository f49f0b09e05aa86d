"""Projects and their settings, as discovery comes across them."""

import os

from gpuenv_gui.probe.discovery.pythons import search
from tests.support.platforms import WINDOWS

SETTINGS, DATA = ("AppData/Roaming",) * 2 if WINDOWS else (".config", ".local/share")


def sketch(computer, name, mark="pyvenv.cfg"):
    """An environment that is found, but never run."""
    computer.write(computer.home / name / mark, "")
    on_windows = "Scripts/python.exe" if mark == "pyvenv.cfg" else "python.exe"
    return str(computer.write(computer.home / name / (on_windows if WINDOWS else "bin/python"), ""))


def conda(computer, name):
    return sketch(computer, name, "conda-meta/history")


def save(computer, name, text, encoding="utf-8"):
    return computer.write(computer.home / name, text.replace("\n", "\r\n").encode(encoding))


def found(computer):
    return sorted(map(os.path.normcase, search(computer.host())[0]))


def listed(*pythons):
    return sorted(map(os.path.normcase, pythons))
