"""The Python that a project uses. Its settings may come from a stranger."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe import unique
from gpuenv_gui.probe.discovery import applications, editors, jupyter, managers, prefixes
from gpuenv_gui.probe.discovery.prefixes import Reference


def interpreter_of_project(host: Host, project: Path) -> str:
    usual = [project / name for name in prefixes.PROJECT_ENVIRONMENTS]
    inside = environments_in(host, project)
    own = [Reference(project, folder.name, folder) for folder in inside]
    unknown: list[Reference] = []
    for references in _by_rank(host, project, own):
        if references is own and len(set(map(disk.realpath, inside))) > 1:
            names = ", ".join(folder.name for folder in inside)
            raise BadInput(msg("{path} holds several environments ({names}): choose one.", path=project, names=names))
        if python := _agreed_interpreter(project, references, own):
            managers.projects_seen[project] = None
            return python
        unknown += references
    if blocked := next(filter(prefixes.is_blocked, (project, *usual)), None):
        raise BadInput(msg("The folder {path} can't be opened: check that it is yours to read.", path=blocked))
    if unusable := next((reference for reference in unknown if reference.name != jupyter.DEFAULT_KERNEL), None):
        raise BadInput(_why_unusable(unusable))
    raise BadInput(msg("The folder {path} holds no Python environment.", path=project))


def environments_in(host: Host, project: Path) -> list[Path]:
    """Return the environments that lie straight in the folder, whatever their names."""
    inside = [
        folder
        for folder in children(project)
        if (folder.name in (".venv", "venv") and disk.dead_folder(folder))
        or (prefixes.is_environment(folder) and prefixes.interpreter_in(folder))
    ]
    return inside or applications.bundled_pythons(host, project)


def interpreter_of_notebook(host: Host, notebook: Path) -> str:
    references = [kernel for kernel in jupyter.named_by(host, [notebook]) if kernel.name != jupyter.DEFAULT_KERNEL]
    if not references:
        return interpreter_of_project(host, notebook.parent)
    if python := _agreed_interpreter(notebook, references, []):
        return python
    raise BadInput(_why_unusable(references[0]))


def _by_rank(host: Host, project: Path, own: list[Reference]) -> Iterator[list[Reference]]:
    """Yield the references in groups: first what the user chose for this project, last what merely describes it."""
    yield [*editors.pycharm(host, project), *editors.vs_code(host, project)]
    notebooks = list(jupyter.named_by(host, jupyter.notebooks_in(project)))
    yield [notebook for notebook in notebooks if notebook.name != jupyter.DEFAULT_KERNEL]
    yield list(managers.chosen_by_uv_or_pdm(host, project))
    yield own
    yield list(managers.of_uv_workspace(host, project))
    for source in (managers.made_for, managers.named_by_conda_file, managers.named_by_pyenv_file):
        yield list(source(host, project))
    yield [notebook for notebook in notebooks if notebook.name == jupyter.DEFAULT_KERNEL]


def _agreed_interpreter(project: Path, references: list[Reference], own: list[Reference]) -> str | None:
    """Return the one interpreter that the references name, or None if this computer knows none. Raises BadInput."""
    found = _interpreters(references)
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
    if unusable := next((reference for reference in references if reference.path or reference.remote), None):
        problem = _why_unusable(unusable)
        if own:
            problem = msg(
                "{problem} To check the environment in {path} instead, pick that folder.",
                problem=problem,
                path=own[0].path,
            )
        raise BadInput(problem)
    return None


def _interpreters(references: Iterable[Reference]) -> dict[str, str]:
    """Return the interpreters that the references lead to, by their environment's identity."""
    pythons = filter(None, (_interpreter_at(reference.path) for reference in references if reference.path))
    return {prefixes.identity(python): python for python in unique(pythons, key=prefixes.identity)}


def _interpreter_at(path: Path) -> str | None:
    if disk.isdir(path):
        return prefixes.interpreter_in(path)
    is_python = disk.lexists(path) and prefixes.is_named_like_python(path)
    return str(path) if is_python or disk.dead_folder(path) else None


def _why_unusable(reference: Reference) -> Text:
    file, name, path = reference.file, reference.name, reference.path
    if name is None:
        return msg("{file} has a mistake in it, so the project's Python is not known: pick its environment.", file=file)
    if reference.remote:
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
