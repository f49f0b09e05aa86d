"""Plans a new environment that holds as many of an old one's packages as fit beside what is wanted."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.install.setup.carried import Carried, pin
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.errors import Cancelled, Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import release, short
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.setup.goal import Difference, framework_of, name_of
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.wanted import Wanted

Solve = Callable[[Project], list[EnvironmentPlan]]
_MOST_TRIES = 8  # of nearer releases, since each takes seconds


class Carrier:
    """What is wanted always holds. The old packages keep their versions where they can, or move, or stay behind."""

    def __init__(self, wanted: Wanted | Project, old: Environment, packages: Sequence[Carried], solve: Solve) -> None:
        self._old, self._solve, self._needs = old, solve, Dependencies(old)
        wanted = _as_project(wanted) if isinstance(wanted, Wanted) else wanted
        asked = {framework_of(name) or name for name in map(name_of, map(Requirement, wanted.requirements))}
        self._packages = [package for package in packages if (framework_of(package.name) or package.name) not in asked]
        local = {package.name for package in self._packages if package.is_local}
        unpinned = {*local, "pip"}  # a set-up brings its own
        releases = tuple(pin(package) for package in old.distributions if package.name not in unpinned)
        self._wanted = replace(wanted, preferred=(*wanted.preferred, *releases))
        self._kept: list[Carried] = []
        self._plans: list[EnvironmentPlan] = []

    def plans(self, *, may_choose_python: bool) -> list[EnvironmentPlan]:
        possible = [package for package in self._packages if package.lines or package.editable]
        any_python = self._wanted
        if may_choose_python and not any_python.python:
            self._wanted = replace(any_python, python=f"=={short(self._old.python_version or '')}.*")
        if not self._add(possible):
            if not self._add([]):
                self._wanted = any_python
                self._plans = self._solve(any_python)  # if even this fails, its failure is the answer
            self._add_around_clashes(possible)
        self._move_less()
        notes = tuple(self._notes())
        at_risk = {user.distribution for user in self._old.gpu_users} | self._moved().keys()
        unproven = tuple(
            package.name for package in self._kept if at_risk.isdisjoint({package.name, *self._needs.of(package.name)})
        )
        return [
            replace(plan, goal=replace(plan.goal, notes=(*plan.goal.notes, *notes), unproven=unproven))
            for plan in self._plans
        ]

    def _moved(self) -> dict[str, Difference]:
        return {moved.name: moved for plan in self._plans for moved in plan.differences}

    def _move_less(self) -> None:
        """Keep what has to move near its old release, since its old users seldom declare how new it may be."""
        tries = _MOST_TRIES if len(self._plans) == 1 else 0
        pythons = filter(None, (self._wanted.python, f"=={self._plans[0].stack.python_version}.*"))
        self._wanted = replace(self._wanted, python=",".join(pythons))
        moved, kept = self._moved(), {package.name for package in self._kept}
        users = {name: kept.intersection(self._needs.dependents(name)) - moved.keys() for name in kept & moved.keys()}
        for name in sorted(users, key=lambda name: (-len(users[name]), name)):
            is_ours = users[name] and not (framework_of(name) or has_local_variants(name))
            for limit in islice(_limits(moved[name]), tries) if is_ours else ():
                tries -= 1
                if self._limit(name, limit):
                    break

    def _limit(self, name: str, limit: str) -> bool:
        """Keep the package below this release if that costs nothing else, and return whether it does."""
        wanted, [plan], moved = self._wanted, self._plans, self._moved()
        self._wanted = replace(wanted, requirements=(*wanted.requirements, f"{name}<{limit}"))
        if self._add([]):
            [new] = self._plans
            is_same = new.stack.builds == plan.stack.builds and new.from_source == plan.from_source
            if is_same and self._moved().keys() <= moved.keys():
                return True
        self._wanted, self._plans = wanted, [plan]
        return False

    def _add_around_clashes(self, packages: list[Carried]) -> None:
        """Try the frameworks first, since one that clashes takes all that needs it along."""
        for framework in [package for package in packages if framework_of(package.name)]:
            if not self._add([framework]):
                behind = {framework.name, *self._needs.dependents(framework.name)}
                packages = [package for package in packages if package.name not in behind]
        self._add_those_that_fit([package for package in packages if package not in self._kept])

    def _add_those_that_fit(self, packages: list[Carried]) -> None:
        if packages and not self._add(packages) and packages[1:]:
            self._add_those_that_fit(packages[: len(packages) // 2])
            self._add_those_that_fit(packages[len(packages) // 2 :])

    def _add(self, packages: list[Carried]) -> bool:
        """Keep the packages too if they all fit into one environment, and return whether they do."""
        needed = {name for package in packages for name in self._needs.of(package.name)}
        local = [package for package in self._packages if package.is_local and package.name in needed]
        kept = list({package.name: package for package in (*self._kept, *packages, *local)}.values())
        project = replace(
            self._wanted,
            requirements=(*self._wanted.requirements, *(line for package in kept for line in package.lines)),
            editable=(*self._wanted.editable, *(package.editable for package in kept if package.editable)),
            excluded=(*self._wanted.excluded, *(package.name for package in kept if _has_no_wheel(package))),
        )
        try:
            plans = self._solve(project)
        except Failure as failure:
            is_unreachable = isinstance(failure, IndexFailure) and not isinstance(failure, Unsatisfiable)
            if is_unreachable or isinstance(failure, Cancelled):
                raise
            return False
        if plans[1:]:
            return False
        self._kept, self._plans = kept, plans
        return True

    def _notes(self) -> Iterator[Text]:
        arriving = {name for plan in self._plans for name in plan.versions}
        arriving |= {package.name for package in self._kept if package.lines or package.editable}
        behind = [package for package in self._packages if package.name not in arriving]
        if copied := [package.name for package in self._kept if package.is_local and not _has_no_wheel(package)]:
            yield msg("These are copied from the old environment: {packages}.", packages=", ".join(copied))
        if unfit := [package.name for package in behind if package.lines or package.editable]:
            yield msg(
                "These don't fit beside what is asked for, and stay in the old environment alone: {packages}.",
                packages=", ".join(unfit),
            )
        unobtainable = [package for package in behind if not (package.lines or package.editable)]
        if bound := [package.name for package in unobtainable if package.origin.kind == "system"]:
            yield msg(
                "These came with the system or from conda, and the package index has no wheel of their releases, so "
                "they are left out: {packages}.",
                packages=", ".join(bound),
            )
        if lacking := [package.name for package in unobtainable if package.name not in bound]:
            yield msg(
                "These are not on the package index and can't be copied, so they are left out: {packages}.",
                packages=", ".join(lacking),
            )
        for folder in (package.origin.folder for package in behind if package.origin.folder):
            words = ["python", "-m", "pip", "install", "--no-deps", "-e", folder]
            yield msg("To add your own code afterwards: {command}", command=command_line(words, self._old.on_windows))


def _limits(moved: Difference) -> Iterator[str]:
    """Yield ever later releases between the old one and the new."""
    major, minor = release(moved.preferred)
    steps = [(major, minor + step) for step in (1, 2, 3, 5)]
    yield from (
        f"{first}.{second}" for first, second in (*steps, (major + 1, 0)) if (first, second) <= release(moved.version)
    )


def _as_project(wanted: Wanted) -> Project:
    line, version = builds_of(wanted.framework)[-1].package, (wanted.version or "").removesuffix(".*")
    if version:
        line += f"=={version}.*" if version.count(".") < 2 and "+" not in version else f"=={version}"
    return Project("", (line,))


def _has_no_wheel(package: Carried) -> bool:
    return package.is_local and (package.editable is not None or not package.lines)
