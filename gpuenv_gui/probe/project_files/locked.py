"""Takes from a lock its versions, and what only it can tell: the needs of packages that are source code."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import parse_qs

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from gpuenv_gui.host import disk
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe import settings_files
from gpuenv_gui.probe.locks.lock import Lock, LockedPackage
from gpuenv_gui.probe.locks.poetry import read_poetry_lock
from gpuenv_gui.probe.locks.uv import read_uv_lock
from gpuenv_gui.probe.project_files import poetry, uv
from gpuenv_gui.probe.project_files.documents import Node, read_toml
from gpuenv_gui.probe.project_files.manifest import (
    Dependency,
    Manifest,
    dependency_in,
    marker_in,
    names,
    path_from,
    repository_url,
    specifier_in,
)
from gpuenv_gui.probe.project_files.markers import Platform, environments, with_extras


@dataclass
class Locked:
    """Without arguments it stands for a project that has no lock."""

    document: Node | None = None
    lock: Lock | None = None
    entries: dict[str, list[Node]] = field(default_factory=dict)
    choices: set[str] = field(default_factory=set)  # the extras and groups, as uv's markers name them

    def choose(self, project: str, parts: Sequence[tuple[str, str]]) -> None:
        self.choices = {f"{kind}-{len(project)}-{project}-{name}" for kind, name in parts}

    def versions(
        self, project: str, parts: Sequence[tuple[str, str]], python: str, platform: Platform
    ) -> dict[str, list[str]]:
        """Return the lock's pins. Where a package has several, each comes with the Pythons that it is for."""
        if not (self.document and self.lock):
            return {}
        extras, groups = ([part for kind, part in parts if kind == wanted] for wanted in ("extra", "group"))
        pythons: dict[tuple[str, str], list[str]] = defaultdict(list)
        with _misshapen(self.document):
            for markers in environments(platform):
                if SpecifierSet(python).contains(markers["python_full_version"]):
                    for package in filter(
                        _is_from_index, self.lock.select(markers, extras, groups, [project]).values()
                    ):
                        pythons[package.name, str(package.version)].append(markers["python_version"])
            # Another build of a framework, or a lock that is behind the project, may need the others too.
            for package in filter(_is_from_index, self.lock.packages):
                if len(self.entries[package.name]) == 1 and package.name != "pip":  # the set-up adds its own
                    pythons.setdefault((package.name, str(package.version)), [])
            counts = Counter(name for name, _ in pythons)
            return {
                f"{name}=={Version(version)}": served if counts[name] > 1 else []
                for (name, version), served in pythons.items()
            }

    def pinned(self, dependency: Dependency) -> Dependency:
        """Return a dependency on a repository with the commit that is locked."""
        locked = (_with_source(dependency, entry) for entry in self.entries.get(dependency.name, ()))
        return next((item for item in locked if item.url.startswith("git+")), dependency)

    def manifest(self, name: str) -> Manifest | None:
        """Return what the lock says of a package that is source code."""
        entries = self.entries.get(name, ())
        entry = next((entry for entry in entries if _source_kind(entry) != "registry"), None)
        return self._manifest_of(entry) if entry else None

    def completed(self, manifest: Manifest) -> Manifest:
        """Fill in the needs of a package that computes them."""
        if manifest.is_dynamic and manifest.dependencies is None and (locked := self.manifest(manifest.name)):
            return replace(manifest, dependencies=locked.dependencies, extras=locked.extras | manifest.extras)
        return manifest

    def root(self) -> Manifest:
        """Return the project of a uv.lock that has no pyproject.toml beside it."""
        assert self.document
        assert self.lock
        own = (package.name for package in self.lock.packages if package.source == ".")
        manifest = self.manifest(next(own, ""))
        if not manifest:
            raise BadInput(
                msg("{path} does not exist, or can't be read.", path=self.document.path.with_name("pyproject.toml"))
            )
        conflicts = [
            {*(("extra", name) for name in conflict.extras), *(("group", name) for name in conflict.groups)}
            for conflict in self.lock.conflicts
        ]
        overrides = [
            replace(_named(node), specifier=specifier_in(node["specifier"]), marker=marker_in(node["marker"]))
            for node in self.document["manifest"]["overrides"].elements()
        ]
        return replace(
            manifest,
            python=specifier_in(self.document["requires-python"]),
            default_groups=list(self.lock.default_groups),
            conflicts=conflicts,
            overrides=overrides,
        )

    def _manifest_of(self, entry: Node) -> Manifest:
        manifest = Manifest(entry.path, canonicalize_name(entry["name"].text()))
        if entry.path.name.lower() == poetry.LOCK:
            listed = (poetry.dependencies_in(entry["dependencies"], {}, optional=flag) for flag in (False, True))
            required, optional = ([self._from_lock(item) for item in items] for items in listed)
            manifest.dependencies = required
            manifest.extras = poetry.extras_in(entry["extras"], [*required, *optional])
            return manifest
        manifest.dependencies = self._edges(entry["dependencies"], entry)
        manifest.extras = {name: self._edges(node, entry) for name, node in entry["optional-dependencies"].items()}
        manifest.groups = {name: self._edges(node, entry) for name, node in entry["dev-dependencies"].items()}
        return manifest

    def _from_lock(self, dependency: Dependency) -> Dependency:
        entries = self.entries.get(dependency.name)
        return _with_source(dependency, entries[0]) if entries else dependency

    def _edges(self, edges: Node, owner: Node) -> list[Dependency]:
        declared = owner["metadata"]["requires-dist"].elements()
        name = owner["name"].text()
        found = []
        for edge in edges.elements():
            dependency = _named(edge)
            own = [line for line in declared if line["name"].text() == dependency.name]
            limits = {specifier_in(line["specifier"]) for line in own}
            marker = marker_in(edge["marker"])
            if owner["source"].value in ({"virtual": "."}, {"editable": "."}):
                marker = marker.replace(f'"extra-{len(name)}-{name}-', '"')
            else:
                marker = with_extras(marker, self.choices)
            dependency = replace(dependency, specifier=limits.pop() if len(limits) == 1 else "", marker=marker)
            found.append(_with_source(dependency, edge) if edge["source"] else self._from_lock(dependency))
        return found


def read_lock(path: Path) -> Locked:
    document = read_toml(path)
    entries: dict[str, list[Node]] = defaultdict(list)
    for entry in document["package"].elements():
        entries[canonicalize_name(entry["name"].required_text())].append(entry)
        entry["version"].text()
        _source_kind(entry)
    pyproject = settings_files.read_toml(file) if disk.isfile(file := path.with_name("pyproject.toml")) else None
    assert isinstance(document.value, dict)
    with _misshapen(document):
        read = read_uv_lock if path.name.lower() == uv.LOCK else read_poetry_lock
        return Locked(document, read(document.value, pyproject if isinstance(pyproject, dict) else {}), dict(entries))


@contextlib.contextmanager
def _misshapen(document: Node) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        text = msg(
            "{path} is damaged, or in a format that is not known. Have the project's tool write it again, or move it "
            "away to set up without its versions.",
            path=document.path,
        )
        raise BadInput(text) from None


def _is_from_index(package: LockedPackage) -> bool:
    return package.source_kind == "registry" and bool(package.version)


def _named(edge: Node) -> Dependency:
    extras = names((edge["extra"] or edge["extras"]).texts())
    return replace(dependency_in(edge["name"]), extras=extras)


def _source_kind(entry: Node) -> str:
    source = entry["source"]
    kind = source["type"].text() or next((key for key, _ in source.items() if key != "subdirectory"), "legacy")
    return "registry" if kind == "legacy" else kind


def _with_source(dependency: Dependency, entry: Node) -> Dependency:
    source, kind = entry["source"], _source_kind(entry)
    place = source["url"] if source["type"] else source[kind]
    if kind == "registry":
        return replace(dependency, index=place.text())
    if kind == "url":
        return replace(dependency, url=place.required_text())
    if kind != "git":
        return replace(dependency, path=path_from(place), is_package=kind != "virtual")
    address, _, commit = place.required_text().partition("#")
    address, _, query = address.partition("?")
    subdirectory = source["subdirectory"].text() or "".join(parse_qs(query).get("subdirectory", ()))
    return replace(dependency, url=repository_url(address, commit or source["resolved_reference"].text(), subdirectory))
