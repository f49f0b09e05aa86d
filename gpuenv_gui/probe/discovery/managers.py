"""The environments that packaging tools and pyenv keep outside a project's folder."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.discovery.prefixes import Reference, first_file
from gpuenv_gui.probe.settings_files import dig, read_settings, read_toml, text_at, yaml_values

_IN_HOME = (".pyenv/versions", ".pyenv/pyenv-win/versions", ".asdf/installs/python", ".local/pipx/venvs")
_IN_DATA = ("uv/python", "uv/tools", "pipx/venvs", "pdm/venvs", "mise/installs/python")
_ON_WINDOWS = (
    ("LOCALAPPDATA", "Programs/Python"),
    ("LOCALAPPDATA", "pypoetry/Cache/virtualenvs"),
    ("LOCALAPPDATA", "pdm/pdm/venvs"),
    ("LOCALAPPDATA", "pipx/pipx/venvs"),
    ("USERPROFILE", "pipx/venvs"),
    ("APPDATA", "uv/data/python"),
    ("APPDATA", "uv/python"),
    ("APPDATA", "uv/tools"),
)
PYENV_VERSION_FILE = ".python-version"
# Projects that have led to an environment outside them. That has no way back to its project, and is probed again by
# its interpreter alone. These are only places to look: each is checked before it counts.
projects_seen: dict[Path, None] = {}


def collections(host: Host) -> list[Path]:
    """Return the folders that hold one environment in each entry."""
    found = [*_workon_homes(host), _pyenv_root(host) / "versions", *conda.envs_folders(host), _poetry_home(host)]
    found += [host.home / ".cache/pypoetry/virtualenvs", *(host.home / name for name in _IN_HOME)]
    found += [host.data_home / name for name in _IN_DATA]
    found += filter(None, map(host.folder, ("UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR")))
    found += [folder / name for variable, name in _ON_WINDOWS if (folder := host.folder(variable))]
    return [*dict.fromkeys([*found, *_hatch_projects(host)])]


def chosen_by_uv_or_pdm(host: Host, project: Path) -> Iterator[Reference]:
    """Yield the environment that uv or pdm uses even if the project's folder holds one."""
    named = host.environ.get("UV_PROJECT_ENVIRONMENT")
    if named and disk.isfile(project / "uv.lock") and disk.lexists(host.expanded(named, project)):
        yield Reference(project / "uv.lock", named, host.expanded(named, project))
    if named := first_line(project / ".pdm-python"):
        yield Reference(project / ".pdm-python", named, host.expanded(named, project))


def of_uv_workspace(host: Host, member: Path) -> Iterator[Reference]:
    if (root := uv_workspace_of(member)) and disk.lexists(environment := uv_environment(host, root)):
        yield Reference(root / "uv.lock", environment.name, environment)


def uv_environment(host: Host, project: Path) -> Path:
    return host.expanded(host.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv", project)


def uv_workspace_of(member: Path) -> Path | None:
    """Return the root of the uv workspace that the folder is a member of. The nearest project above it decides."""
    root = next((folder for folder in member.parents if disk.isfile(folder / "pyproject.toml")), None)
    if root is None or not disk.isfile(root / "uv.lock"):
        return None
    workspace = dig(read_toml(root / "pyproject.toml"), "tool", "uv", "workspace")

    def is_in(key: str) -> bool:
        patterns, name = dig(workspace, key), str(member.relative_to(root))
        return isinstance(patterns, list) and any(fnmatch(name, os.path.normpath(str(item))) for item in patterns)

    return root if is_in("members") and not is_in("exclude") else None


def folder_digest(project: Path) -> str:
    """Return the hash of a project's path that Poetry and hatch put in the names of its environments."""
    real = os.fsencode(os.path.normcase(disk.realpath(project)))
    return base64.urlsafe_b64encode(hashlib.sha256(real).digest()).decode()[:8]


def poetry_shuns(host: Host, project: Path) -> bool:
    """Tell whether Poetry is set to pass over the project's .venv."""
    return _poetry_setting(host, project, "virtualenvs", "in-project") in ("False", "false", "0")


def made_for(host: Host, project: Path) -> Iterator[Reference]:
    """Yield the environments that poetry, hatch, pipenv or virtualenvwrapper made for this very folder."""
    real, digest = disk.realpath(project), folder_digest(project)
    manifest, home = project / "pyproject.toml", _poetry_home(host, project)
    for folder in children(home):
        found = re.fullmatch(rf"(.*-{digest})-py(.+)", folder.name)
        if found and text_at(read_toml(home / "envs.toml"), found[1], "minor") in (None, found[2]):
            yield Reference(manifest, folder.name, folder)
    for folder in _hatch_projects(host):
        if folder.name == digest:
            default = [child for child in children(folder) if child.name == folder.parent.name]
            yield from (Reference(manifest, child.name, child) for child in default or children(folder))
    # pipenv and virtualenvwrapper write the project's path into the environment.
    for folder in (child for home in _workon_homes(host) for child in children(home)):
        if (owner := first_line(folder / ".project")) and disk.realpath(owner) == real:
            yield Reference(folder / ".project", folder.name, folder)
    if named := first_line(project / ".venv"):
        path = host.expanded(named, project if "/" in named else _workon_homes(host)[0])
        yield Reference(project / ".venv", named, path if disk.lexists(path) else None)


def named_by_conda_file(host: Host, project: Path) -> Iterator[Reference]:
    for path in (project / "environment.yml", project / "environment.yaml"):
        if names := yaml_values(read_settings(path) or "", "name"):
            yield Reference(path, names[0], conda.environment_named(host, names[0]))


def named_by_pyenv_file(host: Host, project: Path) -> Iterator[Reference]:
    names = _pyenv_names(project / PYENV_VERSION_FILE)
    if names and names[0] != "system":
        yield Reference(project / PYENV_VERSION_FILE, names[0], _pyenv_version(_pyenv_root(host), names[0]))


def _windows_folder(host: Host, variable: str) -> Path | None:
    return host.folder(variable) if host.system == "windows" else None


def first_line(path: Path) -> str:
    return (read_settings(path) or "").replace("\0", "").strip().partition("\n")[0].strip()


def _workon_homes(host: Host) -> list[Path]:
    usual = [host.data_home / "virtualenvs", host.home / ".local/share/virtualenvs", host.home / ".virtualenvs"]
    return [*dict.fromkeys(filter(None, [host.folder("WORKON_HOME"), *usual, host.home / "Envs"]))]


def _hatch_projects(host: Host) -> list[Path]:
    data = host.folder("HATCH_DATA_DIR") or (_windows_folder(host, "LOCALAPPDATA") or host.data_home) / "hatch"
    return [child for name in children(data / "env/virtual") for child in children(name)]


def _poetry_setting(host: Host, project: Path | None, *keys: str) -> str | None:
    if value := host.environ.get("_".join(("POETRY", *keys)).upper().replace("-", "_")):
        return value
    files = [project / "poetry.toml"] if project else []
    configuration = (_windows_folder(host, "APPDATA") or host.config_home) / "pypoetry"
    files.append((host.folder("POETRY_CONFIG_DIR") or configuration) / "config.toml")
    for settings in map(read_toml, files):
        if isinstance(flag := dig(settings, *keys), bool):
            return str(flag)
        if text := text_at(settings, *keys):
            return text
    return None


def _poetry_home(host: Host, project: Path | None = None) -> Path:
    local = _windows_folder(host, "LOCALAPPDATA")
    usual = local / "pypoetry/Cache" if local else host.cache_home / "pypoetry"
    cache = _poetry_setting(host, project, "cache-dir") or str(usual)
    path = _poetry_setting(host, project, "virtualenvs", "path") or "{cache-dir}/virtualenvs"
    return host.expanded(path.replace("{cache-dir}", cache), project)


def _pyenv_root(host: Host) -> Path:
    if host.system == "windows":
        return host.folder("PYENV") or host.folder("PYENV_ROOT") or host.home / ".pyenv/pyenv-win"
    return host.folder("PYENV_ROOT") or host.home / ".pyenv"


def _pyenv_names(path: Path) -> list[str]:
    lines = (line.split() for line in (read_settings(path) or "").splitlines())
    return [words[0] for words in lines if words and not words[0].startswith("#")]


def _pyenv_version(installation: Path, name: str) -> Path | None:
    """Return the folder of one of pyenv's versions. 3.11 stands for the latest 3.11.x."""
    versions, name = installation / "versions", name.removeprefix("python-")
    if ".." in name or "\0" in name or Path(name).is_absolute():
        return None
    if first_file(versions / name, ("bin/python", "bin/python3", "python.exe", "pyvenv.cfg")):
        return versions / name
    fitting = [child for child in children(versions) if re.fullmatch(rf"{re.escape(name)}(\.\d+)+", child.name)]
    return max(fitting, key=lambda folder: [*map(int, re.findall(r"\d+", folder.name))], default=None)


def behind_pyenv_shim(host: Host, python: str) -> str | None:
    """Return what `python` starts: itself if it is no pyenv shim or that is not known, None for the next on PATH."""
    shims, program = Path(python).parent, Path(python).name
    if shims.name != "shims" or not children(shims.parent / "versions"):
        return python
    files = [*(folder / PYENV_VERSION_FILE for folder in (Path.cwd(), *Path.cwd().parents)), shims.parent / "version"]
    chosen = [name for name in host.environ.get("PYENV_VERSION", "").split(":") if name]
    for name in chosen or next(filter(None, map(_pyenv_names, files)), []):
        if name == "system":
            break
        if (version := _pyenv_version(shims.parent, name)) is None:
            return python
        if found := first_file(version, (f"bin/{program}", f"{program.removesuffix('.bat')}.exe")):
            return found
    return None
