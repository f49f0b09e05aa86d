"""Reads uv.lock, a graph whose edges carry the markers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.probe.locks.lock import Lock, LockedPackage, Selection, holds
from gpuenv_gui.probe.settings_files import dig

Table = dict[str, Any]


def read_uv_lock(data: Table, manifest: object = None) -> Lock:
    """Read the parsed lock. The parsed pyproject.toml tells the default groups, and what is no longer listed."""
    if data.get("version") != 1:
        raise ValueError("the lock is of another version")
    return _UvLock(data, manifest)


class _UvLock(Lock):
    def __init__(self, data: Table, manifest: object) -> None:
        super().__init__([_package(_as_declared(entry, manifest)) for entry in data.get("package", ())])
        self._manifest: Table = data.get("manifest", {})
        local = [package for package in self.packages if package.source_kind in ("editable", "virtual")]
        self._root = next((package for package in local if package.source in (".", "")), None)
        self._members = [package for package in local if package.name in self._manifest.get("members", ())]
        projects = [*filter(None, [self._root]), *self._members]
        if self._root:  # without one, a sync takes every member
            self.members = tuple(package.name for package in self._members if package is not self._root)
        self.extras = _keys(package.entry.get("optional-dependencies", {}) for package in projects)
        groups = [package.entry.get("dev-dependencies", {}) for package in projects]
        self.groups = _keys([*groups, self._manifest.get("dependency-groups", {})])
        default = dig(manifest, "tool", "uv", "default-groups")
        named = [canonicalize_name(name) for name in default] if isinstance(default, list) else ["dev"]
        self.default_groups = tuple(group for group in self.groups if default == "all" or group in named)
        self.conflicts = tuple(map(_conflict, data.get("conflicts", ())))

    def select(
        self,
        markers: Mapping[str, str],
        extras: Collection[str] = (),
        groups: Collection[str] = (),
        members: Collection[str] = (),
    ) -> dict[str, LockedPackage]:
        chosen = [package for package in self._members if package.name in members or not self._root]
        projects = [*filter(None, [self._root]), *chosen]
        # uv writes the choices that conflict as extras of its own making.
        choices = {f"project-{len(project.name)}-{project.name}" for project in projects}
        pending = [(project, extra) for project in projects for extra in ("", *extras)]
        edges = [edge for group in groups for edge in self._manifest.get("dependency-groups", {}).get(group, ())]
        for project in projects:
            choices |= {f"extra-{len(project.name)}-{project.name}-{extra}" for extra in extras}
            choices |= {f"group-{len(project.name)}-{project.name}-{group}" for group in groups}
            edges += [edge for group in groups for edge in project.entry.get("dev-dependencies", {}).get(group, ())]

        def follow(edges: Iterable[Table]) -> None:
            for edge in edges:
                if holds(edge.get("marker"), markers, choices) and (target := self._target(edge, markers, choices)):
                    asked = edge.get("extra") or edge.get("extras") or ()
                    choices.update(f"extra-{len(target.name)}-{target.name}-{extra}" for extra in asked)
                    pending.extend((target, extra) for extra in ("", *asked))

        follow(edges)
        found: dict[str, LockedPackage] = {}
        seen = set()
        for package, extra in pending:
            if (package.name, extra) not in seen:
                seen.add((package.name, extra))
                entry = found.setdefault(package.name, package).entry
                follow(
                    entry.get("optional-dependencies", {}).get(extra, ()) if extra else entry.get("dependencies", ())
                )
        return {name: package for name, package in found.items() if package.source_kind != "virtual"}

    def _target(self, edge: Table, markers: Mapping[str, str], choices: Collection[str]) -> LockedPackage | None:
        """Return the package that an edge leads to. It names a version and a source only where the lock has several."""
        for package in self._by_name.get(edge["name"], ()):
            entry = package.entry
            if all(edge[key] == entry.get(key) for key in ("version", "source") if key in edge):
                forks = entry.get("resolution-markers")
                is_settled = "source" in edge or len(self._by_name[package.name]) == 1
                if is_settled or not forks or any(holds(fork, markers, choices) for fork in forks):
                    return package
        return None


def _as_declared(entry: Table, manifest: object) -> Table:
    """Leave out what the project has dropped from its dependencies since, markers too, as uv does before a sync."""
    lines = dig(manifest, "project", "dependencies")
    if "." not in (entry["source"].get("editable"), entry["source"].get("virtual")) or not isinstance(lines, list):
        return entry
    overrides = dig(manifest, "tool", "uv", "override-dependencies")
    declared: dict[str, set[str]] = defaultdict(set)
    conditional = set()
    listed = [*lines, *(overrides if isinstance(overrides, list) else ())]
    for line in (Requirement(text) for text in listed if isinstance(text, str)):
        declared[canonicalize_name(line.name)].update(map(canonicalize_name, line.extras))
        if line.marker:
            conditional.add(canonicalize_name(line.name))
    if entry["name"] in declared:  # the lock then has what those extras of its own bring
        return entry
    edges = [
        {**edge, "extra": [extra for extra in edge.get("extra", ()) if extra in declared[edge["name"]]]}
        for edge in entry.get("dependencies", ())
        if edge["name"] in declared
    ]
    for edge in edges:
        if edge["name"] not in conditional and "source" not in edge:  # with one, it is one of several releases
            edge.pop("marker", None)
    return {**entry, "dependencies": edges}


def _package(entry: Table) -> LockedPackage:
    kind = next((kind for kind in entry["source"] if kind != "subdirectory"), "")
    version = str(entry["version"]) if "version" in entry else None
    return LockedPackage(
        canonicalize_name(entry["name"]), version, kind, str(entry["source"][kind]), "wheels" in entry, entry
    )


def _conflict(items: list[Table]) -> Selection:
    return Selection(
        tuple(item["extra"] for item in items if "extra" in item),
        tuple(item["group"] for item in items if "group" in item),
        tuple(item["package"] for item in items if item.keys() == {"package"}),
    )


def _keys(tables: Iterable[Table]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for table in tables for key in table))
