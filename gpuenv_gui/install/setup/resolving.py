"""Plans new environments: which Python, which releases and builds, and with which files."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.download.lookups import with_sizes_and_hosts
from gpuenv_gui.download.maker_indexes import makers_of
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pack import packs_among, require_intact
from gpuenv_gui.install.pylock import NotOnIndex, lines_for
from gpuenv_gui.install.setup.asking import NO_SOLUTION, Asker
from gpuenv_gui.install.setup.departures import departures
from gpuenv_gui.install.setup.fitting import Fitter, WiderGoal
from gpuenv_gui.install.setup.pythons import best_of
from gpuenv_gui.install.setup.variants import Fitted
from gpuenv_gui.model.errors import Failure, IndexFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal, Wheel
from gpuenv_gui.model.requirement_lines import HashMismatch, RequirementLine, require_none_missing
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.setup.conda_lines import loosened
from gpuenv_gui.plan.setup.goal import Goal, for_python, framework_of, require_hashes, split_by_framework
from gpuenv_gui.plan.setup.obstacles import require_possible, within_projects_pythons
from gpuenv_gui.plan.setup.own_cuda import libraries_for
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions, Stack, builds_for, proposal_for, stacks_for
from gpuenv_gui.plan.wanted import unknown_package


class Resolver:
    """This runs no package's code: one that exists only as source is noted, and left for the set-up itself."""

    def __init__(self, host: Host, context: SetupConditions, options: IndexOptions, *, scanned: bool) -> None:
        self._options, self._scanned = options, scanned
        self._sources = sources_for(host, "", options)
        self._packs = {} if self._sources.index_url else packs_among(self._sources)
        packed_for = next((short(pack.target.python_version) for pack in self._packs.values()), None)
        self._context = replace(context, python_version=context.python_version or packed_for)
        # uv wants some Python at hand, and a frozen program has none to lend.
        folders = [*(os.path.dirname(python.path) for python in context.pythons[:1]), *host.search_path()]
        self._host = host.with_variables({**host.environ, "PATH": os.pathsep.join(folders)}, ())

    def plans(self, goal: Goal) -> list[EnvironmentPlan]:
        """Return one plan, or several if the frameworks can't share an environment. None has a folder yet."""
        self._context = within_projects_pythons(self._context, goal)
        with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as folder:
            try:
                return self._plans(Asker(self._host, self._context.machine, self._sources, Path(folder)), goal)
            except IndexFailure as failure:
                for pack, contents in self._packs.items():  # a damaged one would be the better explanation
                    require_intact(pack, contents, self._host.cancel)
                is_unknown = isinstance(failure, NotOnIndex) and failure.is_unknown and failure.name == goal.package
                if is_unknown and goal.package and self._sources.index_url:
                    raise unknown_package(goal.package, self._sources.name) from None
                raise

    def _plans(self, asker: Asker, goal: Goal) -> list[EnvironmentPlan]:
        require_possible(self._context, goal, scanned=self._scanned)
        try:
            if len(goal.needs) < 2 or stacks_for(self._context, goal.needs):
                return [self._first_that_works(asker, goal)]
        except WiderGoal as more:
            return self._plans(asker, more.goal)
        except NO_SOLUTION as failure:
            lacking, is_unknown = (
                (failure.name, failure.is_unknown) if isinstance(failure, NotOnIndex) else (None, False)
            )
            if looser := loosened(goal, str(failure.text), lacking, is_unknown=is_unknown):
                return self._plans(asker, looser)
            if len(goal.needs) < 2:
                raise
        try:
            return [self._first_that_works(asker, part) for part in split_by_framework(goal)]
        except WiderGoal as more:
            known = {need.framework for need in goal.needs}
            new = (need for need in more.goal.needs if need.framework not in known)
            return self._plans(asker, replace(goal, needs=(*goal.needs, *new), off_index=more.goal.off_index))

    def _first_that_works(self, asker: Asker, goal: Goal) -> EnvironmentPlan:
        stacks = stacks_for(self._context, goal.needs)
        if not stacks:
            raise Failure(_nothing_offline(self._context, goal))
        if _has_no_python(self._context):
            return self._unresolved(goal, stacks[0])
        # The tables say which Pythons a framework has wheels for, but not those of a package that a constraint limits.
        by_the_tables = not goal.project and asker.is_online
        failures: list[Failure] = []
        preferred, fit = stacks[0].python_version, partial(self._fit, asker, goal)
        while stacks:
            try:
                stack = stacks.pop(0)
                rivals = [] if stack.python_version == self._context.first_python else stacks
                fitted = best_of(asker, fit(stack), rivals, fit)
                plan = self._with_files(asker, fitted)
                return replace(plan, passed_over=None if plan.stack.python_version == preferred else preferred)
            except NO_SOLUTION as failure:
                named = (*goal.applications, *(goal.project.from_conda if goal.project else ()))
                if by_the_tables or (isinstance(failure, NotOnIndex) and failure.name in named and failure.is_unknown):
                    raise
                failures.append(failure)
            except HashMismatch as mismatch:
                if not re.search(r"-cp3\d+-cp", mismatch.filename):
                    raise
                failures.append(mismatch)  # the hashes may be those of another Python's wheels
        raise failures[0]

    def _fit(self, asker: Asker, goal: Goal, stack: Stack) -> Fitted:
        require_none_missing(lines_for(goal.project.missing if goal.project else (), *asker.interpreter(stack)))
        goal = for_python(goal, stack.python_version)
        return Fitter(asker, self._context, goal, stack, scanned=self._scanned).fit()

    def _unresolved(self, goal: Goal, stack: Stack) -> EnvironmentPlan:
        sources = self._sources
        makers = makers_of(proposal_for(stack, goal), sources) if sources.index_url else []
        places = (sources.index_url, *sources.extra_urls, *sources.find_links, *(maker.url for maker in makers))
        indexes = tuple(without_credentials(place) for place in places if place)
        packages = Plan(Environment(""), options=self._options)
        return EnvironmentPlan(goal, stack, packages, resolved=False, indexes=indexes)

    def _with_files(self, asker: Asker, fitted: Fitted) -> EnvironmentPlan:
        goal, stack, solution, machine = fitted.goal, fitted.stack, fitted.solution, self._context.machine
        libraries = libraries_for(machine, solution.versions, stack.builds)
        # Not as preferences: uv looks for such a version on the first index that has it, and may find no fitting wheel.
        pins = (f"{name}=={version}" for name, version in solution.versions.items() if not has_local_variants(name))
        proposal = replace(
            fitted.proposal,
            requirements=(*fitted.proposal.requirements, *libraries.shared),
            private=libraries.private,
            constraints=(*fitted.proposal.constraints, *pins),
            preferred=tuple(pin for pin in fitted.proposal.preferred if has_local_variants(pin.partition("==")[0])),
        )
        archives = [stub.archive for stub in solution.source if stub.archive]
        hashed = lines_for((*proposal.hashed, *proposal.user_constraints), *asker.interpreter(stack))
        while True:
            names = [archive.name for archive in archives]
            try:
                found = asker.resolve(stack, _without_hashes(proposal, names), solution.source)
                break
            except HashMismatch as mismatch:
                archives.append(self._allowed_archive(fitted, mismatch, hashed))
        archives = [allowed_file([archive], hashed, self._host.cancel) for archive in archives]
        wheels = tuple(wheel for wheel in found.wheels if wheel.name not in names and not wheel.private_to)
        if "pip" not in found.packages:
            wheels += _pip(asker, stack, goal)
        best = (builds_for(machine, need, stack.python_version)[:1] for need in goal.needs)
        plan = EnvironmentPlan(
            replace(goal, notes=(*goal.notes, *departures(asker, fitted))),
            stack,
            Plan(Environment(""), wheels, options=self._options),
            (*names, *goal.off_index),
            newest_at_hand=[build.version for builds in best for build in builds] != [b.version for b in stack.builds],
            archives=with_sizes_and_hosts(self._host, archives, self._sources),
            private_wheels=tuple(wheel for wheel in found.wheels if wheel.private_to),
            library_users=libraries.users,
        )
        require_hashes(goal, plan.unhashed)
        return plan

    def _allowed_archive(self, fitted: Fitted, mismatch: HashMismatch, hashed: Sequence[RequirementLine]) -> Wheel:
        """Return the source archive if, as in pip, the line allows that and none of the wheels."""
        name = mismatch.line.name
        package = fitted.solution.packages.get(name)
        if not package or framework_of(name) or is_cuda_package(name) or package.files[-1].filename.endswith(".whl"):
            raise mismatch
        try:
            archive = allowed_file(package.files[-1:], hashed, self._host.cancel)
        except HashMismatch:
            raise mismatch from None
        if not archive.hashed_by:
            raise mismatch
        return archive


def _pip(asker: Asker, stack: Stack, goal: Goal) -> tuple[Wheel, ...]:
    """Return pip's wheel. Offline, or where the index has none, the set-up takes the one that came with Python."""
    proposal = Proposal(("pip",), user_constraints=goal.constraints)
    try:
        return asker.resolve(stack, proposal).wheels if asker.is_online else ()
    except NO_SOLUTION:
        return ()


def _has_no_python(context: SetupConditions) -> bool:
    return getattr(sys, "frozen", False) and not (context.pythons or context.is_planned_only)


def _without_hashes(proposal: Proposal, names: Sequence[str]) -> Proposal:
    def of_others(lines: Sequence[RequirementLine]) -> tuple[RequirementLine, ...]:
        return tuple(replace(line, hashes=()) if line.name in names else line for line in lines)

    return replace(proposal, hashed=of_others(proposal.hashed), user_constraints=of_others(proposal.user_constraints))


def _nothing_offline(context: SetupConditions, goal: Goal) -> Text:
    possible = stacks_for(replace(context, has_conda_forge=True), goal.needs)
    if not possible:
        return msg("No build for {wanted} has a wheel for the Pythons that it allows.", wanted=goal.title)
    if possible[0].has_condas_cuda:
        return msg(
            "{wanted} needs CUDA from conda-forge, which can't be had offline, so nothing was changed.",
            wanted=goal.title,
        )
    return msg(
        "No installed Python suits {wanted}, and none can be fetched offline: install Python {python} first.",
        wanted=goal.title,
        python=possible[0].python_version,
    )
