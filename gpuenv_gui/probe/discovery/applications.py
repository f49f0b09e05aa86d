"""Portable applications: where they keep their Python, and what they are called."""

import os
import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.applications import application_files
from gpuenv_gui.probe.discovery import prefixes
from gpuenv_gui.probe.settings_files import read_settings

_EMBEDDED = ("python_embeded", "python_embedded")  # the first is ComfyUI's spelling
BUNDLE_FOLDERS = (*_EMBEDDED, "runtime")  # a Python in one of these is an application's
_NESTED = ("system/python", "installer_files/env")
_COLLECTION = re.compile(r"\.?(v|virtual)?envs|versions", re.IGNORECASE)
_PROGRAM_FOLDER = r"(?i)comfyui.*|fooocus.*|.*webui.*"  # the application's own code, where it lies beside its Python
_MOST_FILES = 20


def application_of(host: Host, prefix: Path) -> str | None:
    """Return the title of the application that a Python belongs to, or for an unknown one the name of its folder."""
    is_nested = f"{prefix.parent.name}/{prefix.name}".lower() in _NESTED
    root = prefix.parent.parent if is_nested else prefix.parent
    if root.parent == root or root in (host.home, *host.home.parents) or _COLLECTION.fullmatch(root.name):
        return None
    if title := _known_application(root):
        return title
    is_bundled = is_nested or prefix.name.lower() in BUNDLE_FOLDERS or is_started_by_a_script(prefix)
    if not (is_bundled or prefix.name.lower() == "python"):
        return None
    beside = (_known_application(folder) for folder in children(root, _PROGRAM_FOLDER)[:_MOST_FILES])
    return next(filter(None, beside), root.name if is_bundled else None)


def bundled_pythons(host: Host, program: Path) -> list[Path]:
    """Return the Pythons in a program's folder, and for a known application also those a level above or below.

    Its own code may lie beside its Python, and unpacking its archive often adds a folder around both.
    """
    candidates = [program / name for name in (*BUNDLE_FOLDERS, "python", *_NESTED)]
    candidates += [folder / name for folder in children(program, _PROGRAM_FOLDER) for name in _EMBEDDED]
    if re.fullmatch(_PROGRAM_FOLDER, program.name):
        candidates += [program.parent / name for name in (*_EMBEDDED, *_NESTED)]
    if _known_application(program):
        candidates.append(program.parent / "python")
    found = [candidate for candidate in candidates if has_python(host, candidate)]
    if found or host.system != "windows":
        return found
    return [folder for folder in children(program) if is_started_by_a_script(folder)]


def has_python(host: Host, folder: Path) -> bool:
    programs = ("python.exe",) if host.system == "windows" else ("bin/python", "bin/python3")
    return prefixes.first_file(folder, programs) is not None


def is_started_by_a_script(prefix: Path) -> bool:
    """Return whether a batch file beside a whole Python for Windows names its folder, as in one-click packs."""
    if not disk.isfile(prefix / "python.exe"):
        return False
    # The folder is given relative to the script, as in `py310\python.exe` or `%~dp0py310\` or `%cd%\py310\`.
    named = re.compile(rf"""(?:^|[\s"=;]|%~dp0\\?|[.%]\\){re.escape(prefix.name)}[\\/]""", re.IGNORECASE | re.MULTILINE)
    scripts = children(prefix.parent, r"(?i).*\.(bat|cmd)")[:_MOST_FILES]
    return any(named.search(read_settings(script) or "") for script in scripts)


def _known_application(folder: Path) -> str | None:
    for title, files in application_files().items():
        if all(disk.lexists(os.path.join(folder, name)) for name in files):
            return title
    return None
