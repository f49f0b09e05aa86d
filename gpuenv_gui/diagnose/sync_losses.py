"""Which of a sync's changes would keep one framework or GPU package from the GPU. Any other is harmless."""

import ntpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.components import SELF_CONTAINED, are_twins, component_of_package
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.owner import SyncChange
from gpuenv_gui.model.requirements import allows
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import dotted, major, release
from gpuenv_gui.packages.builds import known_build, pins
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import candidates, obstacles
from gpuenv_gui.packages.frameworks import cuda_wheels_of, declared_cudnn

Changes = Mapping[str, SyncChange]
_WITHOUT_CUDA = re.compile("cpu|rocm|xpu")


class Loss(NamedTuple):
    change: SyncChange
    text: Text


def losses_of(subject: Subject, all_changes: Sequence[SyncChange], *, moot: bool = False) -> Iterator[Loss]:
    """Yield the losses. With `moot`, also those that no longer matter once the build itself is gone."""
    user, changes = subject.framework, {change.name: change for change in all_changes}
    own = changes.get(user.distribution)
    if isinstance(user, GpuPackage) and own and _comes_with_another(subject, user):
        return
    decisive = [*_other_variants(subject, changes), *(_own_replacement(subject, own) if own else ())]
    yield from decisive
    if decisive and not moot:
        return
    yield from _parts(subject, changes)
    yield from _limits(subject, changes, own)
    builds = _locked_builds(subject, own) if own else []
    if not (builds and all(build.brings_libraries for build in builds)):
        yield from _wheels(subject, changes)


def _comes_with_another(subject: Subject, package: GpuPackage) -> bool:
    """Tell whether it is a part of another package's build, whose own fate decides."""
    entries = [entry_of(framework.name) for framework in subject.environment.frameworks]
    return package.is_auxiliary or any(package.distribution in entry.pinned_by_build for entry in entries)


def _other_variants(subject: Subject, changes: Changes) -> Iterator[Loss]:
    user = subject.framework
    for change in changes.values():
        is_variant = change.name != user.distribution and re.fullmatch(entry_of(user.name).distributions, change.name)
        if is_variant and (change.installed is None or change.name in user.overwritten):
            yield _over(change, user.distribution)


def _own_replacement(subject: Subject, change: SyncChange) -> Iterator[Loss]:
    user = subject.framework
    builds = _locked_builds(subject, change)
    if change.locked is None:
        yield _removed(change)
    elif _WITHOUT_CUDA.match(change.variant) or _has_no_cuda_here(subject, change, builds):
        yield _replaced(change, msg("which has no CUDA"))
    elif builds and all(obstacles(build, subject.machine, None) & {"gpu", "driver"} for build in builds):
        yield _replaced(change, msg("which this GPU or driver can't run"))
    elif builds and user.cuda and all(major(build.cuda) != major(user.cuda) for build in builds):
        yield _replaced(change, msg("which is made for another CUDA"))
    elif isinstance(user, GpuPackage) and _is_another_build(change):
        yield _replaced(change, msg("which is another build"))
    elif _relies_on_hook(subject):
        yield _replaced(change, msg("for which the start-up hook steps aside"))


def _locked_builds(subject: Subject, change: SyncChange) -> list[Build]:
    """Return the builds that the locked framework may be. There are none for a release that the tables lack."""
    name = subject.framework.name
    if isinstance(subject.framework, GpuPackage) or change.locked is None:
        return []
    version = change.locked if ".post" in change.locked else dotted(change.locked)
    builds = [build for build in candidates(name, version) if build.on(subject.machine)]
    entry = entry_of(name)
    if entry.cuda_parts:  # its plugin, and not its own release, chooses the CUDA
        return [build for build in builds if major(build.cuda) == major(subject.framework.cuda or "0")]
    if change.variant:
        return [build for build in builds if build.variant == change.variant]
    builds = [build for build in builds if build.package == change.name]
    on_pypi = [build for build in builds if (platform := build.on(subject.machine)) and platform.on_pypi]
    return on_pypi if on_pypi or entry.variant_in_local_version else builds


def _has_no_cuda_here(subject: Subject, change: SyncChange, builds: list[Build]) -> bool:
    """Tell whether the locked release has CUDA only on other systems, or only from its maker's index."""
    user, entry = subject.framework, entry_of(subject.framework.name)
    if builds or change.variant or change.locked is None or isinstance(user, GpuPackage):
        return False
    if subject.machine.os == "windows" and (entry.windows_index or not entry.uses_gpu_on_windows(change.locked)):
        return True
    return entry.variant_in_local_version and bool(candidates(user.name, dotted(change.locked)))


def _is_another_build(change: SyncChange) -> bool:
    """Tell whether a package's build is swapped for a named other one, or for what a compiler makes of its source."""
    installed = (change.installed or "").partition("+")[2]
    if re.fullmatch(r"cu\d{3}", installed) and re.fullmatch(r"cu\d{3}", change.variant):
        return installed[:4] != change.variant[:4]
    return change.is_source or bool(installed and change.variant and installed != change.variant)


def _parts(subject: Subject, changes: Changes) -> Iterator[Loss]:
    """Yield what is lost of the framework's plugins and companions."""
    user, entry = subject.framework, entry_of(subject.framework.name)
    stays = user.distribution not in changes
    for change in changes.values():
        is_part = bool(entry.parts and re.fullmatch(entry.parts, change.name))
        if not change.installed or not (is_part or change.name in entry.companions):
            continue
        if change.locked is None:
            yield from [_removed(change)] if is_part else []
        elif _WITHOUT_CUDA.match(change.variant) or (is_part and "+cu" in change.installed and not change.variant):
            yield _replaced(change, msg("which has no CUDA"))
        elif stays and (_is_another_build(change) or _is_for_another_release(subject, change, is_part)):
            yield _replaced(change, msg("which does not fit {framework}", framework=user.title))


def _is_for_another_release(subject: Subject, change: SyncChange, is_part: bool) -> bool:
    installed, locked = change.installed or "", change.locked or ""
    if is_part:
        return dotted(installed) != dotted(locked)
    build = known_build(subject.framework.name, subject.framework.version, None)
    fitting = dict(build.companions).get(change.name) if build else None
    return fitting is not None and release(installed) == release(fitting) != release(locked)


def _limits(subject: Subject, changes: Changes, own: SyncChange | None) -> Iterator[Loss]:
    user = subject.framework
    version = own.locked if own and own.locked else user.version
    limits = {} if isinstance(user, GpuPackage) else pins(user.name, version, subject.machine.os, proven=True)
    for name, limit in limits.items():
        change = changes.get(name)
        if change and change.installed and change.locked and not allows(Requirement(name + limit), change.locked):
            yield _replaced(change, msg("which does not fit {framework}", framework=user.title))


def _wheels(subject: Subject, changes: Changes) -> Iterator[Loss]:
    in_use = _wheels_in_use(subject)
    leaving = {name for name in in_use if name in changes and changes[name].locked is None}
    are_spare = _has_other_copies(subject, leaving)
    for change in changes.values():
        component = component_of_package(change.name)
        if change.name not in in_use:
            twin = next((name for name in in_use if are_twins(name, change.name)), None)
            if twin and not (change.locked and component and component.name in SELF_CONTAINED):
                yield _over(change, twin)
        elif change.locked is None:
            yield from [] if are_spare else [_removed(change)]
        elif _is_unfit_wheel(subject, change, in_use - changes.keys()):
            yield _replaced(change, msg("which does not fit {framework}", framework=subject.framework.title))
        elif _relies_on_hook(subject) and change.locked != change.installed:
            yield _replaced(change, msg("for which the start-up hook steps aside"))


def _wheels_in_use(subject: Subject) -> set[str]:
    """Return the wheels that it loads or compiles with."""
    user, environment = subject.framework, subject.environment
    names = {library.owner for library in user.libraries if library.owner and library.owner != user.distribution}
    tools = (user.compiler.ptxas, user.compiler.libdevice) if user.compiler else ()
    if any(path and path.startswith(environment.site) for path in tools):
        names |= {wheel.package for wheel in cuda_wheels_of(user, environment) if wheel.component in ("nvcc", "nvvm")}
    return {name for name in names if name.startswith("nvidia-") and environment.distribution(name)}


def _has_other_copies(subject: Subject, wheels: set[str]) -> bool:
    """Tell whether all these wheels only hide copies of the system's that would do as well."""
    user, site = subject.framework, subject.environment.site
    libraries = [library for library in user.libraries if library.owner in wheels]
    if _relies_on_hook(subject) or wheels != {library.owner for library in libraries}:
        return False
    hidden = {item.name: next((path for path in item.hides if not path.startswith(site)), None) for item in libraries}
    if not all(hidden.values()):
        return False
    if (cudnn := user.cudnn_library) is None or cudnn.name not in hidden:
        return True
    folder = ntpath.dirname(hidden[cudnn.name] or "")
    versions = (copy.version for copy in subject.machine.cudnn_copies if ntpath.dirname(copy.path) == folder)
    wanted = declared_cudnn(user, subject.environment) or user.cudnn_wanted
    return any(version and cuda.cudnn_satisfies(version, wanted or version) for version in versions)


def _is_unfit_wheel(subject: Subject, change: SyncChange, staying: set[str]) -> bool:
    installed, locked = change.installed or "", change.locked or ""
    component = component_of_package(change.name)
    if component is None:
        return major(locked) != major(installed)
    wheels = cuda_wheels_of(subject.framework, subject.environment)
    lowest = next((wheel.lowest for wheel in wheels if wheel.package == change.name), installed)
    is_older = release(locked) < min(release(lowest), release(installed))
    if component.name == "cudnn":
        drops_gpu = not all(cuda.cudnn_supports(locked, gpu) for gpu in subject.capabilities)
        too_old = is_older and not entry_of(subject.framework.name).tolerates_older_cudnn
        return drops_gpu or too_old or major(locked) != major(installed)
    # NVIDIA's libraries call functions that only a release as new as their own has.
    return is_older and any(component.name in other.needs for other in map(component_of_package, staying) if other)


def _relies_on_hook(subject: Subject) -> bool:
    return any(library.found_by == "hook" for library in subject.framework.libraries)


def _removed(change: SyncChange) -> Loss:
    return Loss(change, msg("{name} {version} would be removed.", name=change.name, version=change.installed))


def _replaced(change: SyncChange, which: Text) -> Loss:
    names = {"name": change.name, "version": change.installed, "locked": change.locked, "which": which}
    return Loss(change, msg("{name} {version} would be replaced with {locked}, {which}.", **names))


def _over(change: SyncChange, other: str) -> Loss:
    names = {"name": change.name, "version": change.locked or change.installed, "other": other}
    if change.locked:
        return Loss(change, msg("{name} {version} would be installed over the files of {other}.", **names))
    return Loss(change, msg("{name} {version} would be removed, and with it files of {other}.", **names))
