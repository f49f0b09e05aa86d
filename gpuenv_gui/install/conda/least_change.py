"""Finds the smallest change to conda's packages that meets a repair, and breaks none that pip installed."""

import contextlib
import re
from collections.abc import Collection, Sequence

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.install.conda.records import Records, name_in
from gpuenv_gui.install.conda.solver import NoSolution, Solver
from gpuenv_gui.model.conda import CondaChange, CondaPackage
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirements import allows, is_met, requirements_of
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.fit import capabilities
from gpuenv_gui.plan.conda_builds import cuda_range
from gpuenv_gui.plan.wheels import cudnn_ceiling


class Request(Record, frozen=True):
    specs: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()  # to remove, or to install again if a spec names them

    def joined(self, other: "Request") -> "Request":
        return Request((*self.specs, *other.specs), (*self.dropped, *other.dropped))

    @property
    def names(self) -> set[str]:
        return {*map(name_in, self.specs), *self.dropped}


def conda_spec(name: str, specifier: SpecifierSet) -> str:
    """Write pip's limits in conda's way, to which 2.5.1+cu124 is 2.5.1."""
    return name + re.sub(r"^==(?=[^,]*\*$)", "=", re.sub(r"\+[\w.]+", "", str(specifier)).replace("===", "=="))


def cpu_markers(records: Records, package: str) -> tuple[str, ...]:
    """Return the empty packages that hold this one to its CPU build, such as pytorch-cpu and cpuonly."""

    def leads_to_it(name: str, depth: int = 3) -> bool:
        needs = records.packages[name].dependencies if name in records.packages and depth else ()
        return name == package or any(leads_to_it(other, depth - 1) for other in needs)

    def is_marker(name: str) -> bool:
        if name == "cpuonly":  # it shares a mutex with the package
            return bool(set(records.packages[name].dependencies) & set(records.packages[package].dependencies))
        return name.endswith("-cpu") and name != package and leads_to_it(name)

    return tuple(name for name in records.packages if name not in records.infos and is_marker(name))


class LeastChange:
    def __init__(self, solver: Solver, records: Records, machine: Machine) -> None:
        self._solver, self._records, self._machine = solver, records, machine
        environment = self._environment = records.environment
        own = (item for item in environment.distributions if item.site == environment.site)
        self._of_pip = {item.name: item for item in own if item.name not in records.distributions}
        # What pip's packages need of conda's, which conda knows nothing of.
        self._demands = [
            (item, requirement)
            for item in self._of_pip.values()
            for requirement in requirements_of(item, environment)
            if requirement.name in records.distributions and is_met(requirement, environment)
        ]
        self._needed = {name for package in records.packages.values() for name in package.dependencies}
        self._kept = records.requested | (records.infos.keys() - self._needed)
        self._kept |= {records.distributions[requirement.name] for _, requirement in self._demands}

    def solve(self, request: Request) -> list[CondaChange]:
        """Raise NoSolution unless the request can be met with all else that the user has still working."""
        pins = self._pins(request)
        changes = self._solve(request, pins)
        # The solver takes the newest of whatever it has to touch, so it is asked again with those held back.
        while broken := self._broken(changes):
            package, requirement, pin = broken[0]
            why = msg(
                "{package}, which pip installed, requires {requirement}", package=package, requirement=requirement
            )
            if pin in pins:
                raise NoSolution(why)
            pins.append(pin)
            try:
                changes = self._solve(request, pins)
            except NoSolution:
                raise NoSolution(why) from None
        for wishes in (self._same_versions, self._cuda_of_driver):
            if wished := wishes(request, changes):
                with contextlib.suppress(NoSolution):
                    better = self._solve(request, [*pins, *wished])
                    if not self._broken(better):
                        changes, pins = better, [*pins, *wished]
        return changes

    def _solve(self, request: Request, pins: Sequence[str]) -> list[CondaChange]:
        specs = request.specs or (self._records.packages["python"].spec,)
        changes = self._solver.solve(specs, pins=pins, kept=self._kept, dropped=request.dropped)
        changes = self._without_orphans(request, changes)
        removed = {change.name for change in changes if change.after is None}
        if lost := (removed & self._kept) - set(request.dropped):
            raise NoSolution(msg("the change would remove {package}", package=min(lost)))
        # mamba overlooks what an installed package lacks.
        for package in self._after(changes).values():
            if lacking := removed.intersection(package.dependencies):
                raise NoSolution(
                    msg("{package} requires {requirement}", package=package.name, requirement=min(lacking))
                )
        return [self._with_pips_copy(change) for change in changes]

    def _after(self, changes: Collection[CondaChange]) -> dict[str, CondaPackage]:
        packages = {**self._records.packages, **{change.name: change.after for change in changes}}
        return {name: package for name, package in packages.items() if package}

    def _without_orphans(self, request: Request, changes: list[CondaChange]) -> list[CondaChange]:
        """Remove a library that only the old build needed, where the solver would download another release of it."""
        while True:
            needed = {name for package in self._after(changes).values() for name in package.dependencies}
            needed |= {*self._kept, *request.names, *self._records.infos}
            replaced = (change.name for change in changes if change.before and change.after)
            if not (orphans := self._needed.intersection(replaced) - needed):
                return changes
            changes = [CondaChange(change.before, None) if change.name in orphans else change for change in changes]

    def _with_pips_copy(self, change: CondaChange) -> CondaChange:
        """Note a package of pip's whose files conda's would overwrite."""
        infos = self._records.infos.get(change.name, {})
        copies = filter(None, map(self._of_pip.get, (canonicalize_name(change.name), *infos.values())))
        copy = next(copies, None)
        is_python = change.after and (infos or "python" in change.after.dependencies)
        return replace(change, pip_version=copy.version) if copy and is_python else change

    def _pins(self, request: Request) -> list[str]:
        pins = [f"python={short(self._environment.python_version or '')}"]
        if ceiling := cudnn_ceiling(capabilities(self._machine)):
            installed = self._records.packages.get("cudnn")
            if not installed or "cudnn" in request.names or SpecifierSet(f"<{ceiling}").contains(installed.version):
                pins.append(f"cudnn<{ceiling}")
        return pins

    def _same_versions(self, request: Request, changes: Collection[CondaChange]) -> list[str]:
        """Return pins for the Python packages that would get another version without having been asked for."""
        pins = []
        for change in changes:
            old, is_python = change.pip_version or change.old_version, change.name in self._records.infos
            moves = change.after and old and change.after.version != old and change.name not in request.names
            if moves and (is_python or change.pip_version):
                pins.append(conda_spec(change.name, SpecifierSet(f"=={old}")))
        return pins

    def _cuda_of_driver(self, _: Request, changes: Collection[CondaChange]) -> list[str]:
        """Return a pin if the libraries are newer than the driver, which then can't run what they compile."""
        fitting = cuda_range(self._machine)
        new = next((change.after for change in changes if change.name == "cuda-version"), None)
        if fitting and new and not SpecifierSet(fitting.removeprefix(new.name)).contains(new.version):
            return [fitting]
        return []

    def _broken(self, changes: Collection[CondaChange]) -> list[tuple[str, str, str]]:
        """Return each requirement of pip's packages that is lost: who has it, itself, and as a pin."""
        new = {change.name: change.after.version for change in changes if change.after}
        replaced = {canonicalize_name(change.name) for change in changes if change.pip_version}
        return [
            (f"{item.name} {item.version}", f"{wanted.name}{wanted.specifier}", conda_spec(name, wanted.specifier))
            for item, wanted in self._demands
            if (name := self._records.distributions[wanted.name]) in new
            and new[name] != self._records.packages[name].version
            and item.name not in replaced
            and not allows(wanted, new[name])
        ]
