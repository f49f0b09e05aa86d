"""NVIDIA's libraries that this process has loaded."""

import ctypes
import os
import re
import sys
from typing import List

_NVIDIAS = re.compile(r"(?i)(?:lib)?(?:cu(?:da|dart|blas|dnn|fft|rand|solver|sparse|pti|file|tensor)|nv|nccl)")
_LIBRARY = re.compile(r"(?i)[\w.-]+\.dll|lib[\w-]+\.so[.\d]*")


def loaded_libraries() -> List[str]:
    names = {path: os.path.basename(path) for path in loaded_files()}
    return sorted(path for path, name in names.items() if _NVIDIAS.match(name) and _LIBRARY.fullmatch(name))


def loaded_files() -> List[str]:
    """Return the path of every binary in this process, whoever made it."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        handles, size = (ctypes.c_void_p * 4096)(), ctypes.c_uint32()
        kernel.K32EnumProcessModules(ctypes.c_void_p(-1), handles, ctypes.sizeof(handles), ctypes.byref(size))
        path = ctypes.create_unicode_buffer(32768)
        return [
            path.value
            for handle in filter(None, handles)
            if kernel.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
        ]
    try:
        with open("/proc/self/maps", "rb") as maps:
            return [os.fsdecode(line.split(None, 5)[-1].rstrip(b"\n")) for line in maps]
    except OSError:
        return []
