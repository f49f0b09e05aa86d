"""Windows' job objects, which hold a process together with all that it starts."""

import ctypes
import struct
import sys
import time

assert sys.platform == "win32"

CREATE_SUSPENDED = 4
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_DIE_ON_UNHANDLED_EXCEPTION, _KILL_ON_JOB_CLOSE = 0x400, 0x2000
_PROCESS_RIGHTS = 0x1 | 0x100 | 0x800  # to end it, to put it in a job, and to resume it
_NO_ERROR_DIALOGS = 0x1 | 0x2 | 0x8000  # for a missing DLL, a crash, and a missing file

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p


def forbid_error_dialogs() -> None:
    """Turn off Windows' error dialogs, for children too. One that showed a dialog would seem to hang."""
    _kernel.SetErrorMode(_kernel.GetErrorMode() | _NO_ERROR_DIALOGS)


class Job:
    """A group of processes that also end when this program does, however that happens."""

    def __init__(self) -> None:
        self._handle = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        limits = ctypes.create_string_buffer(144 if sys.maxsize > 1 << 32 else 112)
        struct.pack_into("I", limits, 16, _DIE_ON_UNHANDLED_EXCEPTION | _KILL_ON_JOB_CLOSE)  # LimitFlags
        _kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, limits, len(limits))

    def adopt_and_resume(self, pid: int) -> None:
        """Add a process and start it. It was created suspended, so that no child of its own gets away first."""
        process = ctypes.c_void_p(_kernel.OpenProcess(_PROCESS_RIGHTS, False, pid))
        _kernel.AssignProcessToJobObject(self._handle, process)
        ctypes.WinDLL("ntdll").NtResumeProcess(process)
        _kernel.CloseHandle(process)

    def end(self, timeout: float) -> None:
        """End the processes and wait for them, since a dying process still holds its DLLs."""
        _kernel.TerminateJobObject(self._handle, 1)
        deadline = time.monotonic() + timeout
        while self._active_processes() and time.monotonic() < deadline:
            time.sleep(0.005)
        _kernel.CloseHandle(self._handle)

    def _active_processes(self) -> int:
        accounts = ctypes.create_string_buffer(48)
        _kernel.QueryInformationJobObject(self._handle, _ACCOUNTING, accounts, len(accounts), None)
        return int(struct.unpack_from("I", accounts, 40)[0])
