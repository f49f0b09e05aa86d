"""The builds and the Python that one new environment could have, best first."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine, applying, clashes
from gpuenv_gui.model.setup import BasePython
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.alternatives import suggested_python
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import candidates, fitting_builds
from gpuenv_gui.packages.recipes import Recipe, only_variant, recipe_for
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.setup.goal import PYTHONS, Goal, Need, framework_of, name_of

# An older Python is not worth keeping at the price of an older framework.
OLDEST_TO_SETTLE_FOR = (3, 10)
_USUAL_PYTHON = "3.12"
_POORER = 10_000
_MOST_PATCHES = 40


class SetupConditions(Record, frozen=True):
    """The computer that a stack is chosen for."""

    machine: Machine
    pythons: tuple[BasePython, ...] = ()
    python_version: str | None = None  # the one that the user insists on
    has_conda_forge: bool = True  # false when offline
    insists_on_base: bool = False  # the only one of `pythons` was named by the user
    python_limits: str = ""  # the project's, as a specifier
    is_planned_only: bool = False  # nothing is installed here, so neither a Python nor a driver need be at hand
    first_python: str | None = None  # the one that the project's tool would take
    programs: tuple[str, ...] = ()  # the project's, from conda-forge


class Stack(Record, frozen=True):
    python_version: str
    base: BasePython | None  # None for conda-forge's Python
    builds: tuple[Build, ...]
    recipes: tuple[Recipe, ...]
    programs: tuple[str, ...] = ()

    @property
    def has_condas_cuda(self) -> bool:
        return any(recipe.conda for recipe in self.recipes)

    @property
    def conda(self) -> tuple[str, ...]:
        """Return what conda-forge is asked for."""
        libraries = dict.fromkeys(spec for recipe in self.recipes for spec in recipe.conda)
        return () if self.base else (f"python={self.python_version}", *libraries, *self.programs)


def stacks_for(conditions: SetupConditions, needs: Sequence[Need]) -> list[Stack]:
    """Return a stack for each Python. An installed one comes first, unless it would cost too much."""
    machine = conditions.machine
    best = [builds_for(machine, need, None) for need in needs]
    ranked = []
    for python in PYTHONS:
        is_allowed = conditions.python_version in (None, python) and allows_series(conditions.python_limits, python)
        builds = _together(machine, needs, python) if is_allowed else None
        if builds is not None and (stack := stack_with(conditions, needs, builds, python)):
            ranked.append(((python != conditions.first_python, *_order(stack, best, machine)), stack))
    return [stack for _, stack in sorted(ranked, key=lambda pair: pair[0])]


def stack_with(
    conditions: SetupConditions, needs: Sequence[Need], builds: Sequence[Build], python: str
) -> Stack | None:
    """Return the stack of these builds, or None if it needs conda-forge and that is out of reach."""
    pairs = zip(builds, needs, strict=True)
    recipes = tuple(recipe_for(build, conditions.machine, python, need.companions) for build, need in pairs)
    base = None if conditions.programs or any(recipe.conda for recipe in recipes) else _base(conditions, python)
    stack = Stack(python, base, tuple(builds), recipes, conditions.programs)
    return stack if base or conditions.has_conda_forge else None


def allows_series(limits: str, python: str) -> bool:
    """Tell whether some release of this series of Python meets the specifier."""
    allowed = SpecifierSet(limits)
    return any(allowed.contains(f"{python}.{patch}") for patch in range(_MOST_PATCHES))


def builds_for(machine: Machine, need: Need, python: str | None) -> list[Build]:
    if python and python not in need.pythons:
        return []
    allowed = releases_for(need)

    def of_any_release() -> list[Build]:
        """Include those that serve the GPU less well than a release that is ruled out."""
        return [
            build for version in allowed[::-1] for build in fitting_builds(machine, python, need.framework, version)
        ]

    def permitted(builds: list[Build]) -> list[Build]:
        return [build for build in builds if not constraints_against(build, machine, need, python)]

    builds = [
        build for build in fitting_builds(machine, python, need.framework, need.version) if build.version in allowed
    ]
    if not builds and need.specifier:
        builds = of_any_release()
    builds = [*_unlisted_builds(machine, need, python), *builds]
    if need.constraints:
        # If they forbid every build, resolving the best one names the line.
        builds = permitted(builds) or permitted(of_any_release()) or builds
    if need.cuda:  # as when the application requires the packaging for one CUDA
        builds = [build for build in builds if major(build.cuda) == need.cuda] or builds
    if need.is_hashed and not need.variant:  # hashes beside a version without a label are those of PyPI's files
        builds = sorted(builds, key=lambda build: not is_on_pypi(build, machine))
    return sorted(builds, key=lambda build: bool(need.variant) and build.variant != need.variant)


def _unlisted_builds(machine: Machine, need: Need, python: str | None) -> list[Build]:
    """Return the builds of a release that the tables lack, taken to be like those of the one before it."""
    if not need.unlisted or need.version not in (None, need.unlisted):
        return []
    listed = (build.version for build in reversed(candidates(need.framework, None)))
    last = next(version for version in listed if final_version(version) < final_version(need.unlisted))
    like = (
        fitting_builds(machine, python, need.framework, last) if need.unlisted in SpecifierSet(need.specifier) else []
    )
    return [replace(build, version=need.unlisted, judged_as=last, companions=(), defect=None) for build in like]


def constraints_against(build: Build, machine: Machine, need: Need, python: str | None) -> list[RequirementLine]:
    """Return the constraints that forbid the build or what goes with it. Without a Python, markers count as false."""
    lines = [line for line in need.constraints if not line.marker]
    if python:
        lines = list(applying(need.constraints, markers_of(target_on(machine, f"{python}.9"))))
    requirements = recipe_for(build, machine, python, need.companions).requirements
    return [line for line, _ in clashes([only_variant(wanted, build) for wanted in requirements], lines)]


def limiting_constraints(machine: Machine, need: Need, python: str) -> list[RequirementLine]:
    """Return the constraints that forbid the build that would otherwise be chosen."""
    best = builds_for(machine, replace(need, constraints=()), python)[:1] if need.constraints else []
    return [line for build in best for line in constraints_against(build, machine, need, python)]


def is_on_pypi(build: Build, machine: Machine) -> bool:
    platform = build.on(machine)
    return bool(platform and platform.on_pypi)


def releases_for(need: Need) -> list[str]:
    """Return the releases in the tables that the need allows, oldest first."""
    allowed = SpecifierSet(need.specifier)
    versions = dict.fromkeys(build.version for build in candidates(need.framework, need.version))
    return [version for version in versions if allowed.contains(version)]


def proposal_for(stack: Stack, goal: Goal) -> Proposal:
    projects = {name_of(line): line.specifier for line in map(Requirement, goal.others)}

    def yields_to_project(line: str, build: Build) -> bool:
        """Tell whether the project asks for another release of this companion. Their metadata then decides."""
        name, _, version = line.partition("==")
        return name in dict(build.companions) and not projects.get(name, SpecifierSet()).contains(version)

    ours = [
        only_variant(line, build)
        for build, recipe in zip(stack.builds, stack.recipes, strict=True)
        for line in recipe.requirements
        if not yields_to_project(line, build)
    ]
    return Proposal(
        (*ours, *goal.lines),
        provided=excluded_packages(stack, goal),
        index_urls=tuple(recipe.index_url for recipe in stack.recipes if recipe.index_url),
        find_links=tuple(recipe.find_links for recipe in stack.recipes if recipe.find_links),
        user_constraints=goal.constraints,
        hashed=hashed_lines(stack, goal),
        overrides=tuple(_overrides(goal, ours)),
    )


def _overrides(goal: Goal, ours: Sequence[str]) -> Iterator[str]:
    """Yield the project's overrides. One of a framework would replace our line too, and so gives way to that."""
    builds = {name_of(Requirement(line)): line for line in ours if "==" in line}
    for line in goal.project.overrides if goal.project else ():
        yield builds.get(name_of(Requirement(line)), line)


def hashed_lines(stack: Stack, goal: Goal) -> tuple[RequirementLine, ...]:
    """Return the project's lines with hashes. Those of a framework also bind another packaging that replaces it."""
    lines = goal.project.hashed if goal.project else ()
    replaced = (
        replace(line, name=build.package)
        for build in stack.builds
        if all(line.name != build.package for line in lines)
        for line in lines
        if framework_of(line.name) == build.framework
    )
    return (*lines, *replaced)


def excluded_packages(stack: Stack, goal: Goal) -> tuple[str, ...]:
    return excluded_names(goal, [build.framework for build in stack.builds], [build.package for build in stack.builds])


def excluded_names(goal: Goal, frameworks: Collection[str], chosen: Collection[str]) -> tuple[str, ...]:
    """Return the project's own packages, the frameworks that live elsewhere, and the other packagings of ours."""
    packages = {build.package for framework in (*goal.elsewhere, *frameworks) for build in builds_of(framework)}
    packages |= {name.removesuffix("-gpu") for name in packages}
    packages |= {name for framework in goal.elsewhere for name in entry_of(framework).companions}
    return tuple(
        sorted(packages.difference(chosen).union(goal.off_index, goal.project.excluded if goal.project else ()))
    )


def _together(machine: Machine, needs: Sequence[Need], python: str) -> tuple[Build, ...] | None:
    """Return a build for each need, such that all agree on the major releases of CUDA and cuDNN."""
    choices = [builds_for(machine, need, python) for need in needs]
    if not choices:
        return ()
    whole = (build for build in choices[0] if not recipe_for(build, machine, python).needs_toolkit)
    for first in chain(whole, choices[0]):
        chosen = [first]
        for builds in choices[1:]:
            chosen += [build for build in builds if all(agree(build, other) for other in chosen)][:1]
        if len(chosen) == len(needs):
            return tuple(chosen)
    return None


def agree(one: Build, other: Build) -> bool:
    cudnn = {major(build.cudnn) for build in (one, other) if build.cudnn}
    same_cuda = major(one.cuda) == major(other.cuda) if major(one.cuda) >= 11 else one.cuda == other.cuda
    return same_cuda and len(cudnn) < 2


def _base(conditions: SetupConditions, python: str) -> BasePython | None:
    """Return an installed Python of this version.

    One of conda's is a last resort: an environment made from it breaks when conda updates or removes it.
    """
    last_resort = conditions.insists_on_base or not conditions.has_conda_forge
    fitting = [base for base in conditions.pythons if short(base.version) == python]
    usable = (base for base in fitting if last_resort or not base.from_conda)
    return min(usable, key=lambda base: base.from_conda, default=None)


def _order(stack: Stack, best: list[list[Build]], machine: Machine) -> tuple[object, ...]:
    python = release(stack.python_version)
    behind = sum(
        builds.index(build) if build in builds else _POORER for build, builds in zip(stack.builds, best, strict=True)
    )
    recent = python >= OLDEST_TO_SETTLE_FOR
    worth_keeping = stack.base is not None and ((recent and behind < _POORER) or (bool(stack.builds) and not behind))
    suggested = min(
        (suggested_python(build, machine) or "" for build in stack.builds), key=release, default=_USUAL_PYTHON
    )
    return not worth_keeping, behind, python > release(suggested), abs(python[1] - release(suggested)[1])
