"""Asks the index which of the possible stacks can really be installed, and with which files."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import TypeVar

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.download.lookups import with_sizes_and_hosts
from gpuenv_gui.download.maker_indexes import makers_of
from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pack import packs_among
from gpuenv_gui.install.pylock import ONLY_WHEELS, LockedPackage, lines_for, lock
from gpuenv_gui.install.resolve import Resolution, resolve
from gpuenv_gui.knowledge.components import are_twins
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import BadInput, CpuBuildFailure, Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal, Wheel
from gpuenv_gui.model.requirement_lines import Forbidden, HashMismatch, require_none_missing
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import parts, short
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.torch import cpu_builds
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.setup.goal import (
    Goal,
    Need,
    framework_of,
    name_of,
    require_hashes,
    split_by_framework,
    with_indirect_frameworks,
)
from gpuenv_gui.plan.setup.obstacles import require_possible
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions, Stack, builds_for, excluded_packages, proposal_for, stacks_for

T = TypeVar("T")
_NO_SOLUTION = (Unsatisfiable, Forbidden)


class _MoreFrameworks(Exception):
    """The requirements have brought in a framework that the goal did not name."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal


class _BetterPython(Exception):
    """These Pythons have a wheel that the present one lacks."""

    def __init__(self, pythons: list[str], failure: Unsatisfiable) -> None:
        self.pythons, self.failure = pythons, failure


class Resolver:
    """This runs no package's code: one that exists only as source is noted, and left for the set-up itself."""

    def __init__(self, host: Host, context: SetupConditions, options: IndexOptions, *, scanned: bool) -> None:
        self._options, self._scanned = options, scanned
        self._sources = sources_for(host, "", options)
        packs = {} if self._sources.index_url else packs_among(self._sources)
        packed_for = next((short(pack.target.python_version) for pack in packs.values()), None)
        self._context = replace(context, python_version=context.python_version or packed_for)
        # uv wants some Python at hand, and a frozen program has none to lend.
        folders = [*(os.path.dirname(python.path) for python in context.pythons[:1]), *host.search_path()]
        self._host = host.with_variables({**host.environ, "PATH": os.pathsep.join(folders)}, ())

    def plans(self, goal: Goal) -> list[EnvironmentPlan]:
        """Return one plan, or several if the frameworks can't share an environment. None has a folder yet."""
        require_possible(self._context, goal, scanned=self._scanned)
        try:
            if len(goal.needs) < 2 or stacks_for(self._context, goal.needs):
                return [self._first_that_works(goal)]
        except _MoreFrameworks as more:
            return self.plans(more.goal)
        except _NO_SOLUTION:
            if len(goal.needs) < 2:
                raise
        try:
            return [self._first_that_works(part) for part in split_by_framework(goal)]
        except _MoreFrameworks as more:
            return self.plans(replace(goal, needs=(*goal.needs, more.goal.needs[-1])))

    def _first_that_works(self, goal: Goal) -> EnvironmentPlan:
        stacks = stacks_for(self._context, goal.needs)
        if not stacks:
            raise Failure(_nothing_offline(self._context, goal))
        if _has_no_python(self._context):
            return self._unresolved(goal, stacks[0])
        # The tables say which Pythons a framework has wheels for, but not those of a package that a constraint limits.
        by_the_tables = not goal.project and bool(self._sources.index_url)
        failures: list[Failure] = []
        preferred = stacks[0].python_version
        while stacks:
            stack = stacks.pop(0)
            try:
                return replace(
                    self._with_pypi_fallback(goal, stack, stacks), passed_over=preferred if failures else None
                )
            except _NO_SOLUTION as failure:
                if by_the_tables:
                    raise
                failures.append(failure)
            except HashMismatch as mismatch:
                if not re.search(r"-cp3\d+-cp", mismatch.filename):
                    raise
                failures.append(mismatch)  # the hashes may be those of another Python's wheels
            except _BetterPython as better:
                failures.append(better.failure)
                stacks = [other for other in stacks if other.python_version in better.pythons]
        raise failures[0]

    def _unresolved(self, goal: Goal, stack: Stack) -> EnvironmentPlan:
        sources = self._sources
        makers = makers_of(proposal_for(stack, goal), sources) if sources.index_url else []
        places = (sources.index_url, *sources.extra_urls, *sources.find_links, *(maker.url for maker in makers))
        indexes = tuple(without_credentials(place) for place in places if place)
        packages = Plan(Environment(""), options=self._options)
        return EnvironmentPlan(goal, stack, packages, resolved=False, indexes=indexes)

    def _with_pypi_fallback(self, goal: Goal, stack: Stack, later: Sequence[Stack]) -> EnvironmentPlan:
        """Plan the stack, or else one from PyPI alone: many networks reach a copy of PyPI and nothing else."""
        try:
            return self._plan_stack(goal, stack, later)
        except IndexFailure as failure:
            needs = tuple(replace(need, pypi_only=True) for need in goal.needs)
            others = stacks_for(replace(self._context, python_version=stack.python_version), needs)
            if failure.origin == "pypi" or not others or others[0].builds == stack.builds:
                raise
            missed = [build for build in stack.builds if build not in others[0].builds]
            note = msg(
                "{wanted} would fit best, but its maker's server did not supply it, so this is a build from PyPI. "
                "For the other, try again later or with a mirror of that server.",
                wanted=", ".join(f"{build.title}+{build.variant}" for build in missed),
            )
            try:
                return self._plan_stack(replace(goal, needs=needs, notes=(*goal.notes, note)), others[0], later)
            except _NO_SOLUTION:
                if goal.needs[1:]:  # they may do apart
                    raise
                raise failure from None

    def _plan_stack(self, goal: Goal, stack: Stack, later: Sequence[Stack]) -> EnvironmentPlan:
        def plan(chosen: Stack) -> EnvironmentPlan:
            found = self._skipping_source_packages(partial(self._plan, goal, chosen), goal, later)
            return replace(found, newest_at_hand=chosen.builds != stack.builds)

        if goal.needs and not self._sources.index_url:  # a folder seldom holds the very newest
            return plan(self._available_stack(goal, stack, later) or stack)
        try:
            return plan(stack)
        except _NO_SOLUTION:
            available = self._available_stack(goal, stack, later) if goal.needs else None
            if available is None or available.builds == stack.builds:
                raise
        return plan(available)

    def _skipping_source_packages(self, attempt: Callable[[list[str]], T], goal: Goal, later: Sequence[Stack]) -> T:
        """Try again without each package that has no wheel, unless a later stack's Python has one."""
        from_source: list[str] = []
        while True:
            try:
                return attempt(from_source)
            except Unsatisfiable as failure:
                names = [name for name in failure.without_wheels if name not in from_source]
                if not names or any(framework_of(name) or is_cuda_package(name) for name in names):
                    raise
                limits = (*goal.others, *(line.requirement for line in goal.constraints if not line.marker))
                if lines := tuple(line for line in limits if name_of(Requirement(line)) in names):
                    served = run_parallel(self._host, [partial(self._has_wheels, other, lines) for other in later])
                    if better := [other.python_version for other, has in zip(later, served, strict=True) if has]:
                        raise _BetterPython(better, failure) from None
                from_source += names

    def _plan(self, goal: Goal, stack: Stack, from_source: list[str]) -> EnvironmentPlan:
        require_none_missing(lines_for(goal.project.missing if goal.project else (), *self._interpreter(stack)))
        proposal = proposal_for(stack, goal)
        try:
            found = self._resolve(stack, _without(proposal, from_source))
        except HashMismatch as mismatch:
            # As in pip, a line may allow the source archive and none of the wheels.
            name = mismatch.line.name
            if framework_of(name) or is_cuda_package(name) or not self._has_allowed_archive(stack, proposal, name):
                raise
            from_source.append(name)
            return self._plan(goal, stack, from_source)
        except CpuBuildFailure:
            if (more := with_indirect_frameworks(goal, [cpu_builds.FRAMEWORK])) != goal:
                raise _MoreFrameworks(more) from None
            raise
        if (more := with_indirect_frameworks(goal, found.packages)) != goal:
            raise _MoreFrameworks(more)
        if not goal.needs:
            known = ", ".join(FRAMEWORK_TITLES.values())
            raise BadInput(msg("{name} leads to none of these frameworks: {known}.", name=goal.title, known=known))
        if twins := next((pair for pair in combinations(found.packages, 2) if are_twins(*pair)), None):
            raise Unsatisfiable(msg("{one} and {other} would overwrite each other.", one=twins[0], other=twins[1]))
        wheels = found.wheels
        if "pip" not in found.packages:
            wheels += self._pip(stack, goal)
        packages = Plan(Environment(""), wheels, options=self._options)
        archives = self._archives(stack, proposal, from_source)
        plan = EnvironmentPlan(goal, stack, packages, tuple(from_source), archives=archives)
        require_hashes(goal, plan.unhashed)
        return plan

    def _pip(self, stack: Stack, goal: Goal) -> tuple[Wheel, ...]:
        """Return pip's wheel. Offline, or where the index has none, the set-up takes the one that came with Python."""
        proposal = Proposal(("pip",), user_constraints=goal.constraints)
        try:
            return self._resolve(stack, proposal).wheels if self._sources.index_url else ()
        except _NO_SOLUTION:
            return ()

    def _archives(self, stack: Stack, proposal: Proposal, names: Sequence[str]) -> tuple[Wheel, ...]:
        """Find the packages' source archives. uv runs none of their code while it ignores what they require."""
        if not names:
            return ()
        lines = [line for line in proposal.requirements if name_of(Requirement(line)) in names]
        wanted = Proposal((*names, *lines), user_constraints=proposal.user_constraints)
        hashed = lines_for((*proposal.hashed, *proposal.user_constraints), *self._interpreter(stack))
        packages = self._lock(stack, wanted, ("--no-deps", "--no-binary", ":all:"))
        files = [allowed_file(package.files, hashed, self._host.cancel) for package in packages]
        return with_sizes_and_hosts(self._host, files, self._sources)

    def _has_allowed_archive(self, stack: Stack, proposal: Proposal, name: str) -> bool:
        try:
            [archive] = self._archives(stack, proposal, [name])
        except (*_NO_SOLUTION, HashMismatch):
            return False
        return bool(archive.hashed_by) and not archive.filename.endswith(".whl")

    def _has_wheels(self, stack: Stack, lines: tuple[str, ...]) -> bool:
        names = {name_of(Requirement(line)) for line in lines}
        try:
            return names <= {package.name for package in self._lock(stack, Proposal(lines))}
        except Unsatisfiable as failure:
            return bool(failure.without_wheels) and names.isdisjoint(failure.without_wheels)

    def _available_stack(self, goal: Goal, stack: Stack, later: Sequence[Stack]) -> Stack | None:
        """Return the stack with the releases that uv takes when it is free to choose among those that fit."""
        machine, python = self._context.machine, stack.python_version
        wanted = list(zip(stack.builds, goal.needs, strict=True))
        lines = []
        for build, need in wanted:
            fitting = {known.version for known in builds_for(machine, need, python)}
            unfit = {known.version for known in builds_of(need.framework)} - fitting
            limits = [f">={min(fitting, key=parts)}", f"<={max(fitting, key=parts)}"]
            limits += [f"!={version}" for version in sorted(unfit)]
            # A constraint may bear on the NVIDIA wheels that only an extra brings.
            extras = f"[{','.join(build.extras)}]" if goal.constraints and build.extras else ""
            lines.append(build.package + extras + ",".join(limits))
        free = Proposal(
            (*lines, *goal.others), provided=excluded_packages(stack, goal), user_constraints=goal.constraints
        )
        try:
            packages = self._skipping_source_packages(
                lambda names: self._lock(stack, _without(free, names)), goal, later
            )
        except _NO_SOLUTION:
            return None
        versions = {package.name: package.version for package in packages}
        needs = [self._pinned(need, versions[build.package]) for build, need in wanted]
        return next(iter(stacks_for(replace(self._context, python_version=python), needs)), None)

    def _pinned(self, need: Need, version: str) -> Need:
        number, _, label = version.partition("+")
        if self._sources.index_url:
            return replace(need, version=number)
        # Offline, the build that is at hand is the only one.
        on_pypi = (build for build in builds_of(need.framework) if build.linux and build.linux.on_pypi)
        variant = label or next((build.variant for build in on_pypi if build.version == number), None)
        return replace(need, version=number, variant=variant)

    def _resolve(self, stack: Stack, proposal: Proposal) -> Resolution:
        environment, target = self._interpreter(stack)
        return resolve(self._host, environment, proposal, self._sources, target)

    def _lock(self, stack: Stack, proposal: Proposal, options: Sequence[str] = ONLY_WHEELS) -> list[LockedPackage]:
        environment, target = self._interpreter(stack)
        return lock(self._host, environment, proposal, self._sources, target, options)

    def _interpreter(self, stack: Stack) -> tuple[Environment, Target | None]:
        machine = self._context.machine
        if stack.base:
            markers = markers_of(target_on(machine, stack.base.version))
            return Environment(stack.base.path, python_version=stack.base.version, markers=markers), None
        # conda-forge gives the last release of a series, whichever that is.
        return Environment(""), target_on(machine, f"{stack.python_version}.99")


def _has_no_python(context: SetupConditions) -> bool:
    return getattr(sys, "frozen", False) and not context.pythons


def _without(proposal: Proposal, names: Sequence[str]) -> Proposal:
    lines = tuple(line for line in proposal.requirements if name_of(Requirement(line)) not in names)
    return replace(proposal, requirements=lines, provided=(*proposal.provided, *names))


def _nothing_offline(context: SetupConditions, goal: Goal) -> Text:
    wanted = stacks_for(replace(context, has_conda_forge=True), goal.needs)[0]
    if wanted.conda[1:]:
        return msg(
            "{wanted} needs CUDA from conda-forge, which can't be had offline, so nothing was changed.",
            wanted=goal.title,
        )
    return msg(
        "No installed Python suits {wanted}, and none can be fetched offline: install Python {python} first.",
        wanted=goal.title,
        python=wanted.python_version,
    )
