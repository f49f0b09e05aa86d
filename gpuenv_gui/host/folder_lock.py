"""A lock on a folder that every account sees, that writes nothing, and that ends with its process."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

if sys.platform == "win32":
    import ctypes
    import hashlib

    _ACCESS_DENIED, _ALREADY_EXISTS = 5, 183

    @contextlib.contextmanager
    def try_lock(path: str | Path, *, probing: bool = False) -> Iterator[bool]:
        """Yield false if another holds the lock. The lock is the existence of a named object."""
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateMutexW.restype = kernel.OpenMutexW.restype = ctypes.c_void_p
        name = "Global\\gpuenv-" + hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()
        ctypes.set_last_error(0)
        handle = kernel.OpenMutexW(0x00100000, False, name) if probing else kernel.CreateMutexW(None, False, name)
        taken = ctypes.get_last_error() in (_ACCESS_DENIED, _ALREADY_EXISTS) or (probing and bool(handle))
        try:
            yield not taken
        finally:
            if handle:
                kernel.CloseHandle(ctypes.c_void_p(handle))

else:
    import fcntl

    @contextlib.contextmanager
    def try_lock(path: str | Path, *, probing: bool = False) -> Iterator[bool]:
        """Yield false if another holds the lock. Callers that are only `probing` do not keep each other out."""
        with contextlib.ExitStack() as held:
            free = True
            try:
                descriptor = os.open(path, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, (fcntl.LOCK_SH if probing else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a child that is being started shares it
            except BlockingIOError:
                free = False
            except OSError:
                pass  # some network disks have no locks
            yield free


def is_locked(path: str | Path) -> bool:
    with try_lock(path, probing=True) as free:
        return not free
