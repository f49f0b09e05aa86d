"""For one Python: takes what plain uv picks, and changes it only as far as the GPU and the driver force."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, product

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.install.pylock import NotOnIndex
from gpuenv_gui.install.setup.asking import NO_SOLUTION, Asker, Solution
from gpuenv_gui.install.setup.variants import Fitted, UnfitPackages, pinned, tied_package
from gpuenv_gui.knowledge.publishers import publishers_of
from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import Contradiction, Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.plan.setup.goal import (
    Goal,
    Need,
    framework_of,
    name_of,
    with_add_on_off_index,
    with_indirect_frameworks,
    with_unlisted,
)
from gpuenv_gui.plan.setup.obstacles import CannotRun, blocked_release
from gpuenv_gui.plan.setup.own_cuda import namesakes, stated_majors, why_not
from gpuenv_gui.plan.setup.releases import (
    Allowed,
    following,
    free_proposal,
    mismatches,
    of_release,
    pypis_cuda,
    release_in,
    why_unfit,
)
from gpuenv_gui.plan.setup.stacks import SetupConditions, Stack, agree, builds_for, is_on_pypi, stack_with

_MOST_ROUNDS = 30


class WiderGoal(Exception):
    """The requirements have shown more than the goal knew, such as a framework that it did not name."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal


class Fitter:
    """One search. It narrows the allowed builds and bars unfit packages, until what the resolver takes can run here."""

    def __init__(self, asker: Asker, conditions: SetupConditions, goal: Goal, stack: Stack, *, scanned: bool) -> None:
        self._asker, self._conditions, self._goal, self._stack, self._scanned = asker, conditions, goal, stack, scanned
        self._machine, self._python = conditions.machine, stack.python_version
        self._allowed = self._all_builds()
        self._absent: list[str] = []
        self._barred: list[str] = []
        self._causes: list[Text] = []  # for going back
        self._failures: list[Failure] = []
        self._missed: list[Build] = []  # those that their maker's server did not supply
        self._plain = Solution({})

    def fit(self) -> Fitted:
        if self._goal.project:
            self._plain = self._as_plain_uv()
            self._allowed = self._all_builds()
        # A folder seldom holds the very newest release, so offline the tables' choice is not tried first.
        solution = self._plain if self._goal.project or self._asker.is_online else None
        for attempt in range(_MOST_ROUNDS):
            try:
                if solution is None or not self._combinations(solution):
                    solution = self._within_limits(is_first=not attempt)
            except NO_SOLUTION as failure:
                raise self._refusal(failure) from None
            barred = len(self._barred)
            if found := self._with_a_variant(solution):
                return replace(found, plain=self._plain, causes=tuple(self._causes), missed=tuple(self._missed))
            if len(self._barred) > barred or not self._goal.project:
                solution = None
        raise self._refusal(None)

    def _all_builds(self) -> dict[str, list[Build]]:
        allowed = {need.framework: builds_for(self._machine, need, self._python) for need in self._goal.needs}
        if not all(allowed.values()):
            raise self._no_build()
        return allowed

    def _as_plain_uv(self) -> Solution:
        try:
            solution = self._asker.solve(self._stack, self._proposal(self._allowed, limited=False))
        except NotOnIndex as failure:
            if (
                failure.name in self._goal.applications
                and publishers_of(failure.name)
                and not self._is_released(failure)
            ):
                raise WiderGoal(with_add_on_off_index(self._goal, failure.name)) from None
            framework = framework_of(failure.name)
            if framework and framework not in self._allowed and failure.is_unknown:  # another packaging may be there
                need = Need(framework, constraints=self._goal.constraints)
                raise WiderGoal(replace(self._goal, needs=(*self._goal.needs, need))) from None
            if framework not in self._allowed or framework in self._absent:
                raise
            self._absent.append(framework)  # its maker's index may have it
            return self._as_plain_uv()
        more = with_indirect_frameworks(self._goal, solution.versions)
        if len(more.needs) > len(self._goal.needs) and not self._serves(solution, more):
            raise WiderGoal(more)
        self._goal = more
        self._allowed = self._all_builds()
        needs = (with_unlisted(need, self._release(solution, need.framework)) for need in self._goal.needs)
        self._goal = replace(self._goal, needs=tuple(needs))
        return solution

    def _serves(self, solution: Solution, wider: Goal) -> bool:
        """Tell whether the solution is already that of the goal with its one framework, which saves solving again."""
        builds = builds_for(self._machine, wider.needs[0], self._python)
        is_same = len(wider.needs) == 1 and wider.others == self._goal.others and not wider.needs[0].near
        return is_same and bool(builds) and builds[0].package in solution.packages

    def _is_released(self, failure: NotOnIndex) -> bool:
        """Tell whether the index has a release that the user's own line allows."""
        lines = [line for line in self._goal.lines if name_of(Requirement(line)) == failure.name]
        with contextlib.suppress(*NO_SOLUTION):
            return bool(self._asker.alone(self._stack, lines))
        return False

    def _proposal(self, allowed: Allowed, *, limited: bool = True) -> Proposal:
        return free_proposal(self._goal, allowed, limited=limited, absent=self._absent)

    def _release(self, solution: Solution, framework: str) -> str:
        need = next(need for need in self._goal.needs if need.framework == framework)
        builds = self._allowed[framework] or builds_for(self._machine, need, self._python)
        return release_in(solution.versions, need, builds)

    def _combinations(self, solution: Solution) -> list[tuple[Build, ...]]:
        """Return the builds of the solution's releases that can share an environment, best first."""
        majors = stated_majors(solution.versions)
        variants = []
        for need in self._goal.needs:
            builds = of_release(self._allowed[need.framework], self._release(solution, need.framework))
            if not (need.variant or need.is_hashed):  # one set of CUDA's libraries can then serve every package
                builds.sort(key=lambda build: major(build.cuda) not in (majors or [need.cuda]))
            variants.append(builds)
        return [builds for builds in product(*variants) if all(agree(*pair) for pair in combinations(builds, 2))]

    def _with_a_variant(self, solution: Solution) -> Fitted | None:
        """Return the solution with the first variant that works, or else narrow the search."""
        for builds in self._combinations(solution):
            if self._is_ruled_out_by_a_wheel(solution, builds):
                return None
            stack = stack_with(self._conditions, self._goal.needs, builds, self._python)
            try:
                if stack:
                    return self._with_add_ons(stack, solution)
            except UnfitPackages as found:
                self._barred += [unfit.constraint for unfit in found.packages]
                self._causes.append(found.packages[0].cause)
                for unfit in found.packages:  # no other release or Python would do
                    if (name := unfit.constraint.removesuffix("<0")) in self._goal.applications:
                        raise CannotRun(self._none_runs([unfit.cause, *self._namesake(name)])) from None
                return None
            except IndexFailure as failure:
                self._failures.append(failure)
                if failure.origin != "pypi":
                    self._missed += [build for build in builds if not is_on_pypi(build, self._machine)]
                if not isinstance(failure, Unsatisfiable):
                    if failure.origin == "pypi":
                        raise
                    self._keep_to_pypi()
                    return None
            except NO_SOLUTION as failure:
                self._failures.append(failure)
        if len(self._allowed) != 1:  # several frameworks may do apart
            raise self._refusal(None)
        [(framework, builds_left)] = self._allowed.items()
        failed = of_release(builds_left, self._release(solution, framework))
        self._allowed[framework] = [build for build in builds_left if build not in failed]
        return None

    def _with_add_ons(self, stack: Stack, solution: Solution) -> Fitted | None:
        """Move the add-ons that only the tables tie to a build. If they can't move, narrow the builds to theirs."""
        solve = partial(pinned, self._asker, self._goal, stack, solution, self._barred)
        versions = solution.versions
        causes = [cause for build in stack.builds for cause in mismatches(build, versions)]
        if limits := {name: limit for build in stack.builds for name, limit in following(build, versions).items()}:
            try:
                found = solve(limits)
            except NO_SOLUTION as failure:
                if isinstance(failure, Unsatisfiable) and failure.origin != "pypi":
                    raise
            else:
                if not any(any(mismatches(build, found.solution.versions)) for build in stack.builds):
                    self._causes += causes if limits.keys() & self._goal.applications else ()
                    return found
        if not causes:
            return solve({})
        suited = {
            framework: [build for build in builds if not any(mismatches(build, versions))]
            for framework, builds in self._allowed.items()
        }
        if all(suited.values()):
            self._allowed = suited
            return None
        found = solve({})
        warning = paragraph([*causes, msg("The requirements rule that out, so it may not load.")])
        return replace(found, goal=replace(found.goal, notes=(*found.goal.notes, warning)))

    def _keep_to_pypi(self) -> None:
        """Give up the makers' servers: many networks reach a copy of PyPI and nothing else."""
        self._failures.insert(0, self._failures.pop())
        for framework, builds in self._allowed.items():
            self._allowed[framework] = [build for build in builds if is_on_pypi(build, self._machine)]

    def _is_ruled_out_by_a_wheel(self, solution: Solution, builds: Sequence[Build]) -> bool:
        """Keep to PyPI's major release of CUDA if a wheel was compiled against PyPI's build of the framework."""
        build = next((build for build in builds if build.framework == EXTENDED_FRAMEWORK), None)
        if not (build and self._asker.is_online) or major(build.cuda) == pypis_cuda(build):
            return False
        if not (name := tied_package(self._asker, self._goal, self._stack, solution, build)):
            return False
        same = [other for other in self._allowed[build.framework] if major(other.cuda) == pypis_cuda(other)]
        self._allowed[build.framework] = sorted(same, key=lambda other: not is_on_pypi(other, self._machine))
        what, cuda = f"{name} {solution.versions[name]}", pypis_cuda(build)
        if not of_release(same, build.version):
            unfit = msg("{package} is built for CUDA {cuda}, which does not fit here.", package=what, cuda=cuda)
            self._causes.append(why_not(self._machine, what, cuda) or unfit)
        return True

    def _within_limits(self, *, is_first: bool) -> Solution:
        """Move the frameworks alone if that will do. Otherwise go back with the application, but never forward."""
        if not all(self._allowed.values()):
            raise self._no_build()
        if not self._goal.project:
            return self._solve(self._allowed, ())
        releases = {framework: self._release(self._plain, framework) for framework in self._allowed}
        for framework, version in releases.items() if is_first else ():
            self._causes += why_unfit(self._machine, framework, version, self._python)
        held = [f"{name}>={version.partition('+')[0]}" for name, version in self._direct(self._plain).items()]
        for allowed in self._agreeing(releases):
            with contextlib.suppress(*NO_SOLUTION):
                solution = self._solve(allowed, held, self._barred if self._goal.needs == () else ())
                if self._combinations(solution) and not self._is_barred(solution, allowed, held):
                    return solution
        if is_first and self._admit_lesser_builds(releases):
            return self._plain
        # An old application that sets no upper limit would otherwise pass for one that runs on a newer framework.
        older = {
            framework: [build for build in builds if final_version(build.version) <= final_version(releases[framework])]
            for framework, builds in self._allowed.items()
        }
        if not all(older.values()):
            raise self._no_build()
        solution = self._solve(older, (), self._barred, going_back=True)
        if self._barred and self._goal.needs:
            # PyPI's build of the framework may have been barred too, and another variant of a newer release is not.
            solution = self._solve(older, [f"{name}=={version}" for name, version in self._direct(solution).items()])
        return solution

    def _is_barred(self, solution: Solution, allowed: Allowed, held: Sequence[str]) -> bool:
        """Tell whether the application can't do without a barred package, whatever the frameworks bring."""
        if not (self._barred and self._goal.needs):
            return False
        proposal = free_proposal(self._goal, allowed, limited=False, absent=list(allowed))
        try:
            self._asker.solve(self._stack, replace(proposal, constraints=(*held, *self._barred)))
        except NO_SOLUTION:
            return True
        return False

    def _agreeing(self, releases: dict[str, str]) -> Iterator[Allowed]:
        """Yield the limits to try: several frameworks must agree, so each in turn sets the CUDA for the others."""
        if len(self._allowed) < 2:
            yield self._allowed
            return
        for leader, builds in self._allowed.items():
            ranked = [*of_release(builds, releases[leader]), *builds]
            for lead in {(major(build.cuda), major(build.cudnn or "")): build for build in ranked}.values():
                allowed = {name: [one for one in all_ if agree(one, lead)] for name, all_ in self._allowed.items()}
                if all(allowed.values()):
                    yield allowed

    def _admit_lesser_builds(self, releases: dict[str, str]) -> bool:
        """Allow builds of the application's own release that serve the GPUs less well, such as by PTX alone."""
        for need in self._goal.needs:
            if not of_release(self._allowed[need.framework], releases[need.framework]):
                exact = replace(need, version=releases[need.framework])
                self._allowed[need.framework] += builds_for(self._machine, exact, self._python)
        return bool(self._combinations(self._plain))

    def _solve(
        self, allowed: Allowed, limits: Sequence[str], barred: Sequence[str] = (), *, going_back: bool = False
    ) -> Solution:
        proposal = self._proposal(allowed)
        lines = self._proposal(allowed, limited=False).requirements if going_back else proposal.requirements
        proposal = replace(proposal, requirements=lines, constraints=(*proposal.constraints, *limits, *barred))
        ready_made = [name for name in self._direct(self._plain) if self._plain.is_compiled(name)]
        return self._asker.solve(self._stack, proposal, ready_made)

    def _direct(self, solution: Solution) -> dict[str, str]:
        return {name: version for name, version in solution.versions.items() if name in self._goal.applications}

    def _refusal(self, last: Failure | None) -> Failure:
        """Return the failure that says best why nothing is left."""
        if self._failures:
            return self._failures[0]
        for need in self._goal.needs if self._goal.project else ():
            version = self._release(self._plain, need.framework)
            if blocked := blocked_release(self._conditions, self._goal, need, version, scanned=self._scanned):
                return blocked
        if self._causes:
            return Contradiction(self._none_runs(self._causes))
        return last or self._no_build()

    def _namesake(self, name: str) -> Iterator[Text]:
        for other in namesakes(self._machine, name)[:1]:
            with contextlib.suppress(IndexFailure, *NO_SOLUTION):
                self._asker.alone(self._stack, [other])
                yield msg("The index also has {package}, whose CUDA runs here.", package=other)

    def _none_runs(self, causes: Sequence[Text]) -> Text:
        lead = msg("No release of {wanted} can run on this computer, so nothing was changed.", wanted=self._goal.title)
        return paragraph([lead, *{str(cause): cause for cause in causes}.values()])

    def _no_build(self) -> Unsatisfiable:
        return Unsatisfiable(msg("No build fits with Python {python}.", python=self._python))
