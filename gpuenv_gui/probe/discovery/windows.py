"""Windows' Pythons: those in the registry (PEP 514), the Store's, the install manager's, and portable ones."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.versions import parts
from gpuenv_gui.probe.settings_files import read_json, read_settings, text_at

_REGISTRY_ROOTS = (r"HKCU\Software\Python", r"HKLM\SOFTWARE\Python", r"HKLM\SOFTWARE\WOW6432Node\Python")
_STORE_PACKAGE = re.compile(r"PythonSoftwareFoundation\.Python\.(3\.\d+)_\w+")
_MANAGER_PACKAGE = "PythonSoftwareFoundation.PythonManager_"


class _Install(NamedTuple):
    python: str
    tag: str  # such as 3.11, 3.11-32 or 3.13t
    official: bool = True


def interpreters(host: Host) -> list[str]:
    return [install.python for install in _installs(host)]


def launcher_default(host: Host) -> str | None:
    """Return what `py` starts outside an environment: the release that its settings name, or else the newest."""

    def rank(install: _Install) -> tuple[bool, bool, tuple[int, ...], bool]:
        version = parts(install.tag)
        return install.official, not re.match(r"[\d.]+t", install.tag), version, not install.tag.endswith("-32")

    installs = sorted(_installs(host), key=rank, reverse=True)
    wanted = re.escape(_configured_tag(host) or "")
    named = [install for install in installs if wanted and re.match(rf"{wanted}(?!\d)", install.tag)]
    return next((install.python for install in (*named, *installs)), None)


def is_alias(python: str | Path) -> bool:
    """Return whether this is an alias that must not be run: it may open the Store, or download a Python."""
    folder = Path(python).parent
    if folder.parent.name.lower() == "windowsapps" and folder.parent.parent.name.lower() == "microsoft":
        return not _STORE_PACKAGE.fullmatch(folder.name)
    return folder.name.lower() == "windowsapps"


def behind_alias(host: Host, alias: str) -> str | None:
    """Return the Python that an alias starts, or None. An installed package also has a folder of its own aliases."""
    path = Path(alias)
    aliases = path.parent if path.parent.name.lower() == "windowsapps" else path.parent.parent
    for install in sorted(_from_store(aliases), key=lambda install: parts(install.tag), reverse=True):
        if path.stem.lower() in ("python", "python3", f"python{install.tag}"):
            return install.python
    has_manager = any(child.name.startswith(_MANAGER_PACKAGE) for child in children(aliases))
    return launcher_default(host) if has_manager and path.stem.lower() in ("python", "python3") else None


def _installs(host: Host) -> list[_Install]:
    """Return the installed Pythons. An uninstaller often leaves its key behind, so one without its file is no fault."""
    found = [*_from_registry(host)]
    if host.system == "windows" and (local := host.folder("LOCALAPPDATA")):
        store = [*_from_store(local / "Microsoft/WindowsApps")]
        # The registry gives the Store's Pythons by their path in Program Files, where users may not start them.
        found = [install for install in found if not (store and "\\windowsapps\\" in install.python.lower())] + store
        for folder in children(local / "Python"):
            if managed := re.fullmatch(r"pythoncore-(.+)", folder.name.lower()):
                found.append(_Install(str(folder / "python.exe"), managed[1]))
    return [install for install in found if disk.isfile(install.python) and not is_alias(install.python)]


def _from_registry(host: Host) -> Iterator[_Install]:
    registry = host.registry
    for root in _REGISTRY_ROOTS:
        for company in registry.subkeys(root) or ():
            for tag in registry.subkeys(rf"{root}\{company}") or ():
                values = registry.values(rf"{root}\{company}\{tag}\InstallPath")
                python = values.text("ExecutablePath") or os.path.join(values.text() or "", "python.exe")
                if os.path.isabs(python) and re.fullmatch(r"(python|pypy)[\w.]*\.exe", Path(python).name.lower()):
                    yield _Install(python, tag, company.lower() == "pythoncore")


def _from_store(aliases: Path) -> Iterator[_Install]:
    for folder in children(aliases):
        if (package := _STORE_PACKAGE.fullmatch(folder.name)) and disk.lexists(folder / "python.exe"):
            yield _Install(str(folder / "python.exe"), package[1])


def _configured_tag(host: Host) -> str | None:
    named = [host.environ.get(name) for name in ("PYTHON_MANAGER_DEFAULT", "PY_PYTHON")]
    if roaming := host.folder("APPDATA"):
        named.append(text_at(read_json(roaming / "Python/pymanager.json"), "default_tag"))
    for folder in filter(None, (host.folder("LOCALAPPDATA"), host.windows_folder)):
        named += re.findall(r'(?im)^[ \t]*python[ \t]*=[ \t]*"?(\d[\w.-]*)', read_settings(folder / "py.ini") or "")
    return next(filter(None, named), None)


def is_portable(folder: Path) -> bool:
    """Return whether a Python was installed or unpacked into the folder."""
    name = folder.name.lower()
    return (name.startswith("python") or name in ("runtime", "env")) and disk.isfile(folder / "python.exe")


def in_program_files(host: Host) -> list[Path]:
    """Return the Pythons straight in Program Files. Deeper ones are other programs', such as LibreOffice's."""
    return [*filter(is_portable, children(host.program_files))] if host.system == "windows" else []
