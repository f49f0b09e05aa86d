"""Checks that the disks, the permissions and the running programs allow a change, before it is made."""

import math
import os
import posixpath
import shutil
import sys
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from gpuenv_gui.download.downloader import bytes_to_fetch, cached_path
from gpuenv_gui.host.files import nearest_existing
from gpuenv_gui.host.mapped_files import loaded_by
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import Text, msg, size_text

_JOURNAL_BYTES = 100_000
_BLOCK = 4096
Needs = Iterable[tuple[Path, int]]  # bytes, for folders that need not exist yet
_FILE_SYSTEM = r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem"
_LONGEST_PATH, _LONGEST_FOLDER = 259, 247  # MAX_PATH counts a final NUL, and a folder must leave room for an 8.3 name
_SECONDS_FOR_A_SCANNER = 1.0


def require_room_to_download(host: Host, plan: Plan) -> None:
    """Raise unless the disks have room for the plan's estimate."""
    missing = [wheel for wheel in plan.wheels if not cached_path(host, wheel).exists()]
    needs = [(Path(plan.environment.prefix), plan.disk_bytes or 0), (host.state_folder, _JOURNAL_BYTES)]
    if missing:
        needs.append((host.download_folder, sum(bytes_to_fetch(host, wheel) for wheel in missing)))
    require_writable(*(folder for folder, _ in needs))
    _require_space(needs)


def require_room_to_unpack(prefix: Path, entries: Sequence[zipfile.ZipInfo]) -> None:
    """Raise unless the disk has room for what the wheels' own tables of contents list."""
    _require_space([(prefix, sum(math.ceil(entry.file_size / _BLOCK) * _BLOCK for entry in entries))])
    if sys.platform != "win32" and (disk := os.statvfs(prefix)).f_files and disk.f_favail < len(entries):
        text = msg(
            "The disk that holds {path} can take {free} more files but needs to take {needed}, so nothing was "
            "changed: delete folders that you no longer need.",
            path=prefix,
            free=disk.f_favail,
            needed=len(entries),
        )
        raise Failure(text)


def entries_of(wheels: Iterable[tuple[Path, str]]) -> list[zipfile.ZipInfo]:
    """List the wheels' files by their paths within site-packages, given the folder there that each is unpacked in."""
    entries = []
    for wheel, folder in wheels:
        try:
            with zipfile.ZipFile(wheel) as archive:
                files = [entry for entry in archive.infolist() if not entry.is_dir()]
        except zipfile.BadZipFile:
            continue  # unpacking will say so
        for entry in files:
            entry.filename = posixpath.join(folder, entry.filename)
        entries += files
    return entries


def require_unused(host: Host, paths: Collection[Path]) -> None:
    """Raise if a running program uses one of these paths."""
    if sys.platform == "win32":
        from gpuenv_gui.host.file_holders import holders, in_use

        if held := in_use(list(paths)):
            host.cancel.wait(_SECONDS_FOR_A_SCANNER)
            if held := in_use(held):
                raise Failure(_in_use_on_windows(min(held, key=lambda path: (path.is_dir(), path)), holders(held)))
    # Linux would allow it, but a running program would then load the rest of its files from another release.
    elif loaded := loaded_by(paths):
        programs = {pid: name for users in loaded.values() for pid, name in users.items()}
        text = msg(
            "{path} is in use by {programs}, so nothing was changed: let that program finish, or close the notebook "
            "or editor that it belongs to, then try again.",
            path=min(loaded),
            programs=_program_list(programs),
        )
        raise Failure(text)


def _require_space(needs: Needs) -> None:
    if names := first_shortage(needs):
        text = msg(
            "The disk that holds {path} has {free} free but needs about {needed}, so nothing was changed: make "
            "room there, and try again.",
            **names,
        )
        raise Failure(text)


def first_shortage(needs: Needs) -> dict[str, str] | None:
    """Return the `path`, `free` and `needed` of a disk that is too full, for a message."""
    places = [(nearest_existing(folder), size) for folder, size in needs]
    by_disk: Counter[int] = Counter()
    for folder, size in places:
        by_disk[folder.stat().st_dev] += size
    for folder, _ in places:
        needed, free = by_disk[folder.stat().st_dev], shutil.disk_usage(folder).free
        if needed > free:
            return {"path": str(folder), "free": size_text(free), "needed": size_text(needed)}
    return None


def require_space(needs: Needs) -> None:
    if names := first_shortage(needs):
        raise Failure(
            msg("The disk that holds {path} has {free} free but needs about {needed}, so nothing was changed.", **names)
        )


def require_writable(*folders: Path) -> None:
    for folder in dict.fromkeys(map(nearest_existing, folders)):
        if not _can_add_to(folder):
            raise Failure(msg("You don't have permission to write to {path}, so nothing was changed.", path=folder))


def _can_add_to(folder: Path) -> bool:
    if sys.platform == "win32":
        from gpuenv_gui.host.file_holders import can_add_to

        return can_add_to(folder)
    return os.access(folder, os.W_OK | os.X_OK)


def _in_use_on_windows(path: Path, programs: Mapping[int, str]) -> Text:
    if not programs:
        return msg(
            "{path} is in use, so nothing was changed: close every notebook, editor, terminal and Python program that "
            "uses this environment, then try again.",
            path=path,
        )
    return msg(
        "{path} is in use by {programs}, so nothing was changed: close the notebook, editor or Python program that "
        "uses this environment, or end it under Details in Task Manager, then try again.",
        path=path,
        programs=_program_list(programs),
    )


def _program_list(programs: Mapping[int, str]) -> str:
    return ", ".join(f"{name} (PID {pid})" for pid, name in sorted(programs.items()))


def limits_paths(host: Host) -> bool:
    """Return whether this is Windows with long paths off."""
    return host.system == "windows" and not host.registry.values(_FILE_SYSTEM).number("LongPathsEnabled")


def require_short(paths: Iterable[Path]) -> None:
    """Raise if a file's path is too long for Windows with long paths off."""
    path = max(paths, key=_excess, default=None)
    if path and _excess(path) > 0:
        text = msg(
            "The repair needs the path {path}, which is longer than Windows allows while long paths are off, so "
            "nothing was changed: have an administrator turn on “Enable Win32 long paths”, or make the environment "
            "in a folder whose path is shorter by {excess} or more characters.",
            path=path,
            excess=_excess(path),
        )
        raise Failure(text)


def _excess(path: Path) -> int:
    whole, folder = (len(str(place).encode("utf-16-le", "surrogatepass")) // 2 for place in (path, path.parent))
    return max(whole - _LONGEST_PATH, folder - _LONGEST_FOLDER)
