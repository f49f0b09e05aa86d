"""What a lock installs on this computer, and whether colleagues' computers can still install it."""

from collections import Counter

from gpuenv_gui.download.indexes import PYPI
from gpuenv_gui.install.managers.project.edits import Index
from gpuenv_gui.install.managers.project.locking import CannotLock, Locker, Release
from gpuenv_gui.install.managers.project.manifests import Manifest, parsed
from gpuenv_gui.install.managers.project.scopes import Markers, computers, has_wheel
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.makers import is_makers_index
from gpuenv_gui.probe.locks.lock import Selection

_LOCAL = ("editable", "directory", "virtual", "path", "file")


class Locked:
    def __init__(self, locker: Locker, text: str, manifest: Manifest) -> None:
        self.text = text
        data = parsed(text)
        try:
            self.lock = locker.read(data, manifest.document.unwrap())
            self._releases = locker.releases(data)
            self.pythons = locker.pythons(data)
        except (ValueError, TypeError, LookupError, AttributeError):
            raise CannotLock(msg("its lock is not in a form that is known here")) from None

    def versions(self, markers: Markers, selection: Selection) -> dict[str, str]:
        """Return what a sync installs, without the project's own packages."""
        groups = {*selection.groups, *(() if self.lock.conflicts else self.lock.default_groups)}
        selected = self.lock.select(markers, selection.extras, groups, selection.members)
        fetched = (package for package in selected.values() if package.source_kind not in ("editable", "directory"))
        return {package.name: package.version for package in fetched if package.version}

    def with_paths_of(self, old: "Locked") -> str:
        """Return the text with the old paths of local packages, which a tool may spell from the copy's folder."""
        text, paths = (
            self.text,
            {found.name: found.source for found in old.lock.packages if found.source_kind in _LOCAL},
        )
        for package in self.lock.packages:
            if package.source_kind in _LOCAL and package.name in paths and package.source != paths[package.name]:
                text = text.replace(f'"{package.source}"', f'"{paths[package.name]}"')
        return text

    def has_other_file(self, wheel: Wheel) -> bool:
        """Tell whether it has another build under the very name of this wheel."""
        release = self.release(wheel.name, wheel.version)
        locked = release.hashes.get(wheel.filename, "") if release else ""
        return bool(wheel.sha256) and locked.startswith("sha256:") and locked != f"sha256:{wheel.sha256}"

    def release(self, name: str, version: str | None) -> Release | None:
        return self._releases.get((name, version or ""))

    def count(self, name: str) -> int:
        return sum(package.name == name for package in self.lock.packages)

    @property
    def usual_index(self) -> Index:
        """The index that most of its packages come from."""
        places = Counter(release.place or PYPI for release in self._releases.values() if not release.is_direct)
        url = next((url for url, _ in places.most_common() if not is_makers_index(url)), PYPI)
        return Index("pypi" if url == PYPI else "main", url)


def lost_elsewhere(old: Locked, new: Locked, markers: Markers, selection: Selection) -> Text | None:
    """Name a package that the new lock leaves without a file for a computer that could install the old one."""

    def files(locked: Locked, computer: Markers) -> dict[str, list[str]]:
        releases = {
            name: locked.release(name, version) for name, version in locked.versions(computer, selection).items()
        }
        return {name: list(release.hashes) for name, release in releases.items() if release and release.hashes}

    def can_install(filenames: list[str], computer: Markers) -> bool:
        return has_wheel(filenames, computer) or any(not name.endswith(".whl") for name in filenames)

    for computer in computers(markers, new.pythons):
        before = files(old, computer)
        if not all(can_install(filenames, computer) for filenames in before.values()):
            continue
        for name, filenames in files(new, computer).items():
            had_wheel = has_wheel(before.get(name, ()), computer)
            is_this_one = all(
                computer[key] == markers[key] for key in ("sys_platform", "platform_machine", "python_version")
            )
            if not is_this_one and not (has_wheel if had_wheel else can_install)(filenames, computer):
                return msg(
                    "{package} would have no wheel for Python {python} on {system} {processor}",
                    package=name,
                    python=computer["python_version"],
                    system=computer["platform_system"],
                    processor=computer["platform_machine"],
                )
    return None
