"""Reads conda's environment.yml, with its pip section, as a project of PyPI's packages."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.actions import mention
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import some_of
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.requirements import can_agree
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.probe.project_files.conda_specs import CondaSpec, conda_spec
from gpuenv_gui.probe.project_files.documents import Node, read_yaml
from gpuenv_gui.probe.project_files.gathering import Gathering
from gpuenv_gui.probe.project_files.gpu_extras import framework_named, variant_in

_SELECTORS = {"windows": ("sel(win)",), "linux": ("sel(linux)", "sel(unix)")}


def read_environment(host: Host, path: Path, machine: Machine | None) -> Project:
    document, gathering = read_yaml(path), Gathering(host, path, machine)
    if not (isinstance(document.value, dict) and document["dependencies"]):
        raise BadInput(msg("{path} is not a conda environment file: it has no list of “dependencies”.", path=path))
    entries = list(_entries(document["dependencies"], gathering.platform[0]))
    specs = [conda_spec(node) for section, node in entries if section == "conda"]
    _add_pip_lines(gathering, [node for section, node in entries if section == "pip"])
    gathering.add_listed_folders()
    is_export = _is_export(specs)
    preferred, taken = _add_conda_packages(gathering, [spec for spec in specs if _is_for_pip(spec)], is_export)
    for note in _notes(specs, document, is_export):
        gathering.reader.note(note)
    if taken:
        gathering.explanations.append(msg("Its conda packages are taken from the index, under PyPI's names."))
    if is_export:
        text = msg(
            "It was exported from an environment, so conda's versions are kept wherever they fit, and its system "
            "libraries are left out: wheels bring their own."
        )
        gathering.explanations.append(text)
    project = gathering.project()
    pythons = (_python(spec) for spec in specs if spec.name == "python")
    return replace(
        project,
        python=",".join(filter(None, (*pythons, project.python))),
        variant=project.variant or _variant(specs),
        preferred=tuple(preferred),
        from_conda=tuple(taken),
        conda=() if is_export else tuple(_for_conda_forge(spec) for spec in specs if spec.kind == "program"),
    )


def _entries(dependencies: Node, system: str) -> Iterator[tuple[str, Node]]:
    """Yield each entry after the name of the tool that it is for."""
    for entry in dependencies.elements():
        if not isinstance(entry.value, dict):
            yield from [("conda", entry)] if entry else ()
            continue
        for key, node in entry.items():
            if key == "pip":
                yield from (("pip", line) for line in node.elements())
            elif key in _SELECTORS.get(system, ()):
                yield "conda", node
            elif not key.startswith("sel("):
                raise node.error(msg("“{text}” is not a conda package such as numpy=2.1", text=f"{key[:100]}:"))


def _add_pip_lines(gathering: Gathering, lines: list[Node]) -> None:
    for node in lines:
        gathering.reader.read_text(node.text(), str(node.path), node.line)
        if node.text().startswith("-"):
            gathering.variant = variant_in(node.text()) or gathering.variant


def _is_export(specs: list[CondaSpec]) -> bool:
    """Tell whether `conda env export` wrote the file, which lists all that was installed."""
    is_pinned = all(spec.exact for spec in specs)
    return is_pinned and sum(spec.kind == "system" and spec.name != "pip" for spec in specs) > 2


def _is_for_pip(spec: CondaSpec) -> bool:
    return spec.kind == "pypi" and spec.name != "python"


def _add_conda_packages(gathering: Gathering, specs: list[CondaSpec], is_export: bool) -> tuple[list[str], list[str]]:
    """Add the packages under PyPI's names. Return the versions to prefer, and the names that only conda gave."""
    companions = {name for entry in entries() for name in entry.companions}
    by_pip = [(line.name, Requirement(line.requirement)) for line in gathering.reader.requirements]
    preferred, taken = [], []
    for spec in specs:
        name, specifier = _distribution(spec), spec.specifier
        is_framework = bool(framework_named(name)) or name in companions
        if is_framework and re.fullmatch(r"\d+\.\d+\.\d+", spec.exact):
            specifier = f"=={spec.exact}"
        elif is_export and not is_framework:
            preferred += _pin(name, spec.exact)
            specifier = ""
        # pip runs after conda, and replaces what its own lines don't allow.
        rivals = [line for other, line in by_pip if _same_package(name, other)]
        if any(line.url or line.name != name or not can_agree(specifier, str(line.specifier)) for line in rivals):
            continue
        if gathering.holds(spec.marker):
            marker = spec.marker and f" ; {spec.marker}"
            gathering.reader.read_text(name + specifier + marker, str(spec.node.path), spec.node.line)
            taken += [] if rivals or is_framework else [name]
    return preferred, list(dict.fromkeys(taken))


def _distribution(spec: CondaSpec) -> str:
    """conda tells a GPU build by its build string, where PyPI may have another name for it."""
    framework = framework_named(spec.pypi_name)
    is_cpu_name = framework and entry_of(framework).cpu_distribution == spec.pypi_name
    return f"{spec.pypi_name}-gpu" if is_cpu_name and re.search("cuda|gpu", spec.build) else spec.pypi_name


def _same_package(one: str, other: str) -> bool:
    """Packagings such as opencv-python and opencv-contrib-python-headless own the same files."""
    return len({re.sub("-(headless|contrib|binary|gpu|cpu)", "", name) for name in (one, other)}) == 1


def _pin(name: str, version: str) -> list[str]:
    try:
        return [f"{name}=={Version(version)}"]
    except InvalidVersion:
        return []


def _python(spec: CondaSpec) -> str:
    """Return its limits, in which any release of a series will do for the one that is named."""
    series = re.match(r"\d+\.\d+", spec.exact)
    return f"=={series[0]}.*" if series else spec.specifier


def _variant(specs: list[CondaSpec]) -> str | None:
    builds = (re.search(r"cuda(\d\d)\.?(\d)", spec.build) for spec in specs if framework_named(spec.pypi_name))
    toolkits = (re.match(r"=*(\d+)\.(\d)", spec.version) for spec in specs if spec.kind in ("cuda", "compiler"))
    return next((f"cu{found[1]}{found[2]}" for found in (*builds, *toolkits) if found), None)


def _for_conda_forge(spec: CondaSpec) -> str:
    """Keep only the major release or an upper limit, since the very release may be of another channel."""
    if series := re.search(r"(?:^=*|<=|~=)(\d+)", spec.version):
        return f"{spec.name}={series[1]}"
    return spec.name + "".join(re.findall(r"<\d[\d.]*", spec.version)[-1:])


def _notes(specs: list[CondaSpec], document: Node, is_export: bool) -> Iterator[Text]:
    def named(*kinds: str) -> list[str]:
        return list(dict.fromkeys(spec.name for spec in specs if spec.kind in kinds))

    if left_out := named("conda", "program") if is_export else named("conda"):
        yield msg(
            "These are to be had only from conda, and are left out: {packages}. If the project uses them, install "
            "them with conda.",
            packages=", ".join(left_out),
        )
    if not is_export and (
        libraries := [name for name in named("system") if not re.match("pip$|python$|cud|nccl", name)]
    ):
        yield msg(
            "These libraries of conda's are left out, as wheels bring their own: {packages}.",
            packages=some_of(libraries),
        )
    if compilers := named("compiler"):
        yield msg(
            "{packages} is left out: the framework brings its CUDA libraries, and “{toolkit}” adds a compiler.",
            toolkit=mention("toolkit"),
            packages=compilers[0],
        )
    if named("cpu"):
        yield msg("“{line}” is not followed: the build is chosen for this GPU.", line=named("cpu")[0])
    if variables := [name for name, _ in document["variables"].items()]:
        yield msg("The file's variables are not set: {names}.", names=some_of(variables))
