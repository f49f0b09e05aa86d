"""What is to be set up: the frameworks, whose builds we choose, and a project's other packages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

from msgspec.structs import replace
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.wanted import Wanted

PYTHONS = tuple(f"3.{minor}" for minor in range(15, 5, -1))
_UNCONSTRAINED = Constraints()


class Need(Record, frozen=True):
    framework: str
    version: str | None = None  # as `fitting_builds` takes it
    specifier: str = ""  # a project's, without a build's label
    variant: str | None = None  # the build to take if it fits
    pypi_only: bool = False  # the maker's own server has failed
    companions: tuple[str, ...] = ()
    pythons: tuple[str, ...] = PYTHONS  # those that the project's markers ask for it on
    constraints: tuple[RequirementLine, ...] = ()
    is_hashed: bool = False  # the project gives hashes for it


class Goal(Record, frozen=True):
    needs: tuple[Need, ...]
    others: tuple[str, ...] = ()
    constraints: tuple[RequirementLine, ...] = ()
    elsewhere: tuple[str, ...] = ()  # frameworks that get another environment
    notes: tuple[Text, ...] = ()
    project: Project | None = None

    @property
    def title(self) -> str:
        if self.project:
            return self.project.name
        return ", ".join(Wanted(need.framework, need.version).title for need in self.needs)


def goal_for(wanted: Wanted, configured: Constraints = _UNCONSTRAINED) -> Goal:
    companions = entry_of(wanted.framework).companions
    need = Need(wanted.framework, wanted.version, companions=companions, constraints=configured.lines)
    return Goal((need,), constraints=configured.lines, notes=configured.notes)


def goal_of(project: Project, machine: Machine, configured: Constraints = _UNCONSTRAINED) -> Goal:
    lines = [line for line in map(Requirement, project.requirements) if _pythons_of(line, machine)]
    named = [line for line in lines if framework_of(line.name)]
    # Beside another framework, a project that names a CPU distribution means it to stay on the CPU.
    for_the_cpu = {entry.cpu_distribution for entry in entries()}
    named = [line for line in named if name_of(line) not in for_the_cpu] or named
    listed = set(map(name_of, lines))
    companions = {name: entry.name for entry in entries() for name in entry.companions if name in listed}
    frameworks = dict.fromkeys([*filter(None, (framework_of(line.name) for line in named)), *companions.values()])
    ours = [line for line in lines if _is_ours_to_choose(line, frameworks)]
    others = [line for line in lines if line not in named and line not in ours]
    hashed = [line for line in project.hashed if not line.only_file]
    # Only the release that a hash was made for can match it.
    held = [line for line in hashed if line.name in map(name_of, ours)]
    constraints = (*project.constraints, *configured.lines, *held)
    needs = tuple(
        replace(
            _need(framework, named, tuple(companions), machine),
            constraints=constraints,
            is_hashed=any(framework_of(line.name) == framework for line in hashed),
        )
        for framework in frameworks
    )
    left_out = [line for line in ours if all(name_of(line) != kept.name for kept in held)]
    return Goal(
        needs,
        tuple(map(_unlabelled, others)),
        constraints,
        notes=(*project.notes, *configured.notes, *_notes([*named, *others], left_out)),
        project=project,
    )


def with_indirect_frameworks(goal: Goal, packages: Iterable[str]) -> Goal:
    """Add the frameworks that the project gets through other packages.

    One that is always meant for the GPU counts even beside a named one, or a CPU build of it could win.
    """
    brought = dict.fromkeys(filter(None, map(framework_of, packages)))
    known = {*(need.framework for need in goal.needs), *goal.elsewhere}
    counted = [name for name in brought if entry_of(name).always_meant_for_gpu]
    if not (counted or known):
        counted = list(brought)
    more = (Need(framework, constraints=goal.constraints) for framework in counted if framework not in known)
    return replace(goal, needs=(*goal.needs, *more))


def split_by_framework(goal: Goal) -> list[Goal]:
    """Return a goal for each framework. Each keeps the packages that are not another's own."""
    goals = []
    for need in goal.needs:
        elsewhere = tuple(other.framework for other in goal.needs if other is not need)
        theirs = "|".join(entry_of(framework).ecosystem for framework in elsewhere)
        others = tuple(line for line in goal.others if not re.fullmatch(theirs, name_of(Requirement(line))))
        goals.append(replace(goal, needs=(need,), others=others, elsewhere=elsewhere))
    return goals


def require_hashes(goal: Goal, unhashed: Sequence[str]) -> None:
    if unhashed and goal.project and goal.project.requires_hashes:
        text = msg(
            "{file} says --require-hashes, and has no hash for {packages}, so nothing was changed.",
            file=goal.title,
            packages=", ".join(unhashed),
        )
        raise Failure(text)


def framework_of(package: str) -> str | None:
    name = canonicalize_name(package)
    return next((entry.name for entry in entries() if re.fullmatch(entry.distributions, name)), None)


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _is_ours_to_choose(requirement: Requirement, frameworks: Iterable[str]) -> bool:
    """Tell whether this is what `pip freeze` lists of another computer's CUDA."""
    name, is_pinned = name_of(requirement), "==" in str(requirement.specifier)
    return is_cuda_package(name) or any(
        (is_pinned and name in entry.pinned_by_build) or re.fullmatch(entry.parts, name)
        for entry in map(entry_of, frameworks)
    )


def _need(framework: str, lines: list[Requirement], companions: tuple[str, ...], machine: Machine) -> Need:
    """Return what the project asks of a framework. Where its lines differ by Python, those for the newest count."""
    own = [line for line in lines if framework_of(line.name) == framework]
    by_python = {python: [line for line in own if python in _pythons_of(line, machine)] for python in PYTHONS}
    chosen = next(filter(None, by_python.values()), [])
    specifiers = [_specifier(line) for line in chosen]
    label = re.search(r"\+(cu\d+)", " ".join(specifiers))
    joined = ",".join(filter(None, (_without_label(specifier) for specifier in specifiers)))
    return Need(
        framework,
        specifier=re.sub(r"\.post\d+", "", joined) if entry_of(framework).variant_in_post_release else joined,
        variant=label[1] if label else None,
        companions=companions,
        pythons=tuple(python for python in PYTHONS if by_python[python] == chosen),
    )


def _specifier(requirement: Requirement) -> str:
    if requirement.url:
        return "==" + unquote(re.split("[#?]", requirement.url)[0]).rpartition("/")[2].split("-")[1]
    return str(requirement.specifier).replace("===", "==")


def _without_label(specifier: str) -> str:
    return re.sub(r"\+[\w.]+", "", specifier)


def _unlabelled(requirement: Requirement) -> str:
    if not has_local_variants(name_of(requirement)):
        return str(requirement)
    line = requirement.name + _without_label(_specifier(requirement))
    return f"{line} ; {requirement.marker}" if requirement.marker else line


def _pythons_of(requirement: Requirement, machine: Machine) -> list[str]:
    def applies_on(python: str) -> bool:
        markers = {**markers_of(target_on(machine, f"{python}.9")), "extra": ""}
        return not requirement.marker or requirement.marker.evaluate(markers)

    try:
        return list(filter(applies_on, PYTHONS))
    except (UndefinedComparison, UndefinedEnvironmentName):
        return list(PYTHONS)


def _notes(lines: list[Requirement], ours: list[Requirement]) -> Iterator[Text]:
    for line in lines:
        if has_local_variants(name_of(line)) and re.search(r"\+(?!cu\d)", _specifier(line)):
            yield msg(
                "The project asks for {name}{version}, which can't use an NVIDIA GPU. It gets the CUDA build instead.",
                name=line.name,
                version=_specifier(line),
            )
    if ours:
        yield msg("The project's own CUDA packages are left out: those that fit the chosen build take their place.")


def titles(frameworks: Iterable[str]) -> str:
    return ", ".join(FRAMEWORK_TITLES[framework] for framework in frameworks)
