"""Says how a new environment can get each package of an old one: from the index, or as a copy."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.host.safe_reads import read_utf8
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pylock import LockedPackage, lock
from gpuenv_gui.install.repack import repack
from gpuenv_gui.model.errors import Unsatisfiable
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirements import requirements_of
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.setup.goal import framework_of
from gpuenv_gui.probe.origins import Origin, origins

_ASKED_AT_ONCE = 16
# These run an installation of conda, or come with any Python.
_INSTALLERS = r"pip|wheel|conda(-.*)?|(lib)?mamba(py)?|menuinst"
# The pkg_resources of earlier releases does not import there, and later ones are dropping it.
_SETUPTOOLS_FOR_NEW_PYTHONS = "setuptools>=66.1,<81; python_version >= '3.12'"


class Carried(Record, frozen=True):
    """One of the old environment's packages. Without `lines` or `editable`, there is no way to get it."""

    origin: Origin
    lines: tuple[str, ...] = ()  # the requirements that bring it
    is_local: bool = False  # no index has it, so a package of that name there would be a stranger's
    editable: str | None = None  # the folder, if it has to be built again

    @property
    def name(self) -> str:
        return self.origin.package.name


def carried_packages(host: Host, old: Environment, sources: Sources, copies: Path) -> list[Carried]:
    """Return the user's packages, without those that the framework's build brings. Copies are written to `copies`."""
    found = [origin for origin in origins(host, old) if not _comes_with_the_build(origin.package.name, old)]
    asked = [pin(origin.package) for origin in found if origin.kind in ("index", "wheel", "system")]
    lines = list(filter(_is_valid, asked))
    groups = (lines[start : start + _ASKED_AT_ONCE] for start in range(0, len(lines), _ASKED_AT_ONCE))
    answers = run_parallel(host, [partial(_on_index, host, old, sources, group) for group in groups])
    listed = {package.name: package for answer in answers for package in answer}
    return [_carried(origin, listed.get(origin.package.name), old, copies) for origin in found]


def pin(package: Distribution) -> str:
    """Return the package's release, without the label of its build."""
    return f"{package.name}=={package.version.partition('+')[0]}"


def _is_valid(line: str) -> bool:
    try:
        return bool(Requirement(line))
    except InvalidRequirement:
        return False


def _comes_with_the_build(name: str, old: Environment) -> bool:
    installed = {framework.name for framework in old.frameworks}
    own = [entry for entry in entries() if entry.name in installed]
    is_part = any(name in entry.pinned_by_build or re.fullmatch(entry.parts, name) for entry in own)
    return is_part or is_cuda_package(name) or bool(re.fullmatch(_INSTALLERS, name))


def _on_index(host: Host, old: Environment, sources: Sources, lines: Sequence[str]) -> list[LockedPackage]:
    """Return the releases that the index has. uv runs none of their code while it ignores what they require."""
    try:
        return lock(host, replace(old, distributions=()), Proposal(tuple(lines)), sources, None, ("--no-deps",))
    except Unsatisfiable:
        halves = (lines[: len(lines) // 2], lines[len(lines) // 2 :]) if lines[1:] else ()
        return [package for half in halves for package in _on_index(host, old, sources, half)]


def _carried(origin: Origin, listed: LockedPackage | None, old: Environment, copies: Path) -> Carried:
    package = origin.package
    has_wheel = bool(listed and any(file.filename.endswith(".whl") for file in listed.files))
    is_chosen_by_us = bool(framework_of(package.name)) or has_local_variants(package.name)
    if package.name == "setuptools" and release(package.version) < (66, 1):
        return Carried(origin, (package.name, _SETUPTOOLS_FOR_NEW_PYTHONS))
    if has_wheel or is_chosen_by_us:
        return Carried(origin, (package.name,))
    if origin.kind == "system":  # its binaries link to the system's or conda's own libraries
        is_pure = "-none-any" in _wheel_file(package)
        return Carried(origin, (package.name,) if listed and is_pure else ())
    is_built_on_framework = any(user.distribution == package.name and user.loads_after for user in old.packages)
    if listed and (is_built_on_framework or "-none-any" not in _wheel_file(package)):
        return Carried(origin, (package.name,))
    if wheel := repack(Path(package.site, package.info), Path(old.prefix), copies):
        return Carried(origin, (f"{package.name} @ {wheel.as_uri()}", *_built_against(package, old)), is_local=True)
    if origin.folder and Path(origin.folder).is_dir():
        needs = (f"{needed.name}{needed.specifier}" for needed in requirements_of(package, old))
        return Carried(origin, tuple(needs), is_local=True, editable=origin.folder)
    return Carried(origin, (package.name,)) if listed else Carried(origin, is_local=True)


def _wheel_file(package: Distribution) -> str:
    return read_utf8(Path(package.site, package.info, "WHEEL")) or ""


def _built_against(package: Distribution, old: Environment) -> Iterator[str]:
    """Yield the frameworks' releases that a copy of this package's binaries needs."""
    names = {name for user in old.packages if user.distribution == package.name for name in user.loads_after}
    for framework in old.frameworks:
        if framework.name in names:
            yield f"{framework.distribution}=={framework.version.partition('+')[0]}"
