"""Reads uv's part of a pyproject.toml: sources, indexes, overrides, conflicts and workspaces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuenv_gui.host import disk
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.project_files.documents import Node, read_toml
from gpuenv_gui.probe.project_files.manifest import (
    Dependency,
    Manifest,
    dependency_in,
    marker_in,
    names,
    path_from,
    repository_url,
    variable_name,
)
from gpuenv_gui.probe.project_files.markers import both, negated

TOOL, LOCK = "uv", "uv.lock"
_NOT_FOLLOWED = ("exclude-newer", "resolution", "prerelease", "dependency-metadata", "no-binary-package")


def add_to(manifest: Manifest, document: Node) -> None:
    root = _workspace_root(document)
    own, shared = document["tool"]["uv"], root["tool"]["uv"]
    manifest.root = root.path.parent
    if not (own or shared or disk.exists(manifest.root / LOCK)):
        return
    manifest.tool = TOOL
    if own["package"]:
        manifest.is_package = own["package"].flag()
    members = _members(root)
    if not document["project"] and members:  # a root that is no project itself stands for all its members
        manifest.is_package = False
        manifest.dependencies = [Dependency(own["workspace"], name, path=path) for name, path in members.items()]

    # uv.toml takes the place of the table for settings, but not for sources.
    settings = read_toml(file) if disk.isfile(file := manifest.root / "uv.toml") else shared
    sources = _Sources([shared, own], settings, members)
    if manifest.dependencies:
        manifest.dependencies = sources.applied(manifest.dependencies)
    manifest.extras = {name: sources.applied(listed, extra=name) for name, listed in manifest.extras.items()}
    manifest.groups = {name: sources.applied(listed, group=name) for name, listed in manifest.groups.items()}
    overrides = [node for node in shared["override-dependencies"].elements() if not isinstance(node.value, dict)]
    manifest.overrides = sources.applied([dependency_in(node) for node in overrides])
    manifest.constraints = [dependency_in(node) for node in shared["constraint-dependencies"].elements()]
    manifest.excluded = list(names(shared["exclude-dependencies"].texts()))
    manifest.default_groups = _default_groups(own["default-groups"], manifest)
    manifest.conflicts = [
        {
            (kind, canonicalize_name(item[kind].text()))
            for item in conflict.elements()
            for kind in ("extra", "group")
            if item[kind] and canonicalize_name(item["package"].text()) in ("", manifest.name)
        }
        for conflict in own["conflicts"].elements()
    ]
    manifest.indexes = list(_indexes(settings))
    manifest.flat_indexes = sources.flat
    manifest.first_index = settings["index-strategy"].text() in ("", "first-index")
    manifest.logins = {url: variable_name("UV_INDEX", name) for name, url in sources.indexes.items()}
    unused = [settings[key] for key in _NOT_FOLLOWED if settings[key] and not disk.exists(manifest.root / LOCK)]
    if len(overrides) < len(shared["override-dependencies"].elements()):
        unused.append(shared["override-dependencies"])
    for node in unused:
        manifest.notes.append(
            msg("The option {option} in {path} is not followed.", option=node.keys[-1], path=node.path)
        )


class _Sources:
    """The tables come in rising order of precedence: the workspace's, then the member's own."""

    def __init__(self, tables: list[Node], settings: Node, members: dict[str, Path]) -> None:
        self._members = members
        self._sources: dict[str, Node] = {
            canonicalize_name(name): node for table in tables for name, node in table["sources"].items()
        }
        indexes = [index for table in (settings, *tables) for index in table["index"].elements()]
        self.flat = {_address(index["url"]) for index in indexes if index["format"].text() == "flat"}
        self.indexes = {index["name"].text(): _address(index["url"]) for index in indexes}

    def applied(self, dependencies: list[Dependency], extra: str = "", group: str = "") -> list[Dependency]:
        found = []
        for dependency in dependencies:
            listed = self._sources[dependency.name].one_or_more() if dependency.name in self._sources else []
            sources = [
                source
                for source in listed
                if canonicalize_name(source["extra"].text()) in ("", extra)
                and canonicalize_name(source["group"].text()) in ("", group)
            ]
            markers = [marker_in(source["marker"]) for source in sources]
            for source, marker in zip(sources, markers, strict=True):
                found.append(replace(self._from(source, dependency), marker=both(dependency.marker, marker)))
            if all(markers):  # where no source applies, the index does
                found.append(replace(dependency, marker=both(dependency.marker, *map(negated, markers))))
        return found

    def _from(self, source: Node, dependency: Dependency) -> Dependency:
        if source["git"]:
            revision = source["rev"].text() or source["tag"].text() or source["branch"].text()
            url = repository_url(source["git"].text(), revision, source["subdirectory"].text())
            return replace(dependency, url=url)
        if source["url"]:
            return replace(dependency, url=source["url"].required_text())
        if source["path"]:
            is_package = source["package"].flag() if source["package"] else None
            return replace(dependency, node=source["path"], path=path_from(source["path"]), is_package=is_package)
        if source["workspace"]:
            if dependency.name not in self._members:
                raise source.error(msg("the workspace has no member “{name}”", name=dependency.name))
            return replace(dependency, path=self._members[dependency.name])
        if (name := source["index"].required_text()) not in self.indexes:
            raise source["index"].error(msg("there is no index “{name}”", name=source["index"].shown))
        return replace(dependency, index=self.indexes[name])


def _default_groups(node: Node, manifest: Manifest) -> list[str]:
    if node.value == "all":
        return list(manifest.groups)
    for element in node.elements():
        if canonicalize_name(element.text()) not in manifest.groups:
            raise element.error(msg("there is no group “{name}”", name=element.shown))
    return [name for name in (names(node.texts()) if node else ["dev"]) if name in manifest.groups]


def _indexes(settings: Node) -> Iterator[tuple[str, str]]:
    for index in settings["index"].elements():
        if index["explicit"].flag():
            continue
        option = "--index-url" if index["default"].flag() else "--extra-index-url"
        yield "--find-links" if index["format"].text() == "flat" else option, _address(index["url"])
    for key in ("index-url", "extra-index-url", "find-links"):
        yield from ((f"--{key}", _address(node)) for node in settings[key].one_or_more())


def _address(node: Node) -> str:
    return node.text() if "://" in node.required_text() else path_from(node).as_uri()


def _workspace_root(document: Node) -> Node:
    """Return the pyproject.toml of the workspace that the project is a member of, or else its own."""
    folder = document.path.parent
    above = (parent / "pyproject.toml" for parent in folder.parents)
    nearest = None if document["tool"]["uv"]["workspace"] else next(filter(disk.isfile, above), None)
    try:
        root = read_toml(nearest) if nearest else document
        return root if folder in _member_folders(root) else document
    except BadInput:  # a broken file further up may have nothing to do with this project
        return document


def _member_folders(root: Node) -> list[Path]:
    def matching(patterns: Node) -> Iterator[Path]:
        for pattern in patterns.elements():
            if not re.search(r"[*?\[]", pattern.required_text()):
                yield path_from(pattern)
                continue
            try:
                yield from (path_from(pattern, str(path)) for path in sorted(root.path.parent.glob(pattern.text())))
            except (ValueError, NotImplementedError, OSError):
                raise pattern.error(msg("“{text}” is not a pattern such as packages/*", text=pattern.shown)) from None

    workspace = root["tool"]["uv"]["workspace"]
    excluded = set(matching(workspace["exclude"]))
    folders = (folder for folder in matching(workspace["members"]) if folder not in excluded)
    return [folder for folder in folders if disk.isfile(folder / "pyproject.toml")]


def _members(root: Node) -> dict[str, Path]:
    documents = [root, *(read_toml(folder / "pyproject.toml") for folder in _member_folders(root))]
    return {
        canonicalize_name(document["project"]["name"].text()): document.path.parent
        for document in documents
        if document["project"]
    }
