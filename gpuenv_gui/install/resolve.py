"""Asks the index for the exact files that meet a proposal."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_version

from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import looked_up
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import cpu_builds
from gpuenv_gui.install.pack_files import packs_among, require_same_python, require_whole
from gpuenv_gui.install.pylock import Package, files_of, lines_for, lock
from gpuenv_gui.install.resolver_inputs import stood_in_for, write_inputs
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.plan import Proposal, Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.text import msg

_MOST_ROUNDS = 8


class Resolution(Record, frozen=True):
    wheels: tuple[Wheel, ...]
    removals: tuple[Distribution, ...]
    consulted: tuple[Wheel, ...] = ()  # installed already, but needed to resolve this again offline
    packages: tuple[str, ...] = ()  # all that the requirements need


def resolve(
    host: Host, environment: Environment, proposal: Proposal, sources: Sources, target: Target | None = None
) -> Resolution:
    """With a `target`, the environment's interpreter need not exist. Never gives a PyTorch without CUDA."""
    packs = packs_among(sources)
    try:
        found = _with_cuda(host, environment, proposal, sources, target)
    except IndexFailure:
        for folder, contents in packs.items() if not sources.index_url else ():
            require_same_python(folder, contents, environment, target)
            require_whole(folder, contents, host.cancel)
        raise
    others = sources.index_url and (sources.extra_urls or sources.find_links)
    names = (*found.packages, *proposal.provided)
    if others and (
        suspect := next((wheel for wheel in found.wheels if cpu_builds.lacks_nvidias_wheels(wheel, names)), None)
    ):
        try:
            found = _with_cuda(host, environment, proposal, replace(sources, extra_urls=(), find_links=()), target)
        except Unsatisfiable:
            raise cpu_builds.only_cpu_build(suspect) from None
    # As they were when the pack was made, and not as they are after the journey.
    sums = {file.name: file.sha256 for contents in packs.values() for file in contents.files}
    wheels = (
        replace(wheel, sha256=sums.get(wheel.filename, wheel.sha256)) if local_path(wheel.url) else wheel
        for wheel in looked_up(host, found.wheels, sources)
    )
    return replace(found, wheels=tuple(wheels))


def _with_cuda(
    host: Host, environment: Environment, proposal: Proposal, sources: Sources, target: Target | None
) -> Resolution:
    barred: list[Wheel] = []
    for _ in range(_MOST_ROUNDS):
        limits = [limit for wheel in barred for limit in cpu_builds.limits_against(wheel)]
        try:
            limited = replace(proposal, constraints=(*proposal.constraints, *limits))
            found = _resolve_once(host, environment, limited, sources, target)
        except Unsatisfiable as failure:
            if not barred or failure.without_wheels:
                raise
            break
        if plain := next(filter(cpu_builds.is_plain_cpu_build, found.wheels), None):
            raise cpu_builds.only_cpu_build(plain)
        changing = {wheel.name for wheel in found.wheels}
        staying = {
            distribution.name: distribution.version
            for distribution in environment.distributions
            if distribution.name not in changing
        }
        if not (wrong := cpu_builds.labelled_without_cuda(found.wheels, staying)):
            return found
        barred += wrong
    raise cpu_builds.only_cpu_build(barred[0])


def _resolve_once(
    host: Host, environment: Environment, proposal: Proposal, sources: Sources, target: Target | None
) -> Resolution:
    with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        write_inputs(environment, proposal, folder, offline=not sources.index_url)
        packages = lock(host, environment, proposal, sources, target, folder)
    retired = set(proposal.retired) - {package["name"] for package in packages}
    new = [package for package in packages if _is_new(package, environment, proposal)]
    known = stood_in_for(environment, proposal)
    consulted = [package for package in packages if package not in new and package["name"] not in known]
    hashed = lines_for((*proposal.hashed, *proposal.user_constraints), environment, target)
    return Resolution(
        tuple(_wheel(host, package, environment, folder, hashed) for package in new),
        tuple(
            distribution
            for distribution in environment.distributions
            if distribution.name in retired and distribution.site == environment.site
        ),
        tuple(_wheel(host, package, environment, folder, ()) for package in consulted),
        tuple(package["name"] for package in packages),
    )


def _is_new(package: Package, environment: Environment, proposal: Proposal) -> bool:
    installed = environment.distribution(package["name"])
    if installed is None or installed.name in proposal.reinstall:
        return True
    return canonicalize_version(installed.version) != canonicalize_version(package.get("version", ""))


def _wheel(
    host: Host, package: Package, environment: Environment, folder: Path, hashed: Sequence[RequirementLine]
) -> Wheel:
    wheels = [file for file in files_of(package, folder) if file.filename.endswith(".whl")]
    if not wheels:
        text = msg("{name} exists only as source code, and only ready-made wheels are installed.", name=package["name"])
        raise Failure(text)
    installed = environment.distribution(package["name"])
    replaces = installed.version if installed and installed.site == environment.site else None
    return replace(allowed_file(wheels, hashed, host.cancel), replaces=replaces)
