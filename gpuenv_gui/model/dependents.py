"""Which installed packages need a package."""

import re
from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.model.requirements import requirements_of
from gpuenv_gui.model.snapshot import Distribution, Environment, GpuPackage

_NAME = re.compile(r"[A-Za-z0-9._-]*")


class Dependents:
    """An environment's requirements, read backwards. Parsing is slow, so only the lines that are asked about are."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._lines: dict[str, list[tuple[Distribution, str]]] = defaultdict(list)
        self._direct: dict[str, set[str]] = {}
        self._extras: dict[str, set[str]] = {}
        for distribution in environment.distributions:
            for line in distribution.requires:
                if name := _NAME.match(line):
                    self._lines[canonicalize_name(name[0])].append((distribution, line))

    def direct(self, name: str) -> set[str]:
        """Return the packages that require this one, also through an extra that another package asks of them."""
        if name not in self._direct:
            lines = self._lines.get(name, ())
            self._direct[name] = {owner.name for owner, line in lines if self._applies(owner, line)} - {name}
        return self._direct[name]

    def top_level(self, names: Collection[str]) -> list[str]:
        """Return the packages that need one of these, directly or not, and that nothing needs in turn."""
        found, pending = set(names), list(names)
        while pending:
            further = self.direct(pending.pop()) - found
            found |= further
            pending += further
        return sorted(name for name in found.difference(names) if not self.direct(name))

    def applications(self, package: GpuPackage) -> tuple[str, ...]:
        """Return what the user runs that needs the package: the portable application, or else top-level packages."""
        if self._environment.application:
            return (self._environment.application,)
        # Packages that require each other have no top.
        return tuple(self.top_level([package.distribution]) or sorted(self.direct(package.distribution)))

    def _applies(self, owner: Distribution, line: str) -> bool:
        if ";" not in line:
            return True
        extras = self._extras_asked_of(owner.name) if "extra" in line else ()
        return any(self._parsed(owner, line, extra) for extra in ("", *extras))

    def _extras_asked_of(self, name: str) -> set[str]:
        if name not in self._extras:
            asking = (self._parsed(owner, line) for owner, line in self._lines.get(name, ()) if "[" in line)
            self._extras[name] = {extra for requirement in asking if requirement for extra in requirement.extras}
        return self._extras[name]

    def _parsed(self, owner: Distribution, line: str, extra: str = "") -> Requirement | None:
        """Return the requirement if it applies in this environment."""
        return next(requirements_of(replace(owner, requires=(line,)), self._environment, extra), None)
