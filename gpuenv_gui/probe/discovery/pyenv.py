"""pyenv's versions, and the one that a shim stands for."""

import re
from pathlib import Path

from gpuenv_gui.host.system import Host, children
from gpuenv_gui.probe.discovery.prefixes import first_file
from gpuenv_gui.probe.settings_files import read_settings

VERSION_FILE = ".python-version"


def root(host: Host) -> Path:
    if host.system == "windows":
        return host.folder("PYENV") or host.folder("PYENV_ROOT") or host.home / ".pyenv/pyenv-win"
    return host.folder("PYENV_ROOT") or host.home / ".pyenv"


def names_in(path: Path) -> list[str]:
    lines = (line.split() for line in (read_settings(path) or "").splitlines())
    return [words[0] for words in lines if words and not words[0].startswith("#")]


def version_named(installation: Path, name: str) -> Path | None:
    """3.11 stands for the latest 3.11.x."""
    versions, name = installation / "versions", name.removeprefix("python-")
    if ".." in name or "\0" in name or Path(name).is_absolute():
        return None
    if first_file(versions / name, ("bin/python", "bin/python3", "python.exe", "pyvenv.cfg")):
        return versions / name
    fitting = [child for child in children(versions) if re.fullmatch(rf"{re.escape(name)}(\.\d+)+", child.name)]
    return max(fitting, key=lambda each: [*map(int, re.findall(r"\d+", each.name))], default=None)


def behind_shim(host: Host, python: str) -> str | None:
    """What running `python` would start: itself if it is no shim or that is not known, None for the next on PATH."""
    shims, program = Path(python).parent, Path(python).name
    if shims.name != "shims" or not children(shims.parent / "versions"):
        return python
    files = [*(folder / VERSION_FILE for folder in (Path.cwd(), *Path.cwd().parents)), shims.parent / "version"]
    chosen = [name for name in host.environ.get("PYENV_VERSION", "").split(":") if name]
    for name in chosen or next(filter(None, map(names_in, files)), []):
        if name == "system":
            break
        if (version := version_named(shims.parent, name)) is None:
            return python
        if found := first_file(version, (f"bin/{program}", f"{program.removesuffix('.bat')}.exe")):
            return found
    return None
