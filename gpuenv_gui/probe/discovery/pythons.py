"""Finding interpreters: the one that the user means, and all the others."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.preferences import read_preferences
from gpuenv_gui.host.safe_reads import children, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.coverage import Coverage
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe import conda, unique
from gpuenv_gui.probe.discovery import editors, jupyter, managers, prefixes, projects, windows
from gpuenv_gui.probe.discovery.folder_search import FolderSearch, starting_points
from gpuenv_gui.probe.discovery.prefixes import PROJECT_ENVIRONMENTS, interpreter_in, is_blocked

_COMMANDS = ("python", "python3", "python.exe")
_VERSIONED = r"python3(\.([6-9]|\d\d)t?)?"
_OWN_COLLECTIONS = ("venvs", ".venvs", "envs")
_PROJECT_FILES = (".git", ".idea", ".vscode", "pyproject.toml", "requirements.txt", "setup.py", "Pipfile")
_PROJECT_MARKERS = (
    *PROJECT_ENVIRONMENTS,
    *_PROJECT_FILES,
    "environment.yml",
    "environment.yaml",
    managers.PYENV_VERSION_FILE,
)


def interpreter_named(host: Host, given: str) -> str:
    """Return the interpreter that a path, a command, an environment, a project or a notebook stands for."""
    if host.system == "windows":
        # “Copy as path” adds quotes, and the command prompt leaves one after a last backslash.
        given = given.replace('"', "").strip()
    if not given.strip() or "\0" in given:
        raise BadInput(msg("No Python was named: give the path of an interpreter or of an environment's folder."))
    if host.system == "windows":
        given = _as_typed_on_windows(host, given)
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if disk.dead_folder(path):
        return str(path)
    if disk.isdir(path):
        python = interpreter_in(path) or projects.interpreter_of_project(host, path)
    elif path.suffix == ".ipynb" and disk.isfile(path):
        python = projects.interpreter_of_notebook(host, path)
    elif disk.lexists(path) or any(disk.isdir(parent) and is_blocked(parent) for parent in path.parents):
        python = str(path)
    elif os.sep not in given and (command := host.which(given)):
        python = os.path.abspath(command)
    else:
        raise BadInput(msg("There is no Python at {path}: that file or folder does not exist.", path=path))
    if host.system == "windows" and (windows.is_alias(python) or Path(python).suffix.lower() == ".bat"):
        python = _started_by(host, python) or python
    if windows.is_alias(python):
        raise BadInput(msg("{path} only opens the Microsoft Store: no Python is installed behind it.", path=python))
    if disk.exists(python) and not prefixes.is_named_like_python(Path(python)):
        raise BadInput(msg("{path} is not a Python interpreter or an environment's folder.", path=python))
    return managers.behind_pyenv_shim(host, python) or python


def _as_typed_on_windows(host: Host, given: str) -> str:
    """Return the Python that `py` would start, or else the path with the .exe that may be left out."""
    if Path(given).name.lower() in ("py", "py.exe") and not disk.isdir(given):
        active = host.folder("VIRTUAL_ENV")
        python = (interpreter_in(active) if active else None) or windows.launcher_default(host)
        if python is None:
            raise BadInput(msg("The py launcher has no Python to start: none is installed."))
        return python
    return f"{given}.exe" if not disk.lexists(given) and disk.isfile(f"{given}.exe") else given


def default_interpreters(host: Host) -> list[str]:
    """Return the active environment's interpreter, then those on PATH, then the one that `py` would start."""
    active = [host.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    found = [interpreter_in(Path(prefix)) for prefix in active if prefix]
    commands = (_command_in(host, Path(folder)) for folder in host.search_path())
    found += [_started_by(host, command) for command in commands if command]
    return _distinct([*found, windows.launcher_default(host)])


def nearby_interpreters(host: Host) -> list[str]:
    """Return the interpreters of the project that the working folder lies in, if it lies in one."""
    above_projects = {host.home, *host.home.parents}
    for folder in (Path.cwd(), *Path.cwd().parents):
        if folder in above_projects or folder.parent == folder:
            break
        is_marked = any(disk.lexists(folder / name) for name in _PROJECT_MARKERS)
        is_project = is_marked or (folder == Path.cwd() and projects.environments_in(host, folder))
        if is_project and (found := _distinct(_project_interpreters(host, folder))):
            return found
    return []


def search(host: Host) -> tuple[list[str], Coverage]:
    """Return all interpreters, the likeliest first, and what the search for projects left out.

    Dead ones are among them, and each folder that should hold some but can't be opened.
    """
    walk = FolderSearch(host, starting_points(host))
    found: list[str | None] = [*default_interpreters(host), *nearby_interpreters(host)]
    for picked in read_preferences(host).folders:
        found += _project_interpreters(host, Path(picked))
    found += installed_interpreters(host)
    coverage = walk.run()
    return _distinct([*found, *map(_interpreter_or_blocked_folder, walk.found)]), coverage


def installed_interpreters(host: Host) -> list[str]:
    """Return the interpreters that PATH, the system, environment managers and editors list. No folder is searched."""
    found = [*default_interpreters(host), *map(_interpreter_or_blocked_folder, _installed_prefixes(host))]
    found += windows.interpreters(host)
    # A shim works only while its version is selected; the versions themselves are listed.
    folders = [folder for folder in map(Path, host.search_path()) if folder.name != "shims"]
    files = [child for folder in folders for child in children(folder, _VERSIONED)]
    files += filter(None, jupyter.kernels(host).values())
    files += map(host.expanded, editors.pycharm_interpreters(host).values())
    for path in filter(prefixes.is_named_like_python, files):
        if disk.isfile(path) or (disk.islink(path) and prefixes.is_environment(path.parent.parent)):
            found.append(_started_by(host, str(path)))
    return _distinct(found)


def is_own_environment(prefix: str) -> bool:
    private = sys.prefix != sys.base_prefix and not getattr(sys, "frozen", False)
    return private and real_key(prefix) == real_key(sys.prefix)


def _command_in(host: Host, folder: Path) -> str | None:
    if host.system != "windows":
        return prefixes.first_file(folder, _COMMANDS)
    shim = ("python.bat",) if folder.name == "shims" else ()
    return prefixes.first_file(folder, (*shim, "python.exe", "python3.exe"))


def _started_by(host: Host, command: str) -> str | None:
    """Return the interpreter behind a shim or an alias; None if there is none, or a batch file hides it."""
    if windows.is_alias(command):
        return windows.behind_alias(host, command) if host.system == "windows" else None
    python = managers.behind_pyenv_shim(host, command)
    return None if python and python.lower().endswith(".bat") else python


def _distinct(pythons: Iterable[str | None]) -> list[str]:
    return unique(map(os.path.abspath, filter(None, pythons)), key=prefixes.identity)


def _interpreter_or_blocked_folder(prefix: Path) -> str | None:
    return interpreter_in(prefix) or (str(prefix) if is_blocked(prefix) else None)


def _installed_prefixes(host: Host) -> Iterator[Path]:
    yield from disk.reachable(conda.environments(host))
    for collection in (*managers.collections(host), *(host.home / name for name in _OWN_COLLECTIONS)):
        yield from [collection] if is_blocked(collection) else children(collection)
    yield from windows.in_program_files(host)


def _project_interpreters(host: Host, project: Path) -> list[str | None]:
    """Return the project's interpreter, or if that is not clear, those of all the environments that it holds."""
    try:
        return [interpreter_named(host, str(project))]
    except BadInput:
        return [*map(interpreter_in, projects.environments_in(host, project))]
