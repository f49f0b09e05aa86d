"""Which installed packages need which, by name alone. Parsing every requirement would take longer than a check."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from gpuenv_gui.model.requirements import requirements_of
from gpuenv_gui.model.snapshot import Distribution, Environment

_NAME = re.compile(r"[\w.-]*")
_FOR_ITS_DEVELOPERS = re.compile(r"""extra\s*==\s*['"][\w.-]*?(dev|test|doc|lint|typ|bench|quality|example)""")


def name_in(line: str) -> str:
    """Return the normalised name of the package that a requirement asks for."""
    found = _NAME.match(line)
    return canonicalize_name(found[0] if found else "")


class Dependencies:
    """What the installed packages need of each other, without their extras."""

    def __init__(self, environment: Environment) -> None:
        self._distributions = environment.distributions
        installed = {package.name for package in environment.distributions}
        self._needs = {package.name: _needs(package, environment, installed) for package in environment.distributions}
        self._needed_by: dict[str, set[str]] = defaultdict(set)
        for name, needs in self._needs.items():
            for need in needs:
                self._needed_by[need].add(name)

    def of(self, name: str) -> set[str]:
        """Return all that this package needs, directly or not."""
        return _reached([name], self._needs) - {name}

    def dependents(self, name: str) -> set[str]:
        """Return all that need this package, directly or not."""
        return _reached([name], self._needed_by) - {name}

    def direct_dependents(self, name: str) -> list[str]:
        """Return those that require this package themselves."""
        return sorted(self._needed_by.get(name, set()) - {name})

    def optional_dependents(self, names: Collection[str]) -> set[str]:
        """Return those that name one of these at all, except in an extra for their own developers."""
        return {
            package.name
            for package in self._distributions
            if any(name_in(line) in names and not _FOR_ITS_DEVELOPERS.search(line) for line in package.requires)
        }

    def applications(self, name: str) -> list[str]:
        """Return those that need this package, and that only their own dependencies need in turn."""
        own = self.of(name)
        return sorted(other for other in self.dependents(name) - own if self.dependents(other) <= self.of(other))


def _needs(package: Distribution, environment: Environment, installed: set[str]) -> set[str]:
    lines = [line for line in package.requires if "extra" not in line.partition(";")[2] and name_in(line) in installed]
    conditional = replace(package, requires=tuple(line for line in lines if ";" in line))
    plain = {name_in(line) for line in lines if ";" not in line}
    return plain | {requirement.name for requirement in requirements_of(conditional, environment)}


def _reached(starts: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    found, pending = set(starts), list(starts)
    while pending:
        further = edges.get(pending.pop(), set()) - found
        found |= further
        pending += further
    return found
