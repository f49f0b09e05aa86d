"""Whether the disks, the permissions and the running programs allow a repair, asked before it changes anything."""

import os
import sys
import zipfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from gpuenv_gui.download.downloader import bytes_to_fetch, cached_path
from gpuenv_gui.host.mapped_files import loaded_by
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import windows_guards
from gpuenv_gui.install.guards import require_writable
from gpuenv_gui.install.space import Needs, first_shortage
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import msg

_JOURNAL_BYTES = 100_000
_BLOCK = 4096


def require_room_to_download(host: Host, plan: Plan) -> None:
    """By the plan's estimate."""
    missing = [wheel for wheel in plan.wheels if not cached_path(host, wheel).exists()]
    needs = [(Path(plan.environment.prefix), plan.disk_bytes or 0), (host.state_folder, _JOURNAL_BYTES)]
    needs += [(host.download_folder, sum(bytes_to_fetch(host, wheel) for wheel in missing))] if missing else []
    require_writable(*(folder for folder, _ in needs))
    _require_space(needs)


def require_room_to_unpack(prefix: Path, entries: Sequence[zipfile.ZipInfo]) -> None:
    """By the wheels' own tables of contents."""
    _require_space([(prefix, sum(-(-entry.file_size // _BLOCK) * _BLOCK for entry in entries))])
    if sys.platform != "win32" and (disk := os.statvfs(prefix)).f_files and disk.f_favail < len(entries):
        text = msg(
            "The disk that holds {path} can take {free} more files but needs to take {needed}, so nothing was "
            "changed: delete folders that you no longer need.",
            path=prefix,
            free=disk.f_favail,
            needed=len(entries),
        )
        raise Failure(text)


def entries_of(wheels: Iterable[Path]) -> list[zipfile.ZipInfo]:
    entries = []
    for wheel in wheels:
        try:
            with zipfile.ZipFile(wheel) as archive:
                entries += [entry for entry in archive.infolist() if not entry.is_dir()]
        except zipfile.BadZipFile:
            continue  # unpacking will say so
    return entries


def require_unused(host: Host, paths: Collection[Path]) -> None:
    """Linux would allow it, but a running program would then load the rest of its files from another release."""
    if sys.platform == "win32":
        windows_guards.require_closed(host, paths)
    elif loaded := loaded_by(paths):
        programs = {pid: name for each in loaded.values() for pid, name in each.items()}
        text = msg(
            "{path} is in use by {programs}, so nothing was changed: let that program finish, or close the notebook "
            "or editor that it belongs to, then try again.",
            path=min(loaded),
            programs=windows_guards.listed(programs),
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
