"""The folders where any program looks for libraries."""

import os
import platform
import re

from gpuenv_gui.host.system import Host


def user_folders(host: Host) -> list[str]:
    if host.system == "windows":
        return host.dll_path()
    return [entry for entry in re.split("[:;]", host.environ.get("LD_LIBRARY_PATH", "")) if entry]


def system_folders(host: Host, prefix: str) -> list[str]:
    """Return the folders where ld.so.cache has a library whose name starts so, and then the default ones."""
    if host.system == "windows":
        return [str(host.windows_folder / "System32"), str(host.windows_folder)]
    cached = [path for soname, paths in host.linker_cache.items() if soname.startswith(prefix) for path in paths]
    defaults = (f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64", "/usr/lib")
    return list(dict.fromkeys([*map(os.path.dirname, cached), *(str(host.system_path(path)) for path in defaults)]))
