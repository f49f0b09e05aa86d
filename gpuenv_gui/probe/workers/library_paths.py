"""Which file the dynamic loader gives for a library."""

import ctypes
import os
import sys


class _DlInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


def loaded_dll(name: str) -> str | None:
    """Return the path of a DLL that this process has loaded already."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.GetModuleHandleW.restype = ctypes.c_void_p
        module, path = kernel.GetModuleHandleW(name), ctypes.create_unicode_buffer(32768)
        if module and kernel.GetModuleFileNameW(ctypes.c_void_p(module), path, len(path)):
            return path.value
    return None


def loaded_file(soname: str, function: str) -> str | None:
    """Load the library, and return the path that the search came upon, with links not followed."""
    if not sys.platform.startswith("linux"):
        return None
    info = _DlInfo()
    try:
        address = ctypes.cast(ctypes.CDLL(soname)[function], ctypes.c_void_p)
        ctypes.CDLL(None).dladdr(address, ctypes.byref(info))
    except (OSError, AttributeError, UnicodeDecodeError):
        return None
    return os.path.abspath(os.fsdecode(info.file)) if info.file else None
