"""Searches folders for environments of any name, the nearest first, until its time is up."""

import heapq
import itertools
import math
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gpuenv_gui.host import disk
from gpuenv_gui.host.preferences import read_preferences
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.coverage import Coverage
from gpuenv_gui.probe.discovery import applications, prefixes, windows
from gpuenv_gui.probe.discovery.editors import recent_projects
from gpuenv_gui.probe.settings_files import read_settings

# Near folders, where nearly all projects are, get time enough for a cold disk. Far ones get much less.
SECONDS_NEAR, SECONDS_FAR = 10.0, 2.0
_NEAR = 4
_MANY = 1000  # entries in a folder, from which on it is likely to hold data
DATA_SET_ENTRIES = 20_000  # as many as are read of such a folder
_EXAMPLES = 3
_SKIPPED = re.compile(
    r"node_modules|bower_components|__pycache__|(site|dist)-packages|lost\+found|\$.*|system volume information"
    r"|\.(git|cache|tox|nox|trash.*|gpuenv-clone)",
    re.IGNORECASE,
)
# Tools fill folders of these names, but a project may have one of them too.
_TOOL_OUTPUT = re.compile(r"caches?|wandb|mlruns|lightning_logs|steamapps|appdata|snap", re.IGNORECASE)
_TOOL_OUTPUT_LEVELS, _HIDDEN_LEVELS = 1, 2
_VENV_FOLDERS = re.compile(r"bin|lib(64)?|include|share|etc|man|scripts", re.IGNORECASE)
_SYSTEM_FOLDERS = re.compile(
    r"windows(\.old|apps)?|program ?(files.*|data)|users|documents and settings|recovery|perflogs"
    r"|proc|sys|dev|run|usr|var|etc|boot|s?bin|lib\w*|home|root|tmp",
    re.IGNORECASE,
)
_HIDDEN_ENVIRONMENT_FOLDERS = (".venvs", ".envs", ".virtualenvs", ".conda", ".pixi", ".direnv")
_DATA_FILE = re.compile(
    r".*\.(jpe?g|png|bmp|tiff?|webp|gif|heic|wav|flac|mp[34]|avi|np[yz]|dcm|nii(\.gz)?|tfrecords?|parquet)",
    re.IGNORECASE,
)
_HIDDEN_BY_WINDOWS = 0x2 | 0x4  # both hidden and system, as the links “My Documents” and “Application Data” are
_SHELL_FOLDERS = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Explorer\User Shell Folders"
_KNOWN_FOLDERS = ("Desktop", "Personal", "{374DE290-123F-4565-9164-39C4925E467B}")  # the last is Downloads
_ONEDRIVES = ("ONEDRIVE", "ONEDRIVECONSUMER", "ONEDRIVECOMMERCIAL")
_WITH_A_FOLDER_PER_USER = ("/media", "/run/media", "/data", "/scratch")


class Start(NamedTuple):
    folder: Path
    levels: float = math.inf  # how far below it an environment may lie
    distance: int = 0  # a greater one is searched later


class _Folder(NamedTuple):
    distance: int
    order: int
    path: str
    real: str | None  # None until the links that lead to it have been followed
    levels: float
    is_start: bool


class FolderSearch:
    """One search. `found` holds the environments' folders, and those with the name of one that can't be opened."""

    def __init__(self, host: Host, starts: Iterable[Start]) -> None:
        self.found: list[Path] = []
        self._host = host
        self._cancel = host.cancel
        self._on_windows = host.system == "windows"
        self._tops = {os.path.normcase(top) for top in (*host.drives, host.root)}
        self._heap: list[_Folder] = []
        self._order = itertools.count()
        self._searched: dict[str, float] = {}  # how many levels below each real path
        self._unfinished: list[str] = []
        self._online_only: list[str] = []
        self._seconds = 0.0
        for start in starts:
            if disk.isdir(start.folder):
                self._queue(str(start.folder), None, start.distance, start.levels, is_start=True)

    def run(self) -> Coverage:
        """Search, and return what a limit left out."""
        while self._heap and self._time_left(self._heap[0]) > 0:
            self._cancel.check()
            place = heapq.heappop(self._heap)
            if not disk.dead_folder(place.real or place.path):  # the wait for a mount is not the search's time
                began = time.monotonic()
                self._search(place, began + self._time_left(place))
                self._seconds += time.monotonic() - began
        left = [*dict.fromkeys([*self._unfinished, *(place.path for place in sorted(self._heap))])]
        online = [*dict.fromkeys(self._online_only)]
        return Coverage(
            unsearched=tuple(left[:_EXAMPLES]),
            unsearched_count=len(left),
            online_only=tuple(online[:_EXAMPLES]),
            online_only_count=len(online),
        )

    def _time_left(self, place: _Folder) -> float:
        return (SECONDS_NEAR if place.distance <= _NEAR else SECONDS_FAR) - self._seconds

    def _queue(self, path: str, real: str | None, distance: int, levels: float, *, is_start: bool = False) -> None:
        if real is None:
            disk.ask_ahead(path)
        heapq.heappush(self._heap, _Folder(distance, next(self._order), path, real, levels, is_start))

    def _search(self, place: _Folder, deadline: float) -> None:
        real = place.real or disk.realpath(place.path)
        if self._searched.get(os.path.normcase(real), -1) >= place.levels:
            return
        is_link_or_mount = place.real is None and not place.is_start
        if is_link_or_mount and Path(disk.realpath(os.path.dirname(place.path))).is_relative_to(real):  # a link upwards
            return
        self._searched[os.path.normcase(real)] = place.levels
        if prefixes.is_online_only(place.path):
            self._online_only.append(place.path)
        elif place.levels == 0:
            self._add_if_environment(Path(place.path))
        else:
            self._list(place, real, deadline)

    def _list(self, place: _Folder, real: str, deadline: float) -> None:
        try:
            entries = self._entries(place, deadline)
        except OSError:
            # The other usual names are also given to things that are no environments.
            if os.path.basename(place.path) in (".venv", "venv") and prefixes.is_blocked(Path(place.path)):
                self.found.append(Path(place.path))
            return
        names = {entry.name for entry in entries}
        has_marker = not names.isdisjoint(("pyvenv.cfg", "conda-meta", "python.exe"))
        has_marker = has_marker or os.path.basename(place.path) in applications.BUNDLE_FOLDERS
        if has_marker and self._add_if_environment(Path(place.path)) and not place.is_start:
            if "pyvenv.cfg" not in names:
                return
            entries = [entry for entry in entries if not _VENV_FOLDERS.fullmatch(entry.name)]  # as after `venv .`
        if _is_data_set(place, entries):
            for name in prefixes.PROJECT_ENVIRONMENTS:
                self._add_if_environment(Path(place.path, name))
            return
        mounted = disk.remote_mounts_in(real)
        folders = [entry for entry in entries if entry.name in mounted or _may_be_folder(entry)]
        if os.path.normcase(real) in self._tops:
            folders = [entry for entry in folders if not _SYSTEM_FOLDERS.fullmatch(entry.name)]
        is_slow = disk.is_remote_mount(real) or len(folders) >= _MANY
        distance = place.distance + (_NEAR if is_slow and not place.is_start else 1)
        for entry in sorted(folders, key=lambda entry: entry.name):
            self._queue_entry(entry, real, place, distance)

    def _entries(self, place: _Folder, deadline: float) -> list[os.DirEntry[str]]:
        """List the folder. Of a data set, which may hold millions of files, only the beginning is read."""
        entries: list[os.DirEntry[str]] = []
        with disk.guarded(os.scandir, place.path) as listing:
            while batch := disk.timed(lambda _: [*itertools.islice(listing, _MANY)], place.path):
                entries += batch
                if len(batch) < _MANY or _is_data_set(place, entries):
                    break
                if time.monotonic() > deadline:
                    self._unfinished.append(place.path)
                    break
                self._cancel.check()
        return entries

    def _queue_entry(self, entry: os.DirEntry[str], parent: str, place: _Folder, distance: int) -> None:
        name, real = entry.name, os.path.join(parent, entry.name)
        is_link_or_mount = disk.is_remote_mount(real) or entry.is_symlink()
        if self._on_windows:
            details = entry.stat(follow_symlinks=False)  # from the listing, at no cost
            if getattr(details, "st_file_attributes", 0) & _HIDDEN_BY_WINDOWS == _HIDDEN_BY_WINDOWS:
                return
            is_link_or_mount = is_link_or_mount or bool(getattr(details, "st_reparse_tag", 0))
        levels = place.levels - 1
        if name in prefixes.PROJECT_ENVIRONMENTS:
            distance, levels = place.distance, max(levels, 1)
        elif _SKIPPED.fullmatch(name):
            return
        elif _TOOL_OUTPUT.fullmatch(name):
            levels = min(levels, _TOOL_OUTPUT_LEVELS)
        elif name.startswith(".") and name not in _HIDDEN_ENVIRONMENT_FOLDERS:
            levels = min(levels, _HIDDEN_LEVELS)
        self._queue(entry.path, None if is_link_or_mount else real, distance, levels)

    def _add_if_environment(self, folder: Path) -> bool:
        """Return whether the folder is an environment. Add it, unless it is only remains or for the other system."""
        if not (prefixes.is_environment(folder) or self._is_portable(folder)):
            return False
        programs = ("Scripts", "python.exe") if self._on_windows else ("bin",)
        if prefixes.is_online_only(folder / "pyvenv.cfg") or prefixes.is_online_only(folder / "python.exe"):
            self._online_only.append(str(folder))
        elif any(disk.lexists(folder / name) for name in programs):
            self.found.append(folder)
            self.found += filter(prefixes.is_environment, children(folder / "envs"))  # those of a conda installation
        return True

    def _is_portable(self, folder: Path) -> bool:
        if self._on_windows:
            return windows.is_portable(folder) or applications.is_started_by_a_script(folder)
        return folder.name in applications.BUNDLE_FOLDERS and applications.has_python(self._host, folder)


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    """Return whether the entry may be a folder by the listing alone, since to follow a link could hang."""
    try:
        return entry.is_dir(follow_symlinks=False) or (entry.is_symlink() and not _DATA_FILE.fullmatch(entry.name))
    except OSError:
        return False


def _is_data_set(place: _Folder, entries: list[os.DirEntry[str]]) -> bool:
    if place.is_start or len(entries) < DATA_SET_ENTRIES:
        return False
    return sum(bool(_DATA_FILE.fullmatch(entry.name)) for entry in entries[-_MANY:]) >= 0.9 * _MANY


def starting_points(host: Host) -> Iterator[Start]:
    """Yield the places to search. Those that may be shared with others are searched only near their top."""
    yield Start(Path.cwd(), levels=3 if Path.cwd().parent != Path.cwd() else 2)
    yield from (Start(Path(folder), levels=4) for folder in read_preferences(host).folders)
    yield Start(host.home) if host.home.parent != host.home else Start(host.home, levels=2)
    yield from map(Start, _user_folders(host))
    yield from (Start(project, levels=3, distance=1) for project in recent_projects(host))
    yield from (Start(drive, levels=4, distance=1) for drive in host.drives)
    yield from (Start(folder, levels=1) for folder in host.unix_paths("/opt"))
    if user := host.environ.get("USER") or host.environ.get("LOGNAME"):
        parents = host.unix_paths(*_WITH_A_FOLDER_PER_USER)
        yield from (Start(parent / user, levels=4, distance=1) for parent in parents)


def _user_folders(host: Host) -> list[Path]:
    """Return Desktop, Documents and the like, under whatever name and on whatever disk they are."""
    if host.system == "windows":
        known = host.registry.values(_SHELL_FOLDERS)
        named = [*map(known.text, _KNOWN_FOLDERS), *map(host.environ.get, _ONEDRIVES)]
    else:
        settings = read_settings(host.config_home / "user-dirs.dirs") or ""
        lines = re.findall(r'^\s*XDG_(?:DESKTOP|DOCUMENTS|DOWNLOAD|PROJECTS)_DIR="([^\0\n]*)"', settings, re.MULTILINE)
        named = [re.sub(r"\\(.)", r"\1", line) for line in lines]
    return [host.expanded(path) for path in named if path]
