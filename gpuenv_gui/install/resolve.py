"""Asks the index for the exact files that meet a proposal."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_version

from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import with_sizes_and_hosts
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pack import packs_among, require_intact, require_same_python
from gpuenv_gui.install.pylock import ONLY_WHEELS, LockedPackage, lines_for, lock
from gpuenv_gui.install.resolver_inputs import stubbed_packages
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.plan import Proposal, Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.torch import cpu_builds

_MOST_ROUNDS = 8


class Resolution(Record, frozen=True):
    wheels: tuple[Wheel, ...]
    removals: tuple[Distribution, ...]
    consulted: tuple[Wheel, ...] = ()  # installed already, but needed to resolve this again offline
    packages: tuple[str, ...] = ()  # all that the requirements need


_Attempt = Callable[[Proposal, Sources], Resolution]


def resolve(
    host: Host, environment: Environment, proposal: Proposal, sources: Sources, target: Target | None = None
) -> Resolution:
    """Return the wheels to install and the packages to remove. With a `target`, no interpreter need exist."""
    packs = packs_among(sources)
    attempt = partial(_resolve_once, host, environment, target)
    try:
        private = tuple(_private_wheels(host, environment, proposal, sources, target))
        found = Resolution((), ())
        if proposal.requirements or not private:
            found = _avoiding_cpu_builds(attempt, environment, proposal, sources)
    except IndexFailure:
        if not sources.index_url:  # a damaged or foreign pack would be the better explanation
            for folder, contents in packs.items():
                require_same_python(folder, contents, environment, target)
                require_intact(folder, contents, host.cancel)
        raise
    found = _avoiding_lookalike_torch(found, attempt, environment, proposal, sources)
    # As they were when the pack was made, and not as they are after the journey.
    checksums = {file.name: file.sha256 for contents in packs.values() for file in contents.files}
    wheels = (
        replace(wheel, sha256=checksums.get(wheel.filename, wheel.sha256)) if local_path(wheel.url) else wheel
        for wheel in with_sizes_and_hosts(host, (*found.wheels, *private), sources)
    )
    return replace(found, wheels=tuple(wheels))


def _private_wheels(
    host: Host, environment: Environment, proposal: Proposal, sources: Sources, target: Target | None
) -> Iterator[Wheel]:
    """Choose each by itself and without what it requires, since it is no part of what is installed."""
    empty = replace(environment, distributions=())
    for private in proposal.private:
        # The user's constraint on an installed package is about that copy, which stays.
        is_installed = environment.distribution(Requirement(private.requirement).name) is not None
        alone = Proposal((private.requirement,), user_constraints=() if is_installed else proposal.user_constraints)
        hashed = lines_for(alone.user_constraints, environment, target)
        for package in lock(host, empty, alone, sources, target, (*ONLY_WHEELS, "--no-deps")):
            yield replace(_wheel(host, package, empty, hashed), private_to=private.hook)


def _avoiding_cpu_builds(
    attempt: _Attempt, environment: Environment, proposal: Proposal, sources: Sources
) -> Resolution:
    """Resolve again without each build of PyTorch that has no CUDA, until none is chosen."""
    barred: list[Wheel] = []
    for _ in range(_MOST_ROUNDS):
        limits = [limit for wheel in barred for limit in cpu_builds.limits_against(wheel)]
        try:
            found = attempt(replace(proposal, constraints=(*proposal.constraints, *limits)), sources)
        except Unsatisfiable as failure:
            if not barred or failure.without_wheels:
                raise
            break
        if plain := next(filter(cpu_builds.is_plain_cpu_build, found.wheels), None):
            raise cpu_builds.only_cpu_build(plain)
        if not (wrong := cpu_builds.labelled_without_cuda(found.wheels, environment)):
            return found
        barred += wrong
    raise cpu_builds.only_cpu_build(barred[0])


def _avoiding_lookalike_torch(
    found: Resolution, attempt: _Attempt, environment: Environment, proposal: Proposal, sources: Sources
) -> Resolution:
    """Resolve from the main index alone if another source has supplied its own PyTorch under PyPI's name."""
    names = (*found.packages, *proposal.provided)
    suspects = [wheel for wheel in found.wheels if cpu_builds.lacks_nvidias_wheels(wheel, names)]
    if not (suspects and sources.index_url and (sources.extra_urls or sources.find_links)):
        return found
    try:
        return _avoiding_cpu_builds(attempt, environment, proposal, replace(sources, extra_urls=(), find_links=()))
    except Unsatisfiable:
        raise cpu_builds.only_cpu_build(suspects[0]) from None


def _resolve_once(
    host: Host, environment: Environment, target: Target | None, proposal: Proposal, sources: Sources
) -> Resolution:
    packages = lock(host, environment, proposal, sources, target)
    names = tuple(package.name for package in packages)
    retired, stubbed = set(proposal.retired).difference(names), stubbed_packages(environment, proposal)
    new = [package for package in packages if _is_new(package, environment, proposal)]
    consulted = [package for package in packages if package not in new and package.name not in stubbed]
    hashed = lines_for((*proposal.hashed, *proposal.user_constraints), environment, target)
    return Resolution(
        tuple(_wheel(host, package, environment, hashed) for package in new),
        tuple(old for old in environment.distributions if old.name in retired and old.site == environment.site),
        tuple(_wheel(host, package, environment, ()) for package in consulted),
        names,
    )


def _is_new(package: LockedPackage, environment: Environment, proposal: Proposal) -> bool:
    installed = environment.distribution(package.name)
    if installed is None or installed.name in proposal.reinstall:
        return True
    return canonicalize_version(installed.version) != canonicalize_version(package.version)


def _wheel(host: Host, package: LockedPackage, environment: Environment, hashed: Sequence[RequirementLine]) -> Wheel:
    wheels = [file for file in package.files if file.filename.endswith(".whl")]
    if not wheels:
        text = msg("{name} exists only as source code, and only ready-made wheels are installed.", name=package.name)
        raise Failure(text)
    installed = environment.distribution(package.name)
    replaces = installed.version if installed and installed.site == environment.site else None
    return replace(allowed_file(wheels, hashed, host.cancel), replaces=replaces)
