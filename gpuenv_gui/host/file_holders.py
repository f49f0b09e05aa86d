"""Whether Windows would let a file be changed, and which programs are in the way. Nothing is written."""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_uint32, c_void_p, c_wchar
from pathlib import Path

assert sys.platform == "win32"

_WRITE_DATA, _ADD_SUBFOLDER, _DELETE = 0x2, 0x4, 0x10000  # on a folder, the first is the right to add a file
_SHARE_ALL, _OPEN_EXISTING, _ALSO_FOLDERS, _NOT_A_LINKS_TARGET = 7, 3, 0x02000000, 0x00200000
_ACCESS_DENIED, _WRITE_PROTECTED, _SHARING_VIOLATION, _USER_MAPPED_FILE = 5, 19, 32, 1224
_QUERY_AND_READ, _ALL_MODULES = 0x410, 3
_LOADABLE = (".dll", ".pyd", ".exe")
_MOST_PROGRAMS, _MOST_HANDLES = 256, 8192

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = _kernel.OpenProcess.restype = c_void_p


class _ProcessInfo(ctypes.Structure):
    """This is the Restart Manager's RM_PROCESS_INFO."""

    _fields_ = (("pid", c_uint32), ("started", c_uint32 * 2), ("name", c_wchar * 256), ("rest", ctypes.c_byte * 144))


def can_add_to(folder: Path) -> bool:
    """Return whether Windows' permissions, which os.access ignores, allow new files and folders there."""
    return _error_opening(folder, _WRITE_DATA | _ADD_SUBFOLDER) not in (_ACCESS_DENIED, _WRITE_PROTECTED)


def in_use(paths: Sequence[Path]) -> list[Path]:
    """Return the files that are held. A loaded DLL refuses only writing, and other open files only deleting."""
    errors = {path: _error_opening(path, _DELETE | _WRITE_DATA * _is_loadable(path)) for path in paths}
    held = [path for path, error in errors.items() if error in (_SHARING_VIOLATION, _USER_MAPPED_FILE)]
    read_only = [path for path, error in errors.items() if error == _ACCESS_DENIED and _is_loadable(path)]
    return [*held, *dict.fromkeys(path for _, _, path in _loaded(read_only))]


def holders(paths: Sequence[Path]) -> dict[int, str]:
    """Return the names of the programs that hold the files, by process ID. Other users' may be missing."""
    files = [path for path in paths if not os.path.isdir(path)]
    return ask_restart_manager(files) or {pid: name for pid, name, _ in _loaded(files)}


def ask_restart_manager(files: Sequence[Path], library: str = "rstrtmgr.dll") -> dict[int, str]:
    session, needed, count, reasons = c_uint32(), c_uint32(), c_uint32(_MOST_PROGRAMS), c_uint32()
    names, found = (ctypes.c_wchar_p * len(files))(*map(str, files)), (_ProcessInfo * _MOST_PROGRAMS)()
    try:
        manager = ctypes.WinDLL(library)
    except OSError:
        return {}
    if manager.RmStartSession(byref(session), 0, ctypes.create_unicode_buffer(33)):
        return {}
    failed = manager.RmRegisterResources(session, len(names), names, 0, None, 0, None)
    failed = failed or manager.RmGetList(session, byref(needed), byref(count), found, byref(reasons))
    manager.RmEndSession(session)
    return {} if failed else {process.pid: process.name for process in found[: count.value] if process.pid}


def _is_loadable(path: Path) -> bool:
    return path.suffix.lower() in _LOADABLE


def _error_opening(path: Path, access: int) -> int:
    flags = _ALSO_FOLDERS | _NOT_A_LINKS_TARGET * bool(access & _DELETE)
    handle = _kernel.CreateFileW(str(path), access, _SHARE_ALL, None, _OPEN_EXISTING, flags, None)
    if handle == c_void_p(-1).value:
        return ctypes.get_last_error()
    _kernel.CloseHandle(c_void_p(handle))
    return 0


def _loaded(paths: Sequence[Path]) -> Iterator[tuple[int, str, Path]]:
    """Yield each process that has one of these files loaded, with its name and that file."""
    if not paths:
        return
    wanted, names = set(paths), {path.name.lower() for path in paths}
    pids, size = (c_uint32 * _MOST_HANDLES)(), c_uint32()
    _kernel.K32EnumProcesses(pids, ctypes.sizeof(pids), byref(size))
    for pid in pids[: size.value // ctypes.sizeof(c_uint32)]:
        modules = _modules_of(pid)
        for module in modules:
            if module.name.lower() in names and (real := Path(os.path.realpath(module))) in wanted:
                yield pid, modules[0].name, real


def _modules_of(pid: int) -> list[Path]:
    """Return the files that the process has loaded, its program first."""
    process = c_void_p(_kernel.OpenProcess(_QUERY_AND_READ, False, pid))
    if not process:
        return []
    modules, size, name = (c_void_p * _MOST_HANDLES)(), c_uint32(), ctypes.create_unicode_buffer(1 << 15)
    _kernel.K32EnumProcessModulesEx(process, modules, ctypes.sizeof(modules), byref(size), _ALL_MODULES)
    found = [
        Path(name.value)
        for module in modules[: size.value // ctypes.sizeof(c_void_p)]
        if _kernel.K32GetModuleFileNameExW(process, c_void_p(module), name, len(name))
    ]
    _kernel.CloseHandle(process)
    return found
