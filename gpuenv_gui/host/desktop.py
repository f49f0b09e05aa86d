"""What the window needs from the system. Standard library only: run.py imports it first of all."""

import ctypes
import os
import shutil
import sys
from collections.abc import Sequence

# soname: (Debian and Ubuntu package, Fedora package). PySide6's wheel links these without bundling them.
_QT = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libX11.so.6": ("libx11-6", "libX11"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libzstd.so.1": ("libzstd1", "libzstd"),
}
_QT_ON_X11 = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
}

Package = tuple[str, str]


def has_display() -> bool:
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return not sys.platform.startswith("linux") or any(os.environ.get(name) for name in variables)


def uses_x11() -> bool:
    chosen = os.environ.get("QT_QPA_PLATFORM")
    return chosen.startswith("xcb") if chosen else not os.environ.get("WAYLAND_DISPLAY")


def missing_qt_packages(x11: bool) -> list[Package]:
    if not sys.platform.startswith("linux"):
        return []
    libraries = {**_QT, **_QT_ON_X11} if x11 else _QT
    return [package for soname, package in libraries.items() if not _loads(soname)]


def install_command(packages: Sequence[Package]) -> str:
    """Return dnf's command where only dnf is present, and otherwise apt-get's."""
    fedora = shutil.which("dnf") is not None and shutil.which("apt-get") is None
    names = dict.fromkeys(rpm if fedora else deb for deb, rpm in packages)
    return " ".join(["sudo", "dnf" if fedora else "apt-get", "install", *names])


def tell(text: str) -> None:
    """Show an error without Qt. On Windows, a program started by a double click has nowhere to print."""
    if sys.platform == "win32" and sys.stderr is None:
        error_icon = 0x10
        ctypes.windll.user32.MessageBoxW(None, text, "GPU Env Assistant", error_icon)
    else:
        print(text, file=sys.stderr)


def _loads(soname: str) -> bool:
    try:
        ctypes.CDLL(soname)
    except OSError:
        return False
    return True
