"""The Python that a project uses. Its settings may come from a stranger."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe.discovery import editors, jupyter, managers, portable, prefixes
from gpuenv_gui.probe.discovery.clue import Clue


def interpreter_of_project(host: Host, project: Path) -> str:
    usual = [project / name for name in prefixes.PROJECT_ENVIRONMENTS]
    inside = environments_in(host, project)
    own = [Clue(project, each.name, each) for each in inside]
    unknown: list[Clue] = []
    for clues in _by_rank(host, project, own):
        if clues is own and len({disk.realpath(each) for each in inside}) > 1:
            names = ", ".join(each.name for each in inside)
            raise BadInput(msg("{path} holds several environments ({names}): choose one.", path=project, names=names))
        if python := _agreed(project, clues, own):
            return python
        unknown += clues
    if blocked := next(filter(prefixes.is_blocked, (project, *usual)), None):
        raise BadInput(msg("The folder {path} can't be opened: check that it is yours to read.", path=blocked))
    if telling := next((each for each in unknown if each.name != jupyter.DEFAULT_KERNEL), None):
        raise BadInput(_why_unusable(telling))
    raise BadInput(msg("The folder {path} holds no Python environment.", path=project))


def environments_in(host: Host, project: Path) -> list[Path]:
    """Return the environments that lie straight in the folder, whatever their names."""
    inside = [
        folder
        for folder in children(project)
        if (folder.name in (".venv", "venv") and disk.dead_folder(folder))
        or (prefixes.is_environment(folder) and prefixes.interpreter_in(folder))
    ]
    return portable.carried_by(project) if host.system == "windows" and not inside else inside


def interpreter_of_notebook(host: Host, notebook: Path) -> str:
    clues = [each for each in jupyter.named_by(host, [notebook]) if each.name != jupyter.DEFAULT_KERNEL]
    if not clues:
        return interpreter_of_project(host, notebook.parent)
    if python := _agreed(notebook, clues, []):
        return python
    raise BadInput(_why_unusable(clues[0]))


def _by_rank(host: Host, project: Path, own: list[Clue]) -> Iterator[list[Clue]]:
    """What the user chose for this project comes first, and what merely describes it last."""
    yield [*editors.pycharm(host, project), *editors.vs_code(host, project)]
    notebooks = list(jupyter.named_by(host, jupyter.notebooks_in(project)))
    yield [notebook for notebook in notebooks if notebook.name != jupyter.DEFAULT_KERNEL]
    yield list(managers.overriding(host, project))
    yield own
    for source in (managers.made_for, managers.conda_named, managers.pyenv_named):
        yield list(source(host, project))
    yield [notebook for notebook in notebooks if notebook.name == jupyter.DEFAULT_KERNEL]


def _agreed(project: Path, clues: list[Clue], own: list[Clue]) -> str | None:
    """None if they name nothing that this computer knows of."""
    found = _interpreters(clues)
    if len(found) > 1:
        # Editors that disagree, or old notebooks: the project's only environment settles it.
        if len(own) == 1 and (shared := found.keys() & _interpreters(own).keys()):
            return found[shared.pop()]
        names = ", ".join(found.values())
        raise BadInput(
            msg("The settings in {path} name several Pythons ({names}): choose one.", path=project, names=names)
        )
    if found:
        return next(iter(found.values()))
    if unusable := next((clue for clue in clues if clue.path or clue.remote), None):
        problem = _why_unusable(unusable)
        if own:
            problem = msg(
                "{problem} To check the environment in {path} instead, pick that folder.",
                problem=problem,
                path=own[0].path,
            )
        raise BadInput(problem)
    return None


def _interpreters(clues: Iterable[Clue]) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in (clue.path for clue in clues if clue.path):
        if disk.dead_folder(path):
            python: str | None = str(path)
        elif disk.isdir(path):
            python = prefixes.interpreter_in(path)
        else:
            python = str(path) if disk.lexists(path) and prefixes.is_named_like_python(path) else None
        if python:
            found.setdefault(prefixes.identity(python), python)
    return found


def _why_unusable(clue: Clue) -> Text:
    file, name, path = clue.file, clue.name, clue.path
    if name is None:
        return msg("{file} has a mistake in it, so the project's Python is not known: pick its environment.", file=file)
    if clue.remote:
        return msg(
            "{file} names “{name}”, which is in a container or on another computer: run the check there.",
            file=file,
            name=name,
        )
    if path is None:
        return msg(
            "{file} names “{name}”, but no such Python environment was found on this computer.", file=file, name=name
        )
    if disk.lexists(path):
        return msg(
            "{file} names {path}, which is not a Python interpreter or an environment's folder.", file=file, path=path
        )
    if any(map(prefixes.is_blocked, path.parents)):
        return msg("{file} names the Python {path}, which is in a folder that can't be opened.", file=file, path=path)
    return msg("{file} names the Python {path}, which no longer exists.", file=file, path=path)
