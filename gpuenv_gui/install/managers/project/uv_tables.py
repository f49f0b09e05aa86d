"""Writes a change into a uv project or workspace: its requirements, sources, indexes and overrides."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.install.managers.project.edits import Edit, Index, Line, Table, Usage, apply
from gpuenv_gui.install.managers.project.manifests import (
    ArrayEntry,
    Manifest,
    append_table,
    entries_of,
    inline_table,
    insert,
    new_requirement,
    one_or_list,
    unused_name,
)
from gpuenv_gui.install.managers.project.scopes import Scope, both

_OVERRIDES = ("tool", "uv", "override-dependencies")


class UvTables:
    sources_are_inline = False

    def __init__(self, manifests: Sequence[Manifest]) -> None:
        self._manifests, self._root = manifests, manifests[0]

    def write(self, edits: Sequence[Edit], scope: Scope, usage: Usage) -> None:
        apply(self, edits, scope, usage)
        for edit in edits:
            if edit.version is None and edit.declare:
                self._exclude(edit, scope, usage)
            elif edit.index or edit.leaves_source:
                self._set_source(edit, scope, usage)

    def declarations(self) -> Iterator[ArrayEntry]:
        for manifest in self._manifests:
            yield from manifest.requirements()
            yield from entries_of(manifest.get("tool", "uv", "dev-dependencies"), Table("group", "dev"))
        yield from entries_of(self._root.get("tool", "uv", "constraint-dependencies"), Table("constraint"))
        yield from entries_of(self._root.get(*_OVERRIDES), Table("override"))

    def add(self, name: str, line: Line) -> None:
        project = self._root.get("project")
        is_static = project is not None and "dependencies" not in project.get("dynamic", ())
        array = self._root.array(*(("project", "dependencies") if is_static else ("dependency-groups", "dev")))
        insert(array, len(array), new_requirement(name, line))

    def _exclude(self, edit: Edit, scope: Scope, usage: Usage) -> None:
        """Keep out what another package requires. `exclude-dependencies` would keep it from every computer."""
        array = self._root.array(*_OVERRIDES)
        if any(entry.name == edit.name for entry in entries_of(array, Table("override"))):
            return
        # An override also takes the place of the project's own limits, so it repeats them.
        limits = {scope.elsewhere: SpecifierSet(edit.limits)}
        for entry in self.declarations():
            is_binding = entry.table.kind != "constraint" and not usage.is_rival(entry.table)
            if entry.name == edit.name and entry.specifier and is_binding:
                marker = entry.marker or scope.elsewhere
                marker = both(marker, scope.elsewhere) if scope.applies_here(marker) else marker
                limits[marker] = limits.get(marker, SpecifierSet()) & entry.specifier
        for marker, specifier in limits.items():
            insert(array, len(array), f"{edit.name}{specifier}; {marker}")

    def _set_source(self, edit: Edit, scope: Scope, usage: Usage) -> None:
        """Leave the package's present sources to the other computers, and give this one its own."""
        holders = [(manifest, key) for manifest in self._manifests if (key := _source_key(manifest, edit.name))]
        # A member's own entry hides the root's, which serves all the others.
        for manifest, key in holders or [(self._root, edit.name)]:
            present = manifest.get("tool", "uv", "sources", key) or []
            kept, conditions = [], []
            for entry in (item.unwrap() for item in (present if isinstance(present, list) else [present])):
                condition = {kind: entry[kind] for kind in ("extra", "group") if kind in entry}
                if scope.applies_here(entry.get("marker")) and all(map(usage.is_used, _tables(condition))):
                    conditions.append(condition)
                    if not scope.applies_elsewhere(entry.get("marker")):
                        continue
                    entry["marker"] = both(entry.get("marker"), scope.elsewhere)
                kept.append(entry)
            if edit.index or not conditions:
                place = self._place(manifest, edit.index or edit.usual_index)
                kept += [{**place, **condition, "marker": scope.here} for condition in conditions or [{}]]
            sources = manifest.table("tool", "uv", "sources")
            if kept:
                sources[key] = one_or_list([inline_table(entry) for entry in kept])
            else:
                del sources[key]

    def _place(self, manifest: Manifest, index: Index) -> dict[str, str]:
        if index.kind == "file":
            return {"url": index.url}
        defined = [entry for known in (manifest, self._root) for entry in known.get("tool", "uv", "index") or ()]
        for entry in defined:
            if "name" in entry and entry.get("url", "").rstrip("/") == index.url.rstrip("/"):
                return {"index": str(entry["name"])}
        name = unused_name(index.name, [entry.get("name") for entry in defined])
        flat = {"format": "flat"} if index.kind == "page" else {}
        append_table(self._root, ("tool", "uv", "index"), {"name": name, "url": index.url, **flat, "explicit": True})
        return {"index": name}


def _tables(condition: Mapping[str, Any]) -> list[Table]:
    return [Table(kind, canonicalize_name(condition[kind])) for kind in ("extra", "group") if kind in condition]


def _source_key(manifest: Manifest, name: str) -> str | None:
    return next((key for key in manifest.get("tool", "uv", "sources") or () if canonicalize_name(key) == name), None)
