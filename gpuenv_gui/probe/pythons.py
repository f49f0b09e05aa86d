"""Finding interpreters: the one that the user means, and all the others."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuenv_gui.host.system import Host, children, real_key
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.discovery import editors, jupyter, managers, portable, prefixes, projects, pyenv, registered
from gpuenv_gui.probe.discovery.prefixes import MOST_FOLDERS, PROJECT_ENVIRONMENTS, interpreter_in, is_blocked

_COMMANDS = ("python", "python3", "python.exe")
_WINDOWS_COMMANDS = ("python.exe", "python3.exe")
_VERSIONED = r"python3(\.([6-9]|\d\d)t?)?"
_OWN_COLLECTIONS = ("venvs", ".venvs", "envs")
_PROJECT_PARENTS = ("", "PycharmProjects", "projects", "Projects")


def interpreter_named(host: Host, given: str) -> str:
    """From an interpreter's path or command, an environment's folder, a project's folder, or a notebook."""
    if not given.strip() or "\0" in given:
        raise BadInput(msg("No Python was named: give the path of an interpreter or of an environment's folder."))
    if host.system == "windows":
        given = _as_typed_on_windows(host, given)
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if os.path.isdir(path):
        python = interpreter_in(path) or projects.interpreter_of_project(host, path)
    elif path.suffix == ".ipynb" and os.path.isfile(path):
        python = projects.interpreter_of_notebook(host, path)
    elif os.path.lexists(path) or any(os.path.isdir(each) and is_blocked(each) for each in path.parents):
        python = str(path)
    elif os.sep not in given and (command := host.which(given)):
        python = os.path.abspath(command)
    else:
        raise BadInput(msg("There is no Python at {path}: that file or folder does not exist.", path=path))
    if host.system == "windows" and (registered.is_alias(python) or Path(python).suffix.lower() == ".bat"):
        python = _started_by(host, python) or python
    if registered.is_alias(python):
        raise BadInput(msg("{path} only opens the Microsoft Store: no Python is installed behind it.", path=python))
    if os.path.exists(python) and not prefixes.is_named_like_python(Path(python)):
        raise BadInput(msg("{path} is not a Python interpreter or an environment's folder.", path=python))
    return pyenv.behind_shim(host, python) or python


def _as_typed_on_windows(host: Host, given: str) -> str:
    """“Copy as path” adds quotes, and the command prompt leaves one after a last backslash."""
    given = given.replace('"', "").strip()
    if Path(given).name.lower() in ("py", "py.exe") and not os.path.isdir(given):
        active = host.folder("VIRTUAL_ENV")
        python = (interpreter_in(active) if active else None) or registered.launcher_default(host)
        if python is None:
            raise BadInput(msg("The py launcher has no Python to start: none is installed."))
        return python
    if not given:
        raise BadInput(msg("No Python was named: give the path of an interpreter or of an environment's folder."))
    return f"{given}.exe" if not os.path.lexists(given) and os.path.isfile(f"{given}.exe") else given


def default_interpreters(host: Host) -> list[str]:
    """The active environment, then PATH, then what Windows' py launcher would start."""
    active = [host.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    found = [interpreter_in(Path(prefix)) for prefix in active if prefix]
    commands = (_command_in(host, Path(folder)) for folder in host.search_path())
    return _distinct(
        [*found, *(_started_by(host, each) for each in commands if each), registered.launcher_default(host)]
    )


def all_interpreters(host: Host) -> list[str]:
    """Dead ones too, and each folder that should hold some but can't be opened."""
    found = [*default_interpreters(host), *map(_interpreter_or_obstacle, _likely_prefixes(host))]
    found += registered.interpreters(host)
    # A shim works only while its version is selected; the versions themselves are listed.
    folders = [each for each in map(Path, host.search_path()) if each.name != "shims"]
    files = [each for folder in folders for each in children(folder, _VERSIONED)]
    files += filter(None, jupyter.kernels(host).values())
    files += map(host.expanded, editors.pycharm_interpreters(host).values())
    for path in filter(prefixes.is_named_like_python, files):
        if os.path.isfile(path) or (os.path.islink(path) and prefixes.is_environment(path.parent.parent)):
            found.append(_started_by(host, str(path)))
    return _distinct(found)


def is_own_environment(prefix: str) -> bool:
    private = sys.prefix != sys.base_prefix and not getattr(sys, "frozen", False)
    return private and real_key(prefix) == real_key(sys.prefix)


def _command_in(host: Host, folder: Path) -> str | None:
    if host.system != "windows":
        return prefixes.first_file(folder, _COMMANDS)
    return prefixes.first_file(
        folder, ("python.bat", *_WINDOWS_COMMANDS) if folder.name == "shims" else _WINDOWS_COMMANDS
    )


def _started_by(host: Host, command: str) -> str | None:
    """The interpreter behind a shim or an alias. None where there is none, and for a batch file that can't be told."""
    if registered.is_alias(command):
        return registered.behind_alias(host, command) if host.system == "windows" else None
    python = pyenv.behind_shim(host, command)
    return None if python and python.lower().endswith(".bat") else python


def _distinct(pythons: Iterable[str | None]) -> list[str]:
    found: dict[str, str] = {}
    for python in map(os.path.abspath, filter(None, pythons)):
        found.setdefault(prefixes.identity(python), python)
    return list(found.values())


def _interpreter_or_obstacle(prefix: Path) -> str | None:
    return interpreter_in(prefix) or (str(prefix) if is_blocked(prefix) else None)


def _likely_prefixes(host: Host) -> Iterator[Path]:
    home = host.home
    yield from conda.environments(host)
    for collection in (*managers.collections(host), *(home / name for name in _OWN_COLLECTIONS)):
        yield from [collection] if is_blocked(collection) else children(collection)[:MOST_FOLDERS]
    folders = [home, *(folder for parent in _PROJECT_PARENTS for folder in children(home / parent)[:MOST_FOLDERS])]
    names = [*PROJECT_ENVIRONMENTS, *filter(None, [host.environ.get("UV_PROJECT_ENVIRONMENT")])]
    for project in (Path.cwd(), *children(Path.cwd())[:MOST_FOLDERS], *folders):
        yield from filter(prefixes.is_environment, (project, *(project / name for name in names)))
        # The other usual names are also given to things that are no environments.
        yield from filter(is_blocked, (project / ".venv", project / "venv"))
    for parent in (*host.unix_paths("/opt"), *host.drives):
        yield from filter(prefixes.is_environment, children(parent)[:MOST_FOLDERS])
    yield from portable.likely_prefixes(host)
