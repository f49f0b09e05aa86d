"""Which packages the installed ones ask for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.versions import parts

_EXTRA = re.compile(r"""extra\s*==\s*['"]([^'"]+)""")


class Demand(Record, frozen=True):
    by: str  # the package that the user would name: torch, although its pins come through cuda-toolkit
    specifier: str


def requirements_of(distribution: Distribution, environment: Environment, extra: str = "") -> Iterator[Requirement]:
    """Yield the package's requirements that apply in this environment, with normalised names."""
    for line in distribution.requires:
        try:
            requirement = _parsed(line)
            applies = not requirement.marker or requirement.marker.evaluate({**environment.markers, "extra": extra})
        except (ValueError, UndefinedComparison, UndefinedEnvironmentName):
            continue  # pip can't act on a malformed line either
        if applies:
            yield requirement


@lru_cache(maxsize=4096)
def _parsed(line: str) -> Requirement:
    """Return the parsed line, which is shared between callers and must not be changed."""
    requirement = Requirement(line)
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def requirements_through_extras(
    distribution: Distribution, environment: Environment, extras: Iterable[str] = ("",)
) -> Iterator[Requirement]:
    """Yield its requirements, and those of the extras that it asks of others, as torch does of cuda-toolkit."""
    pending = [(distribution, extra) for extra in extras]
    seen = set(pending)
    for owner, extra in pending:
        # Parsing is the slow part, and a line that names other extras only can't apply.
        lines = _by_extra(owner.requires).get(canonicalize_name(extra), ())
        for requirement in requirements_of(replace(owner, requires=lines), environment, extra):
            yield requirement
            if requirement.extras and (installed := environment.distribution(requirement.name)):
                further = {(installed, name) for name in requirement.extras} - seen
                seen |= further
                pending += sorted(further, key=lambda pair: pair[1])


@lru_cache(maxsize=64)
def _by_extra(lines: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    found: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        for extra in set(map(canonicalize_name, _EXTRA.findall(line) or [""])):
            found[extra].append(line)
    return {extra: tuple(its_lines) for extra, its_lines in found.items()}


def demands(environment: Environment) -> dict[str, list[Demand]]:
    """Return who requires each package, including through the extras of other packages."""
    found: dict[str, list[Demand]] = defaultdict(list)
    for root in environment.distributions:
        for requirement in _needed_by(root, environment):
            found[requirement.name].append(Demand(root.name, str(requirement.specifier)))
    return dict(found)


def nvidia_demands(environment: Environment) -> dict[str, list[Demand]]:
    """Return the demands for NVIDIA's packages. Parsing is slow, so only lines that can lead to one are parsed."""
    trimmed = tuple(
        replace(package, requires=tuple(line for line in package.requires if "[" in line or "nvidia" in line.lower()))
        for package in environment.distributions
    )
    found = demands(replace(environment, distributions=trimmed))
    return {name: demanded for name, demanded in found.items() if name.startswith("nvidia")}


def _needed_by(distribution: Distribution, environment: Environment) -> Iterator[Requirement]:
    yield from requirements_through_extras(distribution, environment)
    # Nothing records which extras were asked for, so one whose NVIDIA wheels are all there counts as in use.
    lines = "\n".join(line for line in distribution.requires if line.startswith("nvidia"))
    for extra in sorted(set(_EXTRA.findall(lines))):
        required = requirements_of(distribution, environment, extra)
        wheels = [requirement for requirement in required if requirement.name.startswith("nvidia-")]
        if all(is_met(wheel, environment) for wheel in wheels):
            yield from wheels


def dependencies_of(names: Iterable[str], environment: Environment) -> set[str]:
    """Return those of these packages that are installed, and all that they need, directly or not."""
    found: set[str] = set()
    pending = list(names)
    while pending:
        installed = environment.distribution(pending.pop())
        if installed and installed.name not in found:
            found.add(installed.name)
            pending += [requirement.name for requirement in _needed_by(installed, environment)]
    return found


def can_agree(specifier: str, other: str) -> bool:
    """Return whether any version meets both. If one does, then so does one at or just above a bound."""
    both = SpecifierSet(specifier) & other
    bounds = [limit.version.removesuffix(".*") for limit in both]
    above = [".".join(map(str, (*parts(bound), 0, 0, 0, 1))) for bound in bounds]
    try:
        return any(both.contains(version, prereleases=True) for version in ("0", *bounds, *above))
    except InvalidVersion:
        return True


def is_met(requirement: Requirement, environment: Environment) -> bool:
    installed = environment.distribution(requirement.name)
    return allows(requirement, installed.version if installed else None)


def allows(requirement: Requirement, version: str | None) -> bool:
    try:
        return version is not None and requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False
