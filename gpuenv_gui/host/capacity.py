"""How much memory and how many processors this computer can spare."""

import ctypes
import os
import re
import sys

from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host


def processors() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def free_memory(host: Host) -> int | None:
    """Return the bytes that programs can take without swapping, within a container's limit."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its size and the load, the total, and what is available
        return int(status[2]) if ctypes.WinDLL("kernel32").GlobalMemoryStatusEx(status) else None
    found = re.search(r"^MemAvailable:\s*(\d+) kB", read_text(host.system_path("/proc/meminfo")) or "", re.MULTILINE)
    amounts = [int(found[1]) * 1024] if found else []
    limit = (read_text(host.system_path("/sys/fs/cgroup/memory.max")) or "").strip()
    return min([*amounts, int(limit)] if limit.isdecimal() else amounts, default=None)
