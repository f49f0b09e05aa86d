"""Whether a Python has the header, and on Windows the import library, that compiling an extension takes."""

import os
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.versions import release


def missing_python_files(host: Host, environment: Environment) -> dict[str, str]:
    """Return the header, and on Windows the import library, that are not in the Python's own installation."""
    program = Path(environment.markers.get("base_executable") or environment.python)
    version = environment.markers.get("python_version", "") + ("t" if "free_threaded" in environment.markers else "")
    if host.system != "windows":
        prefix = program.parent.parent
        header = prefix / f"include/python{version}{'m' if release(version) < (3, 8) else ''}/Python.h"
        is_installation = any(disk.isfile(prefix / lib / f"python{version}/os.py") for lib in ("lib", "lib64"))
        return {"python_header": str(header)} if is_installation and not has_header(host, header) else {}
    if "\\windowsapps\\" in str(program).lower():  # the Microsoft Store's has both, in a folder that can't be listed
        return {}
    header, missing = program.parent / "include/Python.h", {}
    if not has_header(host, header):
        missing["python_header"] = str(header)
    roots = (Path(environment.prefix), program.parent, Path(environment.python).parent)
    if not any(children(root / "libs", r"(?i)python3\d*t?\.lib") for root in roots):
        missing["python_library"] = str(program.parent / f"libs/python{version.replace('.', '')}.lib")
    return missing


def has_header(host: Host, header: Path) -> bool:
    """Tell whether the header is in its place, or in a folder that a variable adds to the compiler's search."""
    folders = [folder for name in ("CPATH", "C_INCLUDE_PATH", "INCLUDE") for folder in host.search_path(name)]
    return disk.isfile(header) or any(disk.isfile(os.path.join(folder, header.name)) for folder in folders)
