"""Writes a change into a Poetry project: the standard tables, Poetry's own, and its sources."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.install.managers.project.edits import Declaration, Edit, Index, Line, Table, Usage, apply, public
from gpuenv_gui.install.managers.project.manifests import (
    Manifest,
    append_table,
    inline_table,
    insert,
    new_requirement,
    one_or_list,
    unused_name,
)
from gpuenv_gui.install.managers.project.scopes import Scope, both
from gpuenv_gui.probe.project_files.version_ranges import from_poetry, python_marker

_MAIN = ("tool", "poetry", "dependencies")
_SOURCES = ("tool", "poetry", "source")
_DIRECT = ("url", "path", "file", "git", "branch", "tag", "rev", "subdirectory", "develop")


class PoetryTables:
    sources_are_inline = True

    def __init__(self, manifest: Manifest, *, reads_standard: bool) -> None:
        """Before release 2, Poetry ignores the standard tables."""
        self._manifest, self._reads_standard = manifest, reads_standard
        self._source_names: dict[Index, str] = {}

    def write(self, edits: Sequence[Edit], scope: Scope, usage: Usage) -> None:
        for edit in edits:
            if edit.index and edit.index.kind != "file":
                self._source_names[edit.index] = self._source(edit.index)
        apply(self, edits, scope, usage)
        for edit in (edit for edit in edits if edit.index):
            for table in {found.table for found in self._standard() if found.name == edit.name}:
                self._add_source_for_standard(edit, table, scope)

    def declarations(self) -> Iterator[Declaration]:
        standard = list(self._standard())
        yield from standard
        tables: dict[tuple[str, ...], Table] = {
            _MAIN: Table("main"),
            ("tool", "poetry", "dev-dependencies"): Table("group", "dev"),
        }
        for name in self._manifest.get("tool", "poetry", "group") or ():
            tables["tool", "poetry", "group", name, "dependencies"] = Table("group", canonicalize_name(name))
        for keys, table in tables.items():
            # Beside a standard table, Poetry's own only adds details to its requirements.
            is_detail = self._has_standard_main if table.kind == "main" else any(table == s.table for s in standard)
            for key, value in (self._manifest.get(*keys) or {}).items():
                for position in range(len(_constraints(value)) if key != "python" else 0):
                    yield _Entry(self, self._manifest, keys, key, position, Table("constraint") if is_detail else table)

    def add(self, name: str, line: Line) -> None:
        if self._has_standard_main:
            array = self._manifest.array("project", "dependencies")
            insert(array, len(array), new_requirement(name, line))
        else:
            _add(self._manifest.table(*_MAIN), name, self.constraint({}, line))

    def constraint(self, old: Mapping[str, Any], line: Line) -> dict[str, Any]:
        """Return Poetry's keys for the line, with what stays of the `old` ones."""
        new = dict(old)
        if line.version:
            new = {"version": public(line.version)} | {key: new[key] for key in new if key not in (*_DIRECT, "version")}
        if line.extras:
            new["extras"] = sorted({*new.get("extras", ()), *line.extras})
        if line.source and (line.source.index or line.source.leaves_source):
            new.pop("source", None)
            if (index := line.source.index) and index.kind == "file":
                new = {"url": index.url} | {key: value for key, value in new.items() if key != "version"}
            elif index:
                new["source"] = self._source_names[index]
        if line.marker:
            new["markers"] = line.marker
        return new

    @property
    def _has_standard_main(self) -> bool:
        project = (self._manifest.get("project") or {}) if self._reads_standard else {}
        is_listed = "dependencies" in project or bool(project.get("optional-dependencies"))
        return is_listed and "dependencies" not in project.get("dynamic", ())

    def _standard(self) -> Iterator[Declaration]:
        return self._manifest.requirements() if self._reads_standard else iter(())

    def _source(self, index: Index) -> str:
        defined = self._manifest.get(*_SOURCES) or ()
        for entry in defined:
            if entry.get("url", "").rstrip("/") == index.url.rstrip("/"):
                return str(entry["name"])
        name = unused_name(index.name, [entry.get("name") for entry in defined])
        append_table(self._manifest, _SOURCES, {"name": name, "url": index.url, "priority": "explicit"})
        return name

    def _add_source_for_standard(self, edit: Edit, table: Table, scope: Scope) -> None:
        """A standard requirement can't name its source, so Poetry's own table does."""
        keys = ("tool", "poetry", "group", table.name, "dependencies") if table.kind == "group" else _MAIN
        details = self._manifest.table(*keys)
        if not any(canonicalize_name(key) == edit.name for key in details):
            # Without the first, Poetry would drop the requirement for the other computers.
            lines = ({"version": "*", "markers": scope.elsewhere}, self.constraint({}, Line(scope.here, source=edit)))
            details[edit.name] = one_or_list([inline_table(line) for line in lines])


class _Entry:
    """One of the constraints that Poetry's own table has for a package."""

    def __init__(
        self, tables: PoetryTables, manifest: Manifest, keys: Sequence[str], key: str, position: int, table: Table
    ) -> None:
        self._tables, self._manifest, self._key, self._position = tables, manifest, key, position
        self._parent = manifest.get(*keys)
        self._own = _constraints(self._parent[key])[position]
        self.name: str = canonicalize_name(key)
        self.table = table
        self.marker: str | None = self._own.get("markers")
        self.condition = self.marker
        if platform := self._own.get("platform"):
            self.condition = both(self.condition, f"sys_platform == '{platform}'")
        if python := python_marker(self._own.get("python", "*")):
            self.condition = both(self.condition, python)

    def allows(self, version: str) -> bool:
        limits = SpecifierSet(from_poetry(self._own.get("version", "*")))
        return self._own.keys().isdisjoint(_DIRECT) and limits.contains(version, prereleases=True)

    def replace(self, lines: Sequence[Line]) -> None:
        constraints = _constraints(self._parent[self._key])
        constraints[self._position : self._position + 1] = [self._tables.constraint(self._own, line) for line in lines]
        _store(self._parent, self._key, constraints)

    def add_beside(self, name: str, line: Line) -> None:
        optional = {"optional": True} if self._own.get("optional") else {}
        _add(self._parent, name, self._tables.constraint({}, line) | optional)
        for members in (self._manifest.get("tool", "poetry", "extras") or {}).values() if optional else ():
            names = [canonicalize_name(member) for member in members]
            if self.name in names and name not in names:
                members.append(name)


def _constraints(value: Any) -> list[dict[str, Any]]:
    plain = value.unwrap()
    listed = plain if isinstance(plain, list) else [plain]
    return [{"version": item} if isinstance(item, str) else item for item in listed]


def _add(table: Any, name: str, constraint: dict[str, Any]) -> None:
    key = next((key for key in table if canonicalize_name(key) == name), name)
    present = _constraints(table[key]) if key in table else []
    _store(table, key, present if constraint in present else [*present, constraint])


def _store(table: Any, key: str, constraints: Sequence[dict[str, Any]]) -> None:
    if not constraints:
        del table[key]
    elif [list(constraint) for constraint in constraints] == [["version"]]:
        table[key] = constraints[0]["version"]
    else:
        table[key] = one_or_list([inline_table(constraint) for constraint in constraints])
