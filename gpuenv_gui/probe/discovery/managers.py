"""The environments that packaging tools keep outside a project's folder."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.discovery import pyenv
from gpuenv_gui.probe.discovery.clue import Clue
from gpuenv_gui.probe.settings_files import read_settings, read_toml, text_at, yaml_values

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


def collections(host: Host) -> list[Path]:
    """Folders that hold one environment in each entry."""
    found = [*_wrapper_homes(host), pyenv.root(host) / "versions", *conda.envs_folders(host), _poetry_home(host)]
    found += [host.home / ".cache/pypoetry/virtualenvs", *(host.home / name for name in _IN_HOME)]
    found += [host.data_home / name for name in _IN_DATA]
    found += filter(None, map(host.folder, ("UV_PYTHON_INSTALL_DIR", "UV_TOOL_DIR")))
    found += [folder / name for variable, name in _ON_WINDOWS if (folder := host.folder(variable))]
    return [*dict.fromkeys([*found, *_hatch_projects(host)])]


def overriding(host: Host, project: Path) -> Iterator[Clue]:
    """What a tool uses even if the project's folder holds an environment."""
    named = host.environ.get("UV_PROJECT_ENVIRONMENT")
    if named and disk.isfile(project / "uv.lock") and disk.lexists(host.expanded(named, project)):
        yield Clue(project / "uv.lock", named, host.expanded(named, project))
    if named := _line_in(project / ".pdm-python"):
        yield Clue(project / ".pdm-python", named, host.expanded(named, project))


def made_for(host: Host, project: Path) -> Iterator[Clue]:
    """Environments that belong to this very folder."""
    real = disk.realpath(project)
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(os.path.normcase(real))).digest()).decode()[:8]
    manifest, home = project / "pyproject.toml", _poetry_home(host, project)
    for folder in children(home):
        found = re.fullmatch(rf"(.*-{digest})-py(.+)", folder.name)
        if found and text_at(read_toml(home / "envs.toml"), found[1], "minor") in (None, found[2]):
            yield Clue(manifest, folder.name, folder)
    for folder in _hatch_projects(host):
        if folder.name == digest:
            default = [child for child in children(folder) if child.name == folder.parent.name]
            yield from (Clue(manifest, each.name, each) for each in default or children(folder))
    # pipenv and virtualenvwrapper write the project's path into the environment.
    for folder in (child for home in _wrapper_homes(host) for child in children(home)):
        if (owner := _line_in(folder / ".project")) and disk.realpath(owner) == real:
            yield Clue(folder / ".project", folder.name, folder)
    if named := _line_in(project / ".venv"):
        path = host.expanded(named, project if "/" in named else _wrapper_homes(host)[0])
        yield Clue(project / ".venv", named, path if disk.lexists(path) else None)


def conda_named(host: Host, project: Path) -> Iterator[Clue]:
    for path in (project / "environment.yml", project / "environment.yaml"):
        for name in yaml_values(read_settings(path) or "", "name")[:1]:
            yield Clue(path, name, conda.environment_named(host, name))


def pyenv_named(host: Host, project: Path) -> Iterator[Clue]:
    for name in pyenv.names_in(project / pyenv.VERSION_FILE)[:1]:
        if name != "system":
            yield Clue(project / pyenv.VERSION_FILE, name, pyenv.version_named(pyenv.root(host), name))


def _on_windows(host: Host, variable: str) -> Path | None:
    return host.folder(variable) if host.system == "windows" else None


def _line_in(path: Path) -> str:
    return (read_settings(path) or "").replace("\0", "").strip().partition("\n")[0].strip()


def _wrapper_homes(host: Host) -> list[Path]:
    usual = [host.data_home / "virtualenvs", host.home / ".local/share/virtualenvs", host.home / ".virtualenvs"]
    return [*dict.fromkeys(filter(None, [host.folder("WORKON_HOME"), *usual, host.home / "Envs"]))]


def _hatch_projects(host: Host) -> list[Path]:
    data = host.folder("HATCH_DATA_DIR") or (_on_windows(host, "LOCALAPPDATA") or host.data_home) / "hatch"
    return [child for name in children(data / "env/virtual") for child in children(name)]


def _poetry_home(host: Host, project: Path | None = None) -> Path:
    files = [project / "poetry.toml"] if project else []
    configuration = (_on_windows(host, "APPDATA") or host.config_home) / "pypoetry"
    files.append((host.folder("POETRY_CONFIG_DIR") or configuration) / "config.toml")

    def setting(variable: str, *keys: str) -> str | None:
        return host.environ.get(variable) or next(filter(None, (text_at(read_toml(f), *keys) for f in files)), None)

    local = _on_windows(host, "LOCALAPPDATA")
    usual = local / "pypoetry/Cache" if local else host.cache_home / "pypoetry"
    cache = setting("POETRY_CACHE_DIR", "cache-dir") or str(usual)
    path = setting("POETRY_VIRTUALENVS_PATH", "virtualenvs", "path") or "{cache-dir}/virtualenvs"
    return host.expanded(path.replace("{cache-dir}", cache), project)
