"""Finds the least change to a project with which its lock selects, on this computer, what the repair leaves."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.utils import canonicalize_version

from gpuenv_gui.install.managers.project.edits import Edit, Index, Table, Usage
from gpuenv_gui.install.managers.project.locking import Locker, NoSolution
from gpuenv_gui.install.managers.project.manifests import Manifest, saved_like
from gpuenv_gui.install.managers.project.repaired import Repaired
from gpuenv_gui.install.managers.project.scopes import Scope, scopes
from gpuenv_gui.install.managers.project.selections import Locked, lost_elsewhere
from gpuenv_gui.model.plan import ProjectFile
from gpuenv_gui.model.snapshot import Distribution
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.makers import is_makers_index
from gpuenv_gui.probe.locks.lock import Selection
from gpuenv_gui.probe.locks.sync import changes_by, selection_in_use

_MOST_ROUNDS = 6


class ProjectChange:
    """Raises NoSolution or CannotLock."""

    def __init__(self, locker: Locker, repaired: Repaired) -> None:
        self._locker, self._repaired, self._versions = locker, repaired, repaired.versions
        self._markers = repaired.before.markers
        self._old = Locked(locker, locker.old_lock, locker.manifests()[0])
        self._selection = self._selection_before()
        self._before = self._old.versions(self._markers, self._selection)
        at_risk = (change.name for change in changes_by(self._old.lock, repaired.environment, self._selection))
        self._kept = repaired.plan.changed_packages | set(filter(repaired.must_stay, at_risk))
        rebuilt = (wheel.name for wheel in repaired.wheels.values() if self._old.has_other_file(wheel))
        self._wrong = sorted({*self._disagreeing(self._before), *filter(repaired.index_for, rebuilt)})

    def other_selection(self) -> Selection | None:
        """Return other extras or groups with which the project installs the repair as it is."""
        selection = selection_in_use(self._old.lock, self._repaired.environment)
        is_better = self._disagreeing(self._before) and selection != self._selection
        return selection if is_better and not self._disagreeing(self._old.versions(self._markers, selection)) else None

    def files(self) -> tuple[ProjectFile, ...]:
        if not self._wrong:
            return ()
        attempts: list[tuple[Scope, list[Edit]]] = []
        # A project's own index, such as a company's, may have the maker's builds too.
        has_own_index = not self._old.usual_index.url.startswith("https://pypi.org/")
        for with_makers in (False, True) if has_own_index else (True,):
            for scope in scopes(self._markers):
                edits = list(self._first_edits(scope, with_makers))
                is_wanted = with_makers or not any(map(self._is_from_elsewhere, edits))
                if is_wanted and all((scope.here, edits) != (known.here, tried) for known, tried in attempts):
                    attempts.append((scope, edits))
        failures = []
        for scope, edits in attempts:
            try:
                return self._attempt(scope, {edit.name: edit for edit in edits})
            except NoSolution as failure:
                failures.append(failure)
        raise failures[-1]

    def _attempt(self, scope: Scope, edits: dict[str, Edit]) -> tuple[ProjectFile, ...]:
        """Lock, compare with the repair, and say more in the project until the two agree."""
        for _ in range(_MOST_ROUNDS):
            manifests = self._edited(list(edits.values()), scope)
            locked = self._locked(manifests, list(edits.values()), scope)
            selected = locked.versions(self._markers, self._selection)
            if not (wrong := self._disagreeing(selected) or self._strays(selected)):
                if lost := lost_elsewhere(self._old, locked, self._markers, self._selection):
                    raise NoSolution(lost)
                return self._changed_files(manifests, locked)
            corrections = {edit.name: edit for edit in self._corrections(wrong, selected, edits, scope)}
            if edits | corrections == edits:
                break
            edits |= corrections
        name = wrong[0]
        if name not in selected:
            raise NoSolution(msg("the lock would leave out {package}", package=name))
        raise NoSolution(msg("the lock would still install {package} {version}", package=name, version=selected[name]))

    def _locked(self, manifests: Sequence[Manifest], edits: Sequence[Edit], scope: Scope) -> Locked:
        """Lock with exact versions first. The second lock keeps them, although the project allows others."""
        exact = [replace(edit, pin=True, declare=True) if edit.hold else edit for edit in edits]
        pinned, text = self._edited(exact, scope), self._locker.old_lock
        if [manifest.text for manifest in pinned] != [manifest.text for manifest in manifests]:
            text = self._locker.lock(pinned, text)
        return Locked(self._locker, self._locker.lock(manifests, text), manifests[0])

    def _edited(self, edits: Sequence[Edit], scope: Scope) -> list[Manifest]:
        manifests = self._locker.manifests()
        self._locker.write(manifests, edits, scope, Usage(self._is_used, self._is_rival))
        return manifests

    def _changed_files(self, manifests: Sequence[Manifest], locked: Locked) -> tuple[ProjectFile, ...]:
        files = [ProjectFile(str(manifest.path), manifest.before, manifest.after) for manifest in manifests]
        if path := self._locker.owner.lock:
            before, text = self._locker.lock_bytes, locked.with_paths_of(self._old)
            files.append(ProjectFile(path, before, saved_like(before, text), is_lock=True))
        return tuple(file for file in files if file.after != file.before)

    def _first_edits(self, scope: Scope, with_makers: bool) -> Iterator[Edit]:
        """Yield what is plain before any lock is made. Most dependencies follow by themselves."""
        repaired, wrong = self._repaired, self._wrong
        added = [name for name in wrong if name not in self._before]
        is_replacing = not repaired.gpu_packages.isdisjoint(wrong)
        for name in sorted({*wrong, *repaired.gpu_packages}):
            if name not in self._versions:
                yield Edit(name, None)
                continue
            extras = repaired.extras_for(name, added) if name in repaired.gpu_packages else ()
            if name not in wrong:
                if extras:
                    yield Edit(name, self._versions[name], extras, declare=True, beside=repaired.reasons_for(name))
                continue
            edit = self._edit(name, scope, with_makers)
            is_point = name in repaired.gpu_packages or not is_replacing
            goes_back = name in self._before and repaired.goes_back(name, self._before[name])
            must_show = (
                goes_back or name not in self._before or not (edit.is_shared or edit.index or edit.leaves_source)
            )
            # A CUDA library that an extra or another library may bring waits for the first lock.
            is_waiting = is_cuda_package(name) and name not in self._before
            declare = bool(edit.index or edit.leaves_source or (is_point and must_show and not is_waiting))
            is_narrow = not scope.shares_versions and not is_cuda_package(name)
            pin = goes_back or is_narrow or (is_point and must_show) or not self._locker.owner.lock
            hold = name in self._before and not (is_replacing and is_cuda_package(name))
            yield replace(edit, extras=extras, declare=declare, pin=pin, hold=hold)

    def _edit(self, name: str, scope: Scope, with_makers: bool = False) -> Edit:
        version, old = self._versions[name], self._before.get(name)
        index = self._repaired.index_for(name) if with_makers else None
        place = self._old.release(name, old)
        leaves_source = bool(place and (place.is_direct or is_makers_index(place.place or "")))
        if not (index or "+" in version) and place and not place.is_direct and "+" not in (old or ""):
            leaves_source = False  # a maker's index that merely passes it on
        is_plain = not (index or leaves_source or is_cuda_package(name) or "+" in version)
        return Edit(
            name,
            version,
            index=index,
            leaves_source=leaves_source,
            usual_index=self._old.usual_index,
            is_shared=scope.shares_versions and is_plain and self._old.count(name) == 1,
            beside=self._repaired.reasons_for(name),
        )

    def _corrections(
        self, wrong: Sequence[str], selected: Mapping[str, str], edits: Mapping[str, Edit], scope: Scope
    ) -> Iterator[Edit]:
        surplus = [name for name in wrong if name not in self._versions]
        if any(name not in self._before for name in surplus) and any(edit.extras for edit in edits.values()):
            yield from (replace(edit, extras=(), declare=edit.pin) for edit in edits.values() if edit.extras)
            return
        for name in wrong:
            if name in surplus:
                yield Edit(
                    name, None, declare=name in edits or name not in self._kept, limits=self._repaired.limits_on(name)
                )
                continue
            edit = edits.get(name) or self._edit(name, scope)
            if name in selected and not edit.hold:
                yield replace(edit, hold=True)
            else:
                yield replace(edit, pin=True, declare=True)

    def _disagreeing(self, selected: Mapping[str, str]) -> list[str]:
        return [name for name in sorted(self._kept) if not _is_same(selected.get(name), self._versions.get(name))]

    def _strays(self, selected: Mapping[str, str]) -> list[str]:
        """Return the other packages that the next sync would change because of the new lock."""
        if not self._locker.owner.lock:
            return []
        moved = (name for name, version in selected.items() if not _is_same(version, self._before.get(name)))
        return [
            name
            for name in moved
            if not _is_same(selected[name], self._versions.get(name))
            and (name in self._versions or (is_cuda_package(name) and self._locker.can_exclude))
        ]

    def _is_from_elsewhere(self, edit: Edit) -> bool:
        """Tell whether the repair itself had to ask a maker's index for it."""
        wheel = self._repaired.wheels.get(edit.name)
        index: Index | None = self._repaired.index_for(edit.name) if edit.version else None
        return bool(wheel and index and (index.kind == "file" or is_makers_index(wheel.url)))

    def _selection_before(self) -> Selection:
        """Return what the environment was synced with, counting a variant of a package as that package."""
        environment = self._repaired.before
        variants = {
            variant for user in environment.frameworks for variant in self._repaired.variants_of(user.distribution)
        }
        locked = (package for package in self._old.lock.packages if package.name in variants and package.version)
        absent = [package for package in locked if not environment.distribution(package.name)]
        stand_ins = (Distribution(package.name, package.version or "", environment.site, "") for package in absent)
        return selection_in_use(
            self._old.lock, replace(environment, distributions=(*environment.distributions, *stand_ins))
        )

    def _is_used(self, table: Table) -> bool:
        if table.kind in ("extra", "group"):
            return table.name in (self._selection.extras if table.kind == "extra" else self._selection.groups)
        return table.kind != "constraint"

    def _is_rival(self, table: Table) -> bool:
        for conflict in self._old.lock.conflicts:
            tables = [
                *(Table("extra", name) for name in conflict.extras),
                *(Table("group", name) for name in conflict.groups),
            ]
            if table in tables and not self._is_used(table) and any(map(self._is_used, tables)):
                return True
        return False


def _is_same(version: str | None, other: str | None) -> bool:
    if version is None or other is None:
        return version == other
    return canonicalize_version(version) == canonicalize_version(other)
