"""The record of an interpreter, and the parts of reading one that are the same on every system."""

import mmap
import os
import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.loader.binary import mapped
from gpuenv_gui.loader.elf import section_or_all
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe.discovery.prefixes import read_pyvenv_cfg
from gpuenv_gui.probe.settings_files import read_settings

_OLDEST = (3, 5)


class Unusable(Exception):
    """The files show that this interpreter can't be examined. `reason` is a clause."""

    def __init__(self, reason: Text) -> None:
        super().__init__(reason)
        self.reason = reason


class Unrecognized(Unusable):
    """The program is no Python, though it may start one, as a wrapper script or a shim does."""

    def __init__(self) -> None:
        super().__init__(msg("it is a script or launcher that a check does not run unless you give its own path"))


def damaged() -> Unusable:
    return cannot_start(msg("its file is damaged, or is not a program for this system"))


def missing_library(library: str) -> Unusable:
    return cannot_start(msg("it needs {library}, which is missing or damaged", library=library))


def cannot_start(cause: Text) -> Unusable:
    return Unusable(msg("it could not be started ({cause})", cause=cause))


class Interpreter(Record, frozen=True):
    prefix: str
    site: str  # where packages are installed
    sites: tuple[str, ...]  # where they are imported from, in order
    markers: dict[str, str]
    venv: bool = False
    managed: bool = False  # by the system, so that nothing may be installed into it
    isolated: bool = False  # it ignores PYTHONPATH


class Build(Record, frozen=True):
    version: str  # such as 3.13.0rc1
    free_threaded: bool = False
    pypy: str | None = None  # PyPy's own version

    @property
    def short(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def folder(self) -> str:
        """Return the name of the standard library's folder on Linux, such as python3.13t."""
        return f"{'pypy' if self.pypy else 'python'}{self.short}{'t' if self.free_threaded else ''}"

    def markers(self, base_executable: str | Path, pointer_bits: int) -> dict[str, str]:
        """Return the requirement markers that do not depend on the system, and a few facts of our own."""
        return {
            "implementation_name": "pypy" if self.pypy else "cpython",
            "implementation_version": self.pypy or re.sub(r"[a-z+].*", "", self.version),
            "platform_python_implementation": "PyPy" if self.pypy else "CPython",
            "python_full_version": self.version,
            "python_version": self.short,
            "pointer_bits": str(pointer_bits),
            "base_executable": str(base_executable),
            **({"free_threaded": "yes"} if self.free_threaded else {}),
        }


class Venv(Record, frozen=True):
    prefix: Path
    home: Path | None  # the folder of the interpreter that it was made from
    system_packages: bool
    program: str | None = None  # that interpreter's file name
    version: str | None = None  # that interpreter's version at the time


def read_venv(python: Path) -> Venv | None:
    """Return the virtual environment that this path belongs to, by the rule that Python's `site` follows."""
    prefix = python.parent.parent
    for settings in map(read_pyvenv_cfg, (python.parent, prefix)):
        if settings is not None:
            version = re.match(r"\d\.\d{1,3}(\.\d{1,3})?", settings.get("version") or settings.get("version_info", ""))
            return Venv(
                prefix,
                Path(settings["home"]) if settings.get("home") else None,
                settings.get("include-system-site-packages", "true").lower() == "true",
                os.path.basename(settings.get("base-executable") or settings.get("executable", "")) or None,
                version[0] if version else None,
            )
    return None


def old_virtualenv(prefix: Path, library: Path, programs: str) -> Venv | None:
    """Recognize an environment of virtualenv before 20, which has a note among copied modules and no pyvenv.cfg."""
    base = (read_settings(library / "orig-prefix.txt") or "").strip()
    if not base:
        return None
    return Venv(prefix, Path(base, programs), not disk.exists(library / "no-global-site-packages.txt"))


def require_supported(version: str) -> None:
    if release(version) < _OLDEST:
        raise Unusable(msg("it is older than Python 3.6"))


def has_standard_library(library: Path) -> bool:
    """Look for the files by which Python itself recognizes its standard library."""
    return disk.isfile(library / "os.py") or disk.isfile(library / "os.pyc")


def in_import_order(venv: Venv | None, own: list[Path], user: list[Path], base: list[Path]) -> tuple[str, ...]:
    folders = [*user, *base]
    if venv:
        folders = [*own, *folders] if venv.system_packages else own
    return tuple(dict.fromkeys(map(str, folders)))


def read_build(runtime: str | Path) -> Build | None:
    """Read the file that holds the interpreter's code: the program itself, libpython or python3XY.dll.

    Headers and pyvenv.cfg are often absent or out of date, but this file holds the text of sys.version.
    """
    if re.match(r"libpypy|pypy.*\.dll", os.path.basename(runtime)):
        return _pypy_build(runtime)
    if build := _cpython_build(section_or_all(str(runtime), b".rodata")):
        return build
    with mapped(str(runtime)) as data:  # an optimizer such as BOLT renames sections
        return _cpython_build(data)


def _cpython_build(texts: bytes | mmap.mmap) -> Build | None:
    # The file name ending of its extension modules, such as .cpython-313t-x86_64-linux-gnu.so or .cp311-win_amd64.pyd.
    tag = re.search(rb"\.cp(?:ython-)?3(\d{1,2})([a-z]*)[-.]", texts)
    if tag is None:
        return None
    found = [*re.finditer(rb"3\.%b\.\d{1,3}(?:(?:a|b|rc)\d{1,2})?\+?(?=\0)" % tag[1], texts)]
    # A linker may store the text as the end of a longer one, but a folder's name can end in another version.
    best = min(found, key=lambda match: texts[match.start() - 1] != 0, default=None)
    return Build(best[0].decode(), b"t" in tag[2]) if best else None


def _pypy_build(runtime: str | Path) -> Build | None:
    """Read the text of sys.version in libpypy, such as "3.9.19 (a2113ea8, May 08 2024)" and "[PyPy 7.3.16"."""
    with mapped(str(runtime)) as data:
        at = data.rfind(b"\n[PyPy 7")
        text = data[max(at - 200, 0) : at + 30] if at >= 0 else b""
    found = re.search(rb"\0(\d\.\d+\.\d+) [^\0]*\n\[PyPy (\d+\.\d+\.\d+)", text)
    return Build(found[1].decode(), pypy=found[2].decode()) if found else None
