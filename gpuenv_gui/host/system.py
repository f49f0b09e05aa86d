"""The machine that the program runs on, as one replaceable object."""

from __future__ import annotations

import contextlib
import copy
import ctypes
import os
import re
import string
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import platformdirs

from gpuenv_gui.host import disk, process
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.registry import NoRegistry, Registry, this_registry
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.setting import Setting, windows_folder

_APP = "gpuenv"
_DRIVE_FIXED = 3
_PROGRAM_SUFFIXES = (".exe", ".bat", ".cmd")
# A program that is given a dead folder in one of these hangs as it starts.
_SEARCH_VARIABLES = r"PATH|LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH|CUDA_(HOME|ROOT|PATH\w*)|CUDNN_PATH"
# For an account that has none. Nothing can be saved there, and the refusal then names the cause.
_NO_HOME = Path("/HOME-is-not-set")


class Host:
    """A machine, whose system files such as /sys and /usr/local/cuda are looked for under `root`.

    A host with another root has no registry but the one given. Facts are cached, so make a new Host for each scan.
    """

    def __init__(
        self,
        environ: Mapping[str, str] | None = None,
        root: Path = Path("/"),
        cancel: Cancel | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.environ = _with_normal_case(process.user_environment() if environ is None else environ)
        self.root = root
        self.registry = registry or (this_registry() if root == Path("/") else NoRegistry())
        self.cancel = cancel or Cancel()
        self.settings: tuple[Setting, ...] = ()
        self.inherited = self.environ  # what this program was started with
        self.terminal: Host | None = None  # this host with what start-up files set, once they have been read
        # All that the terminal's shell holds, for activation scripts to refer to. Never saved, shown or passed on.
        self.shell_variables: Mapping[str, str] | None = None
        self._linker_caches: list[dict[str, list[str]]] = []  # one, shared with the hosts made from this one
        self._linker_cache_lock = threading.Lock()
        self._made_at = time.monotonic()
        disk.forget_mounts()

    def without_cache(self, cancel: Cancel | None = None) -> Host:
        """Return the same machine, with nothing cached."""
        return Host(self.environ, self.root, cancel, self.registry)

    def with_variables(self, environ: Mapping[str, str], settings: Sequence[Setting]) -> Host:
        """Return the same machine for a program started with these variables. `settings` add to those known."""
        changed = copy.copy(self)
        changed.environ, changed.settings = (
            _without_dead_folders(_with_normal_case(environ)),
            (*self.settings, *settings),
        )
        changed.terminal = None
        return changed

    @property
    def dead_folders(self) -> list[str]:
        """List the folders that were needed since this host was made, and did not answer."""
        return disk.avoided_since(self._made_at)

    def system_path(self, absolute: str) -> Path:
        return self.root / absolute.lstrip("/")

    def unix_paths(self, *absolute: str) -> list[Path]:
        """Return the paths under `root`, or none on Windows, where /opt would mean a folder of the current drive."""
        return [] if self.system == "windows" else [*map(self.system_path, absolute)]

    @property
    def drives(self) -> list[Path]:
        """List the top folders of Windows' built-in disks."""
        if sys.platform == "win32" and self.root == Path("/"):
            tops = (f"{letter}:\\" for letter in string.ascii_uppercase)
            return [Path(top) for top in tops if ctypes.WinDLL("kernel32").GetDriveTypeW(top) == _DRIVE_FIXED]
        return [self.root] if self.system == "windows" else []

    @property
    def windows_folder(self) -> Path:
        """Return the folder that holds System32."""
        if self.root != Path("/"):
            return self.root / "Windows"
        return Path(self.environ.get("SYSTEMROOT") or "C:/Windows")

    @property
    def program_files(self) -> Path:
        """Return the folder of 64-bit programs."""
        return self._drive_folder("Program Files", "PROGRAMW6432", "PROGRAMFILES")

    @property
    def program_files_x86(self) -> Path:
        return self._drive_folder("Program Files (x86)", "PROGRAMFILES(X86)")

    @property
    def program_data(self) -> Path:
        return self._drive_folder("ProgramData", "PROGRAMDATA")

    def _drive_folder(self, name: str, *variables: str) -> Path:
        named = filter(None, map(self.environ.get, variables if self.root == Path("/") else ()))
        return Path(next(named, self.windows_folder.parent / name))

    def run(
        self,
        command: Sequence[str],
        timeout: float | process.Deadline,
        *,
        environ: Mapping[str, str] | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> process.Outcome:
        if folder := disk.dead_folder(command[0]):
            return process.Outcome("not-started", stderr=str(disk.Unreachable(folder)))
        environ = _without_dead_folders(self.environ if environ is None else environ)
        return process.run(command, environ=environ, timeout=timeout, cancel=self.cancel, on_line=on_line)

    def search_path(self, variable: str = "PATH") -> list[str]:
        entries = self.environ.get(variable, "").split(os.pathsep)
        return [*filter(None, map(windows_folder, entries) if self.system == "windows" else entries)]

    def dll_path(self) -> list[str]:
        """Return PATH as Windows' loader reads it. Unlike the command prompt, it finds nothing in a quoted folder."""
        entries = self.environ.get("PATH", "").split(";")
        return [*filter(None, (windows_folder(entry) for entry in entries if '"' not in entry))]

    def which(self, program: str) -> str | None:
        if self.system != "windows":
            path = self.environ.get("PATH", "")
            return _program_in(path.split(os.pathsep) if path else [], program)
        # Unlike Windows, not in the working folder, where anyone's download can lie.
        has_suffix = program.lower().endswith(_PROGRAM_SUFFIXES)
        names = [program] if has_suffix else [program + suffix for suffix in _PROGRAM_SUFFIXES]
        folders = [""] if os.path.dirname(program) else self.search_path()
        return next(filter(disk.isfile, (os.path.join(folder, name) for folder in folders for name in names)), None)

    @cached_property
    def system(self) -> System:
        if sys.platform.startswith("linux"):
            kernel = read_text(self.system_path("/proc/sys/kernel/osrelease")) or ""
            # A kernel that the user has built has any name.
            interop = self.system_path("/proc/sys/fs/binfmt_misc/WSLInterop")
            return "wsl" if re.search("microsoft|wsl2", kernel.lower()) or os.path.exists(interop) else "linux"
        return "windows" if sys.platform == "win32" else "other"

    @property
    def home(self) -> Path:
        profile = self.environ.get("USERPROFILE") if self.system == "windows" else None
        home = Path(profile or self.environ.get("HOME") or os.path.expanduser("~"))
        return home if home.root else _NO_HOME

    @property
    def config_home(self) -> Path:
        return self.folder("XDG_CONFIG_HOME") or self.home / ".config"

    @property
    def data_home(self) -> Path:
        return self.folder("XDG_DATA_HOME") or self.home / ".local/share"

    @property
    def cache_home(self) -> Path:
        return self.folder("XDG_CACHE_HOME") or self.home / ".cache"

    def folder(self, variable: str) -> Path | None:
        return self.expanded(value) if (value := self.environ.get(variable)) else None

    def expanded(self, path: str, base: Path | None = None) -> Path:
        """Fill in ~, $NAME and Windows' %NAME%. A relative path starts at `base`, or else at the home folder."""
        if self.system == "windows":
            path = expand_percent_variables(path, self.environ)
        path = re.sub(r"^~(?=[/\\]|$)", lambda _: str(self.home), path)
        path = re.sub(r"\$(?:(\w+)|\{(\w+)\})", lambda found: self.environ.get(found[1] or found[2], found[0]), path)
        return Path(os.path.normpath((base or self.home) / path))

    @property
    def state_folder(self) -> Path:
        """Return the folder for journals, locks and this program's log."""
        return self._own_folder(platformdirs.user_state_path)

    @property
    def download_folder(self) -> Path:
        return self._own_folder(platformdirs.user_cache_path) / "downloads"

    @property
    def settings_file(self) -> Path:
        return self._own_folder(platformdirs.user_config_path) / "settings.json"

    def _own_folder(self, usual: Callable[..., Path]) -> Path:
        if moved := self.environ.get("GPUENV_HOME"):
            return Path(os.path.abspath(os.path.expanduser(moved)))
        # Without a home folder, platformdirs raises or gives a relative path, depending on its release.
        with contextlib.suppress(RuntimeError):
            if (folder := usual(_APP, appauthor=False)).is_absolute():
                return folder
        return _NO_HOME / _APP

    @property
    def linker_cache(self) -> dict[str, list[str]]:
        """Return the paths that ld.so.cache lists for each soname, in order."""
        with self._linker_cache_lock:
            if not self._linker_caches:
                self._linker_caches.append(self._list_linker_cache())
        return self._linker_caches[0]

    def _list_linker_cache(self) -> dict[str, list[str]]:
        # Not with `environ`, in which a found environment's activation may have set PATH or LD_PRELOAD.
        ldconfig = _program_in(f"/sbin:/usr/sbin:{self.inherited.get('PATH') or '/bin'}".split(":"), "ldconfig")
        if ldconfig is None or self.system == "windows":
            return {}
        command = [ldconfig, "-p", "-C", str(self.system_path("/etc/ld.so.cache"))]
        listing = self.run(command, 10, environ=self.inherited).stdout
        cache: dict[str, list[str]] = {}
        for soname, path in re.findall(r"^\t(\S+) \(.*?\) => (.+)$", listing, re.MULTILINE):
            cache.setdefault(soname, []).append(path)
        return cache


def _with_normal_case(environ: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of the variables, with names in upper case on Windows, which ignores their case."""
    return {name.upper() if sys.platform == "win32" else name: value for name, value in environ.items()}


def _program_in(folders: Sequence[str], program: str) -> str | None:
    """Return the first program of that name, as `shutil.which` would if it could pass over a dead mount."""
    paths = [program] if os.path.dirname(program) else [os.path.join(folder, program) for folder in folders]
    return next((path for path in paths if disk.isfile(path) and disk.access(path, os.X_OK)), None)


def _without_dead_folders(environ: Mapping[str, str]) -> dict[str, str]:
    lists = {name: environ[name].split(os.pathsep) for name in filter(re.compile(_SEARCH_VARIABLES).fullmatch, environ)}
    folders = {entry: entry.strip('"') for entries in lists.values() for entry in entries}
    alive = set(disk.reachable(folders.values()))
    changed = dict(environ)
    for name, entries in lists.items():
        if kept := [entry for entry in entries if folders[entry] in alive]:
            changed[name] = os.pathsep.join(kept)
        else:
            del changed[name]
    return changed


def expand_percent_variables(text: str, variables: Mapping[str, str]) -> str:
    """Fill in %NAME% as Windows does: once, and leaving an unknown one as it is."""
    return re.sub(r"%([^%;]+)%", lambda found: variables.get(found[1].upper(), found[0]), text)


def user_id() -> str:
    """Return what `id -u` prints."""
    if sys.platform == "win32":
        return ""
    return str(os.geteuid())
