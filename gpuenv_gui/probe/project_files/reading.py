"""Reads a project from one of its files, or from its folder."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.actions import mention
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe import requirements_file
from gpuenv_gui.probe.project_files import poetry, uv
from gpuenv_gui.probe.project_files.environment_file import read_environment
from gpuenv_gui.probe.project_files.gathering import Gathering
from gpuenv_gui.probe.project_files.gpu_extras import Selection, options, select
from gpuenv_gui.probe.project_files.locked import Locked, read_lock
from gpuenv_gui.probe.project_files.manifest import Manifest
from gpuenv_gui.probe.project_files.pyproject import PYPROJECT, manifest_in, read_manifest
from gpuenv_gui.probe.settings_files import read_settings

SUFFIXES = (".txt", ".in", ".toml", ".lock", ".yml", ".yaml")
_LOCKS = {uv.TOOL: uv.LOCK, poetry.TOOL: poetry.LOCK}
_REQUIREMENTS, _SETUPTOOLS = "requirements.txt", ("setup.py", "setup.cfg")
_ENVIRONMENTS = tuple(
    stem + suffix
    for stem in ("environment", "conda_environment", "conda_env", "conda", "env")
    for suffix in (".yml", ".yaml")
)
_OF_OTHER_TOOLS = re.compile(r"pipfile|pixi\.toml|pylock.*\.toml|conda-lock\.ya?ml|.*\.(lock|py|ipynb)")
_LIKELY = r"(?i).*(requ|conda|env).*\.(txt|in|ya?ml)|Pipfile|pixi\.toml"


def read_project(
    host: Host, path: Path, extras: Sequence[str] = (), groups: Sequence[str] = (), machine: Machine | None = None
) -> Project:
    """Read a project's file or folder. `machine` decides between extras such as cu126 and cu128."""
    file, *others = _files_in(path, has_parts=bool(extras or groups)) if disk.isdir(path) else [path]
    if _is_package_file(file):
        project = _read_package(host, file, extras, groups, machine)
    elif _OF_OTHER_TOOLS.fullmatch(file.name.lower()):
        text = msg(
            "{path} is of a kind that can't be read. Name a requirements file, pyproject.toml, uv.lock, poetry.lock or "
            "environment.yml.",
            path=file,
        )
        raise BadInput(text)
    elif extras or groups:
        raise BadInput(msg("{path} has no extras or groups: those are in a pyproject.toml.", path=file))
    elif file.suffix.lower() in (".yml", ".yaml"):
        project = read_environment(host, file, machine)
    elif (project := requirements_file.read_project(host, file)).editable:
        gathering = Gathering(host, file, machine)
        gathering.reader.read(str(file), constraining=False)
        project = gathering.project()
    read = [msg("The project is read from {path}.", path=project.path)]
    if others:
        read.append(
            msg("To set up from {files} instead, name that file.", files=", ".join(other.name for other in others))
        )
    return replace(project, explanations=(*read, *project.explanations))


def optional_parts(path: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the extras of a project's file or folder, and the groups that are not installed anyway."""
    try:
        file = _files_in(path, has_parts=True)[0] if disk.isdir(path) else path
        manifest = _manifest_and_lock(file)[0] if _is_package_file(file) else Manifest(file)
    except BadInput:  # planning says why
        return (), ()
    return tuple(manifest.extras), tuple(name for name in manifest.groups if name not in manifest.default_groups)


def _is_package_file(file: Path) -> bool:
    name = file.name.lower()
    return name in (*_LOCKS.values(), *_SETUPTOOLS) or (name.endswith(".toml") and not _OF_OTHER_TOOLS.fullmatch(name))


def _files_in(folder: Path, *, has_parts: bool) -> list[Path]:
    """Return the files that could be read, best first."""

    def present(*names: str) -> list[Path]:
        return [folder / name for name in names if disk.isfile(folder / name)]

    def mentions(file: Path, pattern: str) -> bool:
        return bool(re.search(pattern, (read_settings(file) or pattern).replace("\0", "")))

    environments, is_locked = present(*_ENVIRONMENTS), bool(present(*_LOCKS.values()))
    # Many a pyproject.toml holds only the settings of a formatter.
    declaring = [file for file in present(PYPROJECT) if is_locked or mentions(file, r"dependenc|uv\.workspace")]
    files = [
        *((declaring or present(uv.LOCK)) if is_locked or has_parts else ()),
        *(file for file in environments if mentions(file, r"(?m)^[^#\n]*-r\b.*\brequirements\.txt")),
        *present(_REQUIREMENTS),
        *(file for file in declaring if mentions(file, r"dependencies[\"']?\s*[=\]]|uv\.workspace")),
        *environments,
    ]
    files = list(dict.fromkeys(files)) or declaring or present(*_SETUPTOOLS)[:1] or present(PYPROJECT, poetry.LOCK)[:1]
    if files:
        return files
    text = msg("{path} holds no requirements.txt, pyproject.toml, uv.lock or environment.yml.", path=folder)
    if likely := [file.name for file in children(folder, _LIKELY)][:10]:
        text = msg(
            "{first} {second}", first=text, second=msg("Name the file to read: {files}", files=", ".join(likely))
        )
    raise BadInput(text)


def _manifest_and_lock(file: Path) -> tuple[Manifest, Locked]:
    name = file.name.lower()
    if name in _SETUPTOOLS and disk.isfile(file):
        return manifest_in(file.parent), Locked()
    if name not in _LOCKS.values():
        manifest = read_manifest(file)
        lock = (manifest.root or manifest.folder) / _LOCKS.get(manifest.tool, "")
        locked = read_lock(lock) if disk.isfile(lock) else Locked()
        return locked.completed(manifest), locked
    locked = read_lock(file)
    if name == uv.LOCK and not disk.exists(file.with_name(PYPROJECT)):
        return locked.root(), locked
    return locked.completed(read_manifest(file.with_name(PYPROJECT), name)), locked


def _read_package(
    host: Host, file: Path, extras: Sequence[str], groups: Sequence[str], machine: Machine | None
) -> Project:
    manifest, locked = _manifest_and_lock(file)
    if manifest.is_dynamic and manifest.dependencies is None:
        text = msg(
            "What {path} requires is known only to the project's own code, which is not run. Name its requirements "
            "file or environment.yml instead.",
            path=manifest.path,
        )
        raise BadInput(text)
    selection = select(manifest, extras, groups, machine)
    extras, groups = selection.of_kind("extra"), selection.of_kind("group")
    gathering = Gathering(host, manifest.path, machine)
    gathering.locked = locked
    locked.choose(manifest.name, selection.parts)
    gathering.explanations += _explanations(manifest, locked, selection)
    gathering.add_settings(manifest)
    gathering.add_package(manifest, extras, install=bool(manifest.is_package))
    for group in groups:
        gathering.add(manifest.groups[group], manifest, extras, frozenset())
    project = gathering.project()
    pins = locked.versions(manifest.name, selection.parts, project.python, gathering.platform)
    forks = tuple((pin, python) for pin, pythons in pins.items() for python in pythons)
    if python := _pinned_python(manifest, project.python):
        text = msg("Python {python} is tried first, since .python-version names it.", python=python)
        project = replace(project, explanations=(*project.explanations, text))
    return replace(project, preferred=tuple(pins), forks=forks, python_version=python)


def _explanations(manifest: Manifest, locked: Locked, selection: Selection) -> Iterator[Text]:
    if locked.document:
        yield msg("The versions in {path} are kept wherever they fit.", path=locked.document.path)
    yield from selection.explanations
    if manifest.tool and selection.asked:
        asked = options(selection.asked)
        if manifest.tool == poetry.TOOL:
            asked = asked.replace("--extra ", "--extras ").replace("--group ", "--with ")
        command = f"{manifest.tool.lower()} sync {asked}"
        yield msg("A sync removes what it is not asked for, so use “{command}” from now on.", command=command)
    if manifest.tool:
        yield msg(
            "{tool}'s next sync puts back what the project's files say. Where this plan differs, run “{fix}” on "
            "the new environment first: it changes them so that the GPU keeps working.",
            tool=manifest.tool,
            fix=mention("fix"),
        )


def _pinned_python(manifest: Manifest, allowed: str) -> str | None:
    """Return the version in .python-version: uv replaces an environment that has another."""
    folders = (manifest.folder, manifest.root or manifest.folder) if manifest.tool == uv.TOOL else ()
    text = next(filter(None, (read_settings(folder / ".python-version") for folder in folders)), "")
    found = re.search(r"^(?:c?python[-@]?)?(3\.\d+)(\.\d+)?", text, re.MULTILINE)
    return found[1] if found and SpecifierSet(allowed).contains(found[1] + (found[2] or ".99")) else None
