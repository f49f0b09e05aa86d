"""Follows a project's dependencies through its extras and local packages, and makes a `Project` of them."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import msgspec

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.setup import FLAT, Project
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.makers import OWN_PACKAGES, is_of_one_build
from gpuenv_gui.probe.project_files.gpu_extras import framework_named, is_frameworks_index, variant_in
from gpuenv_gui.probe.project_files.locked import Locked
from gpuenv_gui.probe.project_files.manifest import MOST_PARTS, Dependency, Manifest, names, too_many_parts
from gpuenv_gui.probe.project_files.markers import both, can_hold, with_extras
from gpuenv_gui.probe.project_files.pyproject import manifest_in
from gpuenv_gui.probe.requirements_file import Reader, is_package_folder

_MOST_FOLDERS_SEARCHED = 200


class Gathering:
    def __init__(self, host: Host, path: Path, machine: Machine | None) -> None:
        self._host, self._path = host, path
        self.platform = (machine.os, machine.processor) if machine else (host.system, platform.machine())
        self.reader = Reader(host, [path.parent, Path()])
        self.explanations: list[Text] = []
        self.locked = Locked()
        self.variant: str | None = None
        self._manifests: dict[Path, Manifest] = {}
        self._seen: set[tuple[object, ...]] = set()
        self._overrides: list[Dependency] = []
        self._editable: list[str] = []
        self._excluded: list[str] = []
        self._indexes: dict[str, str] = {}
        self._logins: dict[str, str] = {}
        self._first_index = False
        self._pythons: list[str] = []

    def holds(self, marker: str) -> bool:
        return can_hold(marker, self.platform)

    def add_settings(self, manifest: Manifest) -> None:
        """Take over what counts only in the project itself, and not in the packages that it depends on."""
        self._manifests[manifest.folder] = manifest
        self._overrides = manifest.overrides
        self._excluded += manifest.excluded
        self._logins, self._first_index = manifest.logins, manifest.first_index
        # PyPI stands for the user's own index, which may be a mirror of it.
        has_pypi = any(_is_pypi(url) for _, url in manifest.indexes)
        for option, url in manifest.indexes:
            if is_of_one_build(url):
                self.variant = self.variant or variant_in(url)
            if not (_is_pypi(url) or (is_of_one_build(url) and url.startswith(tuple(OWN_PACKAGES)))):
                option = "--extra-index-url" if has_pypi and option == "--index-url" else option
                self.reader.read_text(f"{option} {self._with_login(url)}", str(manifest.path))
        for limit in manifest.constraints:
            self.reader.read_text(limit.line, str(limit.node.path), limit.node.line, constraining=True)

    def add_package(
        self, manifest: Manifest, extras: Sequence[str], markers: frozenset[str] = frozenset(), *, install: bool
    ) -> None:
        """Add what a local package needs with these extras, wherever all the markers hold."""
        if self._is_new(manifest.path, manifest.name):
            self._pythons.append(manifest.python)
            self._exclude(manifest.name)
            self._add_itself(manifest, install=install)
        for extra in ("", *extras):
            if not self._is_new(manifest.path, manifest.name, extra, markers):
                continue
            if extra and extra not in manifest.extras:
                self.reader.note(msg("{path} has no extra “{name}”.", path=manifest.path, name=extra))
            listed = manifest.extras.get(extra, ()) if extra else manifest.dependencies or ()
            self.add(listed, manifest, extras, markers)

    def add_listed_folders(self) -> None:
        """Add the local packages that lines in pip's format have named."""
        for folder, line in self.reader.packages:
            place, _, marker = (part.strip() for part in line.partition(";"))
            if self.holds(marker):
                extras = names(",".join(re.findall(r"\[([^\]]*)\]", place)).split(","))
                self.add_folder(folder, extras, frozenset({marker} - {""}), True)

    def add_folder(self, folder: Path, extras: Sequence[str], markers: frozenset[str], is_package: bool | None) -> None:
        if not is_package_folder(folder):
            text = msg(
                "{path} needs the package in {folder}, which has no pyproject.toml or setup.py. If that is a git "
                "submodule, fetch it with “git submodule update --init --recursive”.",
                path=self._path,
                folder=folder,
            )
            raise BadInput(text)
        if folder not in self._manifests:
            self._manifests[folder] = self.locked.completed(manifest_in(folder))
        manifest = self._manifests[folder]
        install = manifest.is_package is not False if is_package is None else is_package
        self.add_package(manifest, extras, markers, install=install)

    def add(
        self, listed: Iterable[Dependency], owner: Manifest, extras: Sequence[str], markers: frozenset[str]
    ) -> None:
        for written in listed:
            for dependency in self._overridden(written):
                conditions = markers | {with_extras(dependency.marker, extras)}
                dependency = replace(dependency, marker=both(*sorted(conditions)))
                if not self.holds(dependency.marker):
                    continue
                if dependency.listing:
                    self.reader.read(str(dependency.listing), constraining=False)
                elif dependency.name == owner.name:
                    self.add_package(owner, dependency.extras, conditions - {""}, install=False)
                elif dependency.path and disk.isdir(dependency.path):
                    self.add_folder(dependency.path, dependency.extras, conditions - {""}, dependency.is_package)
                elif dependency.name not in self._excluded or dependency.url or dependency.path:
                    self._add_outside(dependency, owner, conditions - {""})

    def project(self) -> Project:
        self.add_listed_folders()
        project = self.reader.project(self._path, has_own_package=bool(self._editable))
        overrides = [item for item in self._overrides if not (item.url or item.path) or _is_wheel(item)]
        return msgspec.structs.replace(
            project,
            overrides=tuple(item.line for item in overrides),
            python=",".join(dict.fromkeys(filter(None, self._pythons))),
            editable=tuple(self._editable),
            explanations=tuple(self.explanations),
            variant=self.variant,
            excluded=tuple(dict.fromkeys(self._excluded)),
            first_index=self._first_index and bool(project.extra_urls),
            package_indexes=tuple(self._indexes.items()),
        )

    def _add_itself(self, manifest: Manifest, *, install: bool) -> None:
        for note in manifest.notes:
            self.reader.note(note)
        if manifest.is_dynamic and manifest.dependencies is None:
            text = msg(
                "What the package in {folder} requires is known only to its own code, which is not run. To add "
                "that afterwards, install the folder with “pip install -e”.",
                folder=manifest.folder,
            )
            self.reader.note(text)
        if install and _has_code(manifest.folder):
            self._editable.append(str(manifest.folder))
        elif install:
            text = msg("{folder} holds no Python code, so only what it requires is installed.", folder=manifest.folder)
            self.explanations.append(text)

    def _add_outside(self, dependency: Dependency, owner: Manifest, markers: frozenset[str]) -> None:
        """Add a package from an index, a repository or a file."""
        node = dependency.node
        if dependency.path and not disk.exists(dependency.path):
            place = (str(node.path), node.line, f"{dependency.name} @ {dependency.path}")
            self.reader.missing.append(RequirementLine(dependency.name, "", *place, dependency.marker))
        elif (dependency.url or dependency.path) and not _is_wheel(dependency):
            self._leave_out(dependency, markers)
        else:
            try:
                self.reader.read_text(dependency.line, str(node.path), node.line if "#" in dependency.url else 0)
            except BadInput:
                text = msg(
                    "“{text}” is not a requirement such as numpy==2.1", text=without_credentials(dependency.line)
                )
                raise node.error(text) from None
            if is_frameworks_index(dependency):
                self.variant = variant_in(dependency.index) or self.variant
            elif dependency.index and not _is_pypi(dependency.index):
                mark = FLAT if dependency.index in owner.flat_indexes else ""
                self._indexes[dependency.name] = self._with_login(dependency.index) + mark

    def _leave_out(self, dependency: Dependency, markers: frozenset[str]) -> None:
        """Say that source code is not installed. Where a lock tells what it needs, that is."""
        if not self._is_new(dependency.name, dependency.extras, markers):
            return
        line = without_credentials(replace(self.locked.pinned(dependency), marker="").line)
        self.reader.note(msg("“{line}” is source code, and is left out: install it with pip.", line=line))
        self._exclude(dependency.name)
        if needs := self.locked.manifest(dependency.name):
            self.add_package(needs, dependency.extras, markers, install=False)

    def _overridden(self, dependency: Dependency) -> list[Dependency]:
        overrides = [override for override in self._overrides if override.name == dependency.name]
        return [
            replace(override, marker=both(dependency.marker, override.marker), index=override.index or dependency.index)
            for override in overrides
        ] or [dependency]

    def _with_login(self, url: str) -> str:
        """Add the name and password that the project's tool would take from its variables."""
        prefix = self._logins.get(url)
        login = [self._host.environ.get(f"{prefix}_{word}", "") for word in ("USERNAME", "PASSWORD")]
        if not (prefix and any(login) and without_credentials(url) == url):
            return url
        return url.replace("://", f"://{':'.join(quote(word, safe='') for word in login)}@", 1)

    def _exclude(self, name: str) -> None:
        if re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", name) and not framework_named(name):
            self._excluded.append(name)

    def _is_new(self, *key: object) -> bool:
        if key in self._seen:
            return False
        self._seen.add(key)
        if len(self._seen) > MOST_PARTS:
            raise too_many_parts(self._path)
        return True


def _is_pypi(url: str) -> bool:
    return bool(re.fullmatch(r"https://pypi\.(python\.)?org/simple/?", url))


def _is_wheel(dependency: Dependency) -> bool:
    return re.split("[#?]", dependency.url or str(dependency.path))[0].endswith(".whl")


def _has_code(folder: Path) -> bool:
    """Tell whether there is anything to install, and not just a copy of the project's list."""
    for number, (_, folders, files) in enumerate(islice(os.walk(folder), _MOST_FOLDERS_SEARCHED), 1):
        folders[:] = [] if "pyvenv.cfg" in files else [name for name in folders if not name.startswith(".")]
        if number == _MOST_FOLDERS_SEARCHED or any(name.endswith((".py", ".pyx", ".rs", ".cpp")) for name in files):
            return True
    return False
