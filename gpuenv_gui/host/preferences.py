"""What the user has chosen for this program itself, kept from one start to the next."""

import contextlib
import os

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.locales import system_locales
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.language import best_language
from gpuenv_gui.model.record import Record, UnreadableRecord, decode, encode

_MOST_BYTES = 2 << 20
_MOST_FOLDERS = 50


class Preferences(Record, frozen=True, omit_defaults=True):
    language: str | None = None  # None follows the system
    folders: tuple[str, ...] = ()  # those picked in the window, the latest first


def read_preferences(host: Host) -> Preferences:
    """The defaults, if the file is missing, damaged or from a newer release: none of that should stop a check."""
    with contextlib.suppress(OSError, UnreadableRecord):
        if disk.isfile(host.settings_file):
            with disk.open_binary(host.settings_file) as file:
                return decode(file.read(_MOST_BYTES), Preferences)
    return Preferences()


def preferred_language(host: Host) -> str:
    return best_language([read_preferences(host).language or "", *system_locales(host.environ)])


def remember_language(host: Host, language: str) -> None:
    """Choosing the system's own language goes back to following the system. Raises OSError."""
    chosen = None if language == best_language(system_locales(host.environ)) else language
    _save(host, replace(read_preferences(host), language=chosen))


def remember_folder(host: Host, folder: str) -> None:
    """Have later searches look in this folder too. Raises OSError."""
    preferences = read_preferences(host)
    folders = [*dict.fromkeys([os.path.abspath(folder), *preferences.folders])]
    _save(host, replace(preferences, folders=tuple(folders[:_MOST_FOLDERS])))


def _save(host: Host, preferences: Preferences) -> None:
    path = host.settings_file
    if folder := disk.dead_folder(path):
        raise disk.Unreachable(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(encode(preferences))
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
