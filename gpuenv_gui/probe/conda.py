"""Where conda, mamba and micromamba keep environments, and what they save in them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.probe.settings_files import dig, read_json, read_settings, yaml_values

_USUAL_NAME = re.compile(r"\.?((ana|mini)?conda|miniforge|mambaforge|(micro)?mamba)[\d._-]*", re.IGNORECASE)
_UNSET = "***unset***"


def is_environment(folder: Path) -> bool:
    return disk.isdir(folder / "conda-meta")


def roots(host: Host) -> list[Path]:
    """Return conda's installations, with the one that `conda` runs first."""
    programs = (host.environ.get("CONDA_EXE"), host.which("conda"))
    found = [Path(disk.realpath(program)).parent.parent for program in programs if program]
    found += filter(None, [host.folder("MAMBA_ROOT_PREFIX")])
    parents = [host.home, host.data_home, host.home / "opt", *host.unix_paths("/opt", "/usr/local"), *host.drives]
    parents += filter(None, map(host.folder, ("LOCALAPPDATA", "APPDATA", "PROGRAMDATA", "PROGRAMFILES")))
    found += [child for parent in parents for child in children(parent) if _USUAL_NAME.fullmatch(child.name)]
    return list(dict.fromkeys(found))


def environments(host: Host) -> list[Path]:
    lines = (read_settings(host.home / ".conda/environments.txt") or "").splitlines()
    listed = [Path(line.strip()) for line in lines if os.path.isabs(line.strip()) and "\0" not in line]
    return [*listed, *roots(host), *(child for folder in envs_folders(host) for child in children(folder))]


def environment_named(host: Host, name: str) -> Path | None:
    """Return the environment that `conda activate` would take this name or path for."""
    if "/" in name or os.sep in name:
        candidates = [host.expanded(name)]
    elif name in ("base", "root"):
        candidates = roots(host)
    else:
        candidates = [folder / name for folder in envs_folders(host)]
        candidates += [environment for environment in environments(host) if environment.name == name]
    return next(filter(is_environment, candidates), None)


def activates_base(host: Host, root: Path) -> bool:
    """Return whether a new terminal starts in the base environment."""
    keys = ("auto_activate", "auto_activate_base")
    values = [host.environ[name] for key in keys if (name := f"CONDA_{key.upper()}") in host.environ]
    values += [value for text in _configurations(host, [root]) for key in keys for value in yaml_values(text, key)]
    return not values or values[0].lower() not in ("false", "no", "off", "0", "n")


def saved_variables(prefix: Path) -> Iterator[tuple[str, str, tuple[str, int]]]:
    """Yield each variable that packages or `conda env config vars set` saved: its name, value, and file and line."""
    sources = [(path, read_json(path)) for path in children(prefix / "etc/conda/env_vars.d")]
    state = prefix / "conda-meta/state"
    for path, variables in [*sources, (state, dig(read_json(state), "env_vars"))]:
        if isinstance(variables, dict):
            text = read_settings(path) or ""
            for name, value in variables.items():
                if value != _UNSET:
                    yield name, str(value), (str(path), text.count("\n", 0, max(text.find(f'"{name}"'), 0)) + 1)


def envs_folders(host: Host) -> list[Path]:
    installed = roots(host)
    named = [*host.search_path("CONDA_ENVS_PATH"), *host.search_path("CONDA_ENVS_DIRS")]
    named += [folder for text in _configurations(host, installed) for folder in yaml_values(text, "envs_dirs")]
    return [*map(host.expanded, named), *(root / "envs" for root in installed), host.home / ".conda/envs"]


def _configurations(host: Host, installed: list[Path]) -> list[str]:
    """Return the text of each .condarc, with those that take precedence first."""
    folders = [host.home / ".conda", host.config_home / "conda", *installed, *host.unix_paths("/etc/conda")]
    folders += [host.program_data / "conda"] if host.system == "windows" else []
    paths = [host.folder("CONDARC"), host.home / ".mambarc", host.home / ".condarc"]
    for folder in folders:
        paths += [*children(folder / "condarc.d"), folder / "condarc", folder / ".condarc"]
    return [text for path in paths if path and (text := read_settings(path))]
