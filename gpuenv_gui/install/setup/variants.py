"""Solves for one exact build of each framework, and finds the wheels that were compiled against another."""

import contextlib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.install.setup.asking import NO_SOLUTION, Asker, Solution, Stub
from gpuenv_gui.knowledge.components import are_twins
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import Contradiction, Failure, Unsatisfiable
from gpuenv_gui.model.hosts import host_of
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.builds import add_on_releases
from gpuenv_gui.packages.catalogue import ADD_ON_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.recipes import recipe_for
from gpuenv_gui.plan.setup.goal import Goal, framework_of, name_of
from gpuenv_gui.plan.setup.own_cuda import Unfit, unfit_packages
from gpuenv_gui.plan.setup.releases import pypis_cuda, with_companions
from gpuenv_gui.plan.setup.stacks import Stack, is_on_pypi, proposal_for

_MOST_PASSED_OVER = 4  # releases of an add-on that only PyPI has


class Fitted(Record, frozen=True):
    goal: Goal
    stack: Stack
    proposal: Proposal
    solution: Solution
    plain: Solution = Solution({})  # what uv picks if the GPU and the driver are left out of account
    causes: tuple[Text, ...] = ()  # why the two differ
    missed: tuple[Build, ...] = ()  # those that their maker's server did not supply


class UnfitPackages(Exception):
    def __init__(self, packages: Sequence[Unfit]) -> None:
        self.packages = packages


def pinned(
    asker: Asker, goal: Goal, stack: Stack, free: Solution, barred: Sequence[str], add_ons: Mapping[str, str]
) -> Fitted:
    """Solve with the stack's builds, keeping the application at least at the releases of `free`.

    `add_ons` are the specifiers of those that follow the builds instead.
    """
    not_held = {*_made_by_makers(stack, asker), *add_ons}
    barred = (*barred, *(name + limit for name, limit in add_ons.items()))
    direct = [name for name in goal.applications if name in free.packages and name not in not_held]
    held = tuple(f"{name}>={free.versions[name].partition('+')[0]}" for name in direct)
    ready_made = [*free.without_wheel, *(name for name in free.packages if free.is_compiled(name))]
    failures: list[Failure] = []
    for chosen, limits in _attempts(asker, goal, stack, free, held):
        proposal = replace(proposal_for(chosen, goal), constraints=(*limits, *barred), preferred=goal.preferred)
        try:
            proposal, solution = _with_makers_add_ons(asker, chosen, proposal, free, ready_made)
        except NO_SOLUTION as failure:
            if isinstance(failure, Unsatisfiable) and failure.origin != "pypi":
                raise
            failures.append(failure)
            continue
        if goal.project and (unfit := list(unfit_packages(asker.machine, solution.versions))):
            raise UnfitPackages(unfit)
        names = list(filter(is_cuda_package, solution.packages))
        if twins := next(((one, other) for one in names for other in names if are_twins(one, other)), None):
            raise Contradiction(msg("{one} and {other} would overwrite each other.", one=twins[0], other=twins[1]))
        solution = replace(solution, without_wheel={**free.without_wheel, **solution.without_wheel})
        return Fitted(goal, _with_real_cuda(asker, chosen, solution), proposal, solution)
    raise failures[0]


def tied_package(asker: Asker, goal: Goal, stack: Stack, solution: Solution, build: Build) -> str | None:
    """Return a compiled package that accepts only this series of the framework, and so was built against PyPI's."""
    entry = entry_of(build.framework)
    names = [
        name
        for name in solution.packages
        if solution.is_compiled(name)
        and not (name in entry.maker_packages or framework_of(name) or is_cuda_package(name))
    ]
    names.sort(key=lambda name: (name not in goal.applications, not entry_of(name).is_listed))
    first, second = release(build.version)
    neighbours = [Stub(build.package, f"{first}.{minor}.99") for minor in (max(second - 1, 0), second + 1)]
    versions = solution.versions

    def are_tied(last: int) -> bool:
        proposal = Proposal(
            tuple(f"{name}=={versions[name]}" for name in names[: last + 1]),
            provided=tuple(name for name in versions if name != build.package and name not in names[: last + 1]),
            constraints=(f"{build.package}!={short(build.version)}.*",),
        )
        with contextlib.suppress(*NO_SOLUTION):
            asker.lock(stack, proposal, stubs=neighbours)
            return False
        return True

    if not (names and are_tied(len(names) - 1)):
        return None
    if len(names) == 1 or are_tied(0):  # it is nearly always the application itself
        return names[0]
    return names[bisect_left(range(len(names) - 1), True, key=are_tied)]


def _attempts(
    asker: Asker, goal: Goal, stack: Stack, free: Solution, held: tuple[str, ...]
) -> Iterator[tuple[Stack, tuple[str, ...]]]:
    """Yield the stack with the tables' companions, with the resolver's, and at last without holding any package.

    The tables' come first because a companion's metadata does not say which CUDA it was built for.
    """
    builds = tuple(with_companions(build, free.versions) for build in stack.builds)
    pairs = zip(builds, goal.needs, strict=True)
    recipes = tuple(recipe_for(build, asker.machine, stack.python_version, need.companions) for build, need in pairs)
    stacks = [stack]
    if goal.project and recipes != stack.recipes:
        pins = {
            f"{name}=={version}"
            for build in builds
            for name, version in ((build.package, build.version), *build.companions)
        }
        comes_first = pins <= set(goal.preferred) or any(
            build.judged_as and not build.companions for build in stack.builds
        )
        stacks.insert(0 if comes_first else 1, replace(stack, builds=builds, recipes=recipes))
    yield from ((chosen, held) for chosen in stacks)
    # The tables' own limits, such as numpy<2, may take a package back that the application left open.
    limited = {name_of(Requirement(line)) for recipe in stack.recipes for line in recipe.requirements}
    if held and limited - {name for build in stack.builds for name in (build.package, *dict(build.companions))}:
        yield stacks[0], ()


def _made_by_makers(stack: Stack, asker: Asker) -> dict[str, Build]:
    """Return the packages that must come from a maker's index, because PyPI's are for another build."""
    builds = (build for build in stack.builds if not is_on_pypi(build, asker.machine))
    return {name: build for build in builds for name in entry_of(build.framework).maker_packages}


def _with_makers_add_ons(
    asker: Asker, stack: Stack, proposal: Proposal, free: Solution, ready_made: Sequence[str]
) -> tuple[Proposal, Solution]:
    """Solve, passing over those releases of an add-on that the maker's index lacks for this CUDA."""
    add_ons = {
        name: build
        for name, build in _made_by_makers(stack, asker).items()
        if (entry_of(name).name in ADD_ON_TITLES or name in add_on_releases(build.framework, build.version, build.cuda))
        and name not in entry_of(build.framework).pinned_by_build
        and major(build.cuda) != pypis_cuda(build)
        and name in free.packages
        and asker.is_online
    }
    for _ in range(_MOST_PASSED_OVER):
        solution = asker.solve(stack, proposal, ready_made)
        wrong = [
            name for name in add_ons if name in solution.packages and _is_pypis(name, add_ons[name], solution, free)
        ]
        if not wrong:
            return proposal, solution
        limits = (f"{name}!={solution.versions[name]}" for name in wrong)
        proposal = replace(proposal, constraints=(*proposal.constraints, *limits))
    build = add_ons[wrong[0]]
    raise Unsatisfiable(msg("There is no {name} for {build}.", name=wrong[0], build=f"{build.title}+{build.variant}"))


def _is_pypis(name: str, build: Build, solution: Solution, free: Solution) -> bool:
    url = solution.packages[name].files[0].url
    same_host = host_of(url) == host_of(free.packages[name].files[0].url)
    return solution.is_compiled(name) and same_host and build.variant not in url


def _with_real_cuda(asker: Asker, stack: Stack, solution: Solution) -> Stack:
    """Take the CUDA of a release that the tables lack from the runtime that it requires."""
    runtimes = [short(version) for name, version in solution.versions.items() if name.startswith("nvidia-cuda-runtime")]
    builds = (
        replace(build, cuda=runtimes[0])
        if build.judged_as and build.brings_libraries and is_on_pypi(build, asker.machine) and len(runtimes) == 1
        else build
        for build in stack.builds
    )
    return replace(stack, builds=tuple(builds))
