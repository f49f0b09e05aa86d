"""What the user has chosen for this program itself, kept from one start to the next."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Mapping

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.language import best_language
from gpuenv_gui.model.record import Record, UnreadableRecord, decode, encode

_MOST_BYTES = 2 << 20
_MOST_FOLDERS = 50
_MUI_LANGUAGE_NAME = 0x8


class Preferences(Record, frozen=True, omit_defaults=True):
    language: str | None = None  # None follows the system
    folders: tuple[str, ...] = ()  # those picked in the window, the latest first


def read_preferences(host: Host) -> Preferences:
    """Return the saved choices, or the defaults if the file is missing, damaged or from a newer release."""
    with contextlib.suppress(OSError, UnreadableRecord):
        if disk.isfile(host.settings_file):
            with disk.open_binary(host.settings_file) as file:
                return decode(file.read(_MOST_BYTES), Preferences)
    return Preferences()


def system_locales(environ: Mapping[str, str]) -> list[str]:
    """Return the locales that the user has asked the system for, the most wanted first."""
    listed = [*filter(None, environ.get("LANGUAGE", "").split(":"))]
    if sys.platform == "win32":
        # Not LANG: Git's shell and editors' terminals set it to English, whatever the user reads.
        names = ctypes.create_unicode_buffer(1024)
        count, size = ctypes.c_ulong(), ctypes.c_ulong(len(names))
        get_languages = ctypes.WinDLL("kernel32").GetUserPreferredUILanguages
        if get_languages(_MUI_LANGUAGE_NAME, ctypes.byref(count), names, ctypes.byref(size)):
            listed += ctypes.wstring_at(names, size.value).split("\0")[: count.value]
        return listed
    locale = environ.get("LC_ALL") or environ.get("LC_MESSAGES") or environ.get("LANG") or ""
    # As in glibc, the C locale is how a script asks for untranslated messages.
    return [] if locale in ("C", "POSIX") else [*listed, locale]


def preferred_language(host: Host) -> str:
    return best_language([read_preferences(host).language or "", *system_locales(host.environ)])


def remember_language(host: Host, language: str) -> None:
    """Save the choice, or raise OSError. Choosing the system's own language goes back to following the system."""
    chosen = None if language == best_language(system_locales(host.environ)) else language
    _save(host, replace(read_preferences(host), language=chosen))


def remember_folder(host: Host, folder: str) -> None:
    """Have later searches look in this folder too, or raise OSError."""
    preferences = read_preferences(host)
    folders = [*dict.fromkeys([os.path.abspath(folder), *preferences.folders])]
    _save(host, replace(preferences, folders=tuple(folders[:_MOST_FOLDERS])))


def _save(host: Host, preferences: Preferences) -> None:
    path = host.settings_file
    if folder := disk.dead_folder(path):
        raise disk.Unreachable(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")  # of its own, since two windows may save at once
    try:
        draft.write_bytes(encode(preferences))
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
