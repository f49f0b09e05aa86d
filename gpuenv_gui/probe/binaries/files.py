"""The binaries that a package has installed, however it was installed."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text, read_utf8
from gpuenv_gui.loader.elf import MAGIC
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Distribution
from gpuenv_gui.probe.packages import recorded_files

_BINARY = re.compile(r"\.(so[\d.]*|pyd|dll)$", re.IGNORECASE)
_MOST_FOLDERS = 2000  # of a source tree, which may hold a data set
_MOST_MODULES, _MODULES_PER_KERNEL_FILE = 200, 5  # a larger package's CUDA source is for a few optional features


class InstalledFiles(Record, frozen=True):
    root: str  # the folder that its modules are imported from
    binaries: tuple[str, ...] = ()
    is_from_source: bool = False  # it is imported from a project's folder, and nothing lists its files


def installed_files(distribution: Distribution) -> InstalledFiles:
    info = Path(distribution.site, distribution.info)
    if info.suffix != ".dist-info":
        return InstalledFiles(distribution.site, tuple(_under(distribution.site, _top_level(distribution))))
    recorded = tuple(path for path, _ in recorded_files(info, r"\.(?:so[\d.]*|pyd|dll),"))
    project = None if recorded else _editable_project(info)
    if project is None:
        if recorded or disk.isfile(info / "RECORD"):
            return InstalledFiles(distribution.site, recorded)
        # Linux distributions remove the record, so that pip leaves their packages alone.
        return InstalledFiles(distribution.site, tuple(_under(distribution.site, _top_level(distribution))))
    names = _top_level(distribution)
    roots = [os.path.join(project, folder) for folder in ("src", "python")]
    root = next((root for root in roots if any(disk.isdir(os.path.join(root, name)) for name in names)), project)
    return InstalledFiles(root, tuple(_under(root, names)), is_from_source=True)


def top_module(distribution: Distribution) -> str:
    """Return the likeliest name to import a package by, if it has no binary to tell."""
    names, own = _top_level(distribution), distribution.name.replace("-", "_")
    return own if own in names else names[0]


def has_code(distribution: Distribution) -> bool:
    """Return whether it has Python code beyond a file that marks a package or states its version."""
    recorded = list(recorded_files(Path(distribution.site, distribution.info), r"\.py,", "RECORD"))
    sizes = (size for path, size in recorded if path.endswith(".py") and "version" not in os.path.basename(path))
    return not recorded or any(size is None or size > 0 for size in sizes)


def compiles_its_kernels(distribution: Distribution, builder: str) -> bool:
    """Return whether much of it is CUDA source, which its Python code compiles with the module `builder`."""
    info = Path(distribution.site, distribution.info)
    kernels = sum(1 for _ in recorded_files(info, r"\.cu,"))
    modules = [path for path, _ in recorded_files(info, r"\.py,")] if kernels else []
    if len(modules) > min(_MOST_MODULES, kernels * _MODULES_PER_KERNEL_FILE):
        return False
    return any(builder in (read_utf8(path) or "") for path in modules if os.path.basename(path) != "setup.py")


def was_a_binary(path: str) -> bool:
    """Return whether an unreadable file is missing or cut short, and not a linker's script or another system's."""
    try:
        if not disk.isfile(path):
            return True
        with disk.open_binary(path) as file:
            return file.read(2) in (b"", b"MZ", MAGIC[:2])
    except OSError:
        return True


def _top_level(distribution: Distribution) -> list[str]:
    listed = (read_text(Path(distribution.site, distribution.info, "top_level.txt")) or "").split()
    return [name for name in listed if name.isidentifier()] or [distribution.name.replace("-", "_")]


def _editable_project(info: Path) -> str | None:
    try:
        origin = json.loads(read_utf8(info / "direct_url.json") or "{}")
        if not (origin["dir_info"]["editable"] and origin["url"].startswith("file:///")):
            return None
        path = unquote(origin["url"].removeprefix("file://"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return os.path.normpath(path[1:] if re.match(r"/\w:", path) else path)


def _under(root: str, names: list[str]) -> Iterator[str]:
    """Yield the binaries of these top-level modules, with the libraries that their wheels would carry."""
    pending = deque(children(root, rf"({'|'.join(map(re.escape, names))})(\..*)?"))
    for _ in range(_MOST_FOLDERS):
        if not pending:
            return
        path = pending.popleft()
        if _BINARY.search(path.name):
            yield str(path)
        elif not disk.islink(path):
            pending += children(path, r"(?!__pycache__)\w+|.*\.(so[\d.]*|pyd|dll)")
