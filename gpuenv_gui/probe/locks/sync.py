"""Works out what the project's next sync would do to the packages that the GPU depends on."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_version
from packaging.version import Version

from gpuenv_gui.host import disk
from gpuenv_gui.knowledge.components import component_of_package
from gpuenv_gui.model.owner import Owner, SyncChange
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.packages.builds import pins
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.probe.locks.lock import Lock, LockedPackage, Selection
from gpuenv_gui.probe.locks.poetry import read_poetry_lock
from gpuenv_gui.probe.locks.uv import read_uv_lock
from gpuenv_gui.probe.settings_files import read_settings, read_toml

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LARGEST_LOCK = 32_000_000
LARGEST_GRAPH = 2_000_000  # characters, without the lists of wheels, which are most of a lock
_MOST_TRIED = 100_000  # packages, summed over all the selections that are tried
_WHEELS = re.compile(r"""(?:\n +\{ ?(?:url|file) = "[^"\n]*\.whl"(?:, (?:hash|size|upload)[^\n]*| ?\},))+""")
_VARIANT_IN_ADDRESS = re.compile(r"/(cpu|cu\d+|rocm[\d.]+|xpu)(?=/|$)")


def with_next_sync(environment: Environment) -> Environment:
    """Fill in the owner's `sync_changes`, if there is a lock, and something on the GPU to lose."""
    owner = environment.owner
    if not (owner and owner.lock and owner.tool in ("uv", "poetry")):
        return environment
    if not any(user.cuda_build for user in environment.gpu_users):
        return environment
    try:
        lock = read_lock(owner)
        changes = changes_by(lock, environment, Selection(groups=lock.default_groups))
        if changes:
            changes = changes_by(lock, environment, selection_in_use(lock, environment))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return replace(environment, owner=replace(owner, is_lock_unread=True))
    return replace(environment, owner=replace(owner, sync_changes=changes))


def read_lock(owner: Owner) -> Lock:
    """Read the lock without its lists of wheels. This raises as `Lock` says, also for a lock that is too large."""
    text = _WHEELS.sub('\n{file = ".whl"},', read_settings(Path(owner.lock or ""), LARGEST_LOCK) or "")
    if not 0 < len(text) <= LARGEST_GRAPH:
        raise ValueError("the lock is missing or too large")
    manifest = read_toml(Path(owner.manifest))
    if not isinstance(manifest, dict):
        raise ValueError("the project's file can't be read")
    return (read_uv_lock if owner.tool == "uv" else read_poetry_lock)(tomllib.loads(text), manifest)


def selection_in_use(lock: Lock, environment: Environment) -> Selection:
    """Return the extras, groups and members that best explain what is installed. No tool records them."""
    installed = {package.name: package for package in environment.distributions}
    budget = _MOST_TRIED

    def merit(selection: Selection) -> int:
        nonlocal budget
        selected = lock.select(environment.markers, selection.extras, selection.groups, selection.members)
        if (budget := budget - len(selected) - 1) < 0:
            raise ValueError("the lock has too many extras and groups")
        return sum(_agreement(package, installed.get(name)) for name, package in selected.items())

    best = Selection(groups=lock.default_groups)
    reached = merit(best)
    while True:
        merits = {selection: merit(selection) for selection in _with_one_more(lock, best)}
        if max(merits.values(), default=reached) <= reached:
            return best
        best = max(merits, key=merits.__getitem__)
        reached = merits[best]


def changes_by(lock: Lock, environment: Environment, selection: Selection) -> tuple[SyncChange, ...]:
    """Return what an exact sync would add, replace or remove, of the packages that bear on the GPU."""
    selected = lock.select(environment.markers, selection.extras, selection.groups, selection.members)
    installed = {package.name: package for package in environment.distributions}
    names = _bearing_on_gpu(environment, selected.keys() | installed.keys())
    return tuple(_changes(environment, sorted(names), selected, installed))


def _changes(
    environment: Environment,
    names: list[str],
    selected: Mapping[str, LockedPackage],
    installed: Mapping[str, Distribution],
) -> Iterator[SyncChange]:
    for name in names:
        locked, present = selected.get(name), installed.get(name)
        if locked is None:
            if present and present.site == environment.site:
                yield SyncChange(name, present.version, None)
        elif locked.version and not (present and _satisfies(present, locked)):
            address = _VARIANT_IN_ADDRESS.search(locked.source)
            variant = Version(locked.version).local or (address[1] if address else "")
            is_source = locked.source_kind == "registry" and not locked.has_wheels
            yield SyncChange(name, present.version if present else None, locked.version, variant, is_source)


def _bearing_on_gpu(environment: Environment, names: set[str]) -> set[str]:
    found = set(filter(component_of_package, names))
    patterns: list[str] = []
    for user in environment.gpu_users:
        entry = entry_of(user.name)
        found |= {user.distribution, *(companion.name for companion in user.companions)}
        found |= {library.owner for library in user.libraries if library.owner}
        patterns += filter(None, (entry.distributions, entry.parts))
    for framework in environment.frameworks:
        found.update(pins(framework.name, framework.version, "windows" if environment.on_windows else "linux"))
    variants = re.compile("|".join(patterns))
    return found | {name for name in names if variants.fullmatch(name)}


def _with_one_more(lock: Lock, selection: Selection) -> Iterator[Selection]:
    """Yield the selection with each further choice, which takes the place of those that it conflicts with."""
    fields = Selection.__struct_fields__
    for field in fields:
        for name in getattr(lock, field):
            if name not in getattr(selection, field):
                rivals = [conflict for conflict in lock.conflicts if name in getattr(conflict, field)]
                kept = {
                    key: tuple(
                        old for old in getattr(selection, key) if all(old not in getattr(r, key) for r in rivals)
                    )
                    for key in fields
                }
                yield Selection(**{**kept, field: (*kept[field], name)})


def _agreement(locked: LockedPackage, present: Distribution | None) -> int:
    # A sync installs all of an extra, so a package that is missing says more than one that is there.
    if present is None:
        return -3
    return 1 if _is_same_version(present, locked) else -1


def _is_same_version(present: Distribution, locked: LockedPackage) -> bool:
    return not locked.version or canonicalize_version(locked.version) == canonicalize_version(present.version)


def _satisfies(present: Distribution, locked: LockedPackage) -> bool:
    """Tell whether a sync leaves it. Both tools replace one from a file or an address with the index's."""
    is_direct = disk.isfile(Path(present.site, present.info, "direct_url.json"))
    return _is_same_version(present, locked) and not (is_direct and locked.source_kind == "registry")
