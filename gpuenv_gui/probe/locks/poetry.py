"""Reads poetry.lock. From Poetry 2 each package states its groups and markers; before, they follow from the graph."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.model.versions import parts
from gpuenv_gui.probe.locks.lock import Lock, LockedPackage, holds

Table = dict[str, Any]
_LIMIT = re.compile(r"([=!<>~^]*)\s*(\d[\w.*+!-]*)")


def read_poetry_lock(data: Table, manifest: Table) -> Lock:
    """Read the parsed lock and pyproject.toml."""
    if parts(data["metadata"].get("lock-version", "1"))[0] > 2:
        raise ValueError("the lock is of another version")
    return _PoetryLock(data, manifest)


class _PoetryLock(Lock):
    def __init__(self, data: Table, manifest: Table) -> None:
        super().__init__([_package(entry) for entry in data.get("package", ())])
        poetry = manifest.get("tool", {}).get("poetry", {})
        groups = {canonicalize_name(name): group for name, group in poetry.get("group", {}).items()}
        self._wanted: dict[str, Table] = {name: group.get("dependencies", {}) for name, group in groups.items()}
        self._wanted["main"] = {**poetry.get("dependencies", {}), **self._wanted.get("main", {})}
        self._wanted["dev"] = {**poetry.get("dev-dependencies", {}), **self._wanted.get("dev", {})}
        self._extras: Table = data.get("extras", {})
        self._is_flat = all("groups" in package.entry for package in self.packages)
        names = {name for name, wanted in self._wanted.items() if wanted}
        names.update(name for package in self.packages for name in package.entry.get("groups", ()))
        optional = {name for name, group in groups.items() if group.get("optional")}
        self.extras, self.groups = tuple(self._extras), tuple(sorted(names - {"main"}))
        self.default_groups = tuple(name for name in self.groups if canonicalize_name(name) not in optional)

    def select(
        self,
        markers: Mapping[str, str],
        extras: Collection[str] = (),
        groups: Collection[str] = (),
        members: Collection[str] = (),
    ) -> dict[str, LockedPackage]:
        extras, groups = set(map(canonicalize_name, extras)), ("main", *groups)
        if not self._is_flat:
            return self._walk(markers, extras, groups)
        found = {}
        for package in self.packages:
            marker = package.entry.get("markers")
            own = (group for group in groups if group in package.entry["groups"])
            if any(holds(marker.get(group) if isinstance(marker, dict) else marker, markers, extras) for group in own):
                found[package.name] = package
        return found

    def _walk(
        self, markers: Mapping[str, str], extras: Collection[str], groups: Iterable[str]
    ) -> dict[str, LockedPackage]:
        asked = _names_in(self._extras, extras)
        pending = [edge for group in groups for edge in _edges(self._wanted.get(group, {}), markers, extras, asked)]
        found: dict[str, LockedPackage] = {}
        seen = set()
        for name, edge in pending:
            if package := found.get(name) or self._target(name, edge, markers):
                found[name] = package
                its_extras = frozenset(map(canonicalize_name, edge.get("extras", ())))
                if (name, its_extras) not in seen:
                    seen.add((name, its_extras))
                    asked = _names_in(package.entry.get("extras", {}), its_extras)
                    pending += _edges(package.entry.get("dependencies", {}), markers, its_extras, asked)
        return found

    def _target(self, name: str, edge: Table, markers: Mapping[str, str]) -> LockedPackage | None:
        def fit(package: LockedPackage) -> tuple[object, ...]:
            source = package.entry.get("source", {})
            return (
                _allows(package.entry.get("python-versions", "*"), markers["python_full_version"]),
                _allows(edge.get("version", "*"), package.version or "0"),
                source.get("url") == edge["url"] if "url" in edge else source.get("reference") == edge.get("source"),
                parts(package.version or "0"),
            )

        packages = self._by_name.get(name, [])
        return max(packages, key=fit) if packages[1:] else next(iter(packages), None)


def _package(entry: Table) -> LockedPackage:
    source = entry.get("source", {})
    kind = "registry" if source.get("type", "legacy") == "legacy" else str(source["type"])
    # The oldest locks list the files elsewhere.
    has_wheels = not entry.get("files") or any(file["file"].endswith(".whl") for file in entry["files"])
    name, version = canonicalize_name(entry["name"]), str(entry["version"])
    return LockedPackage(name, version, kind, str(source.get("url", "")), has_wheels, entry)


def _names_in(table: Table, extras: Collection[str]) -> set[str]:
    lines = (line for extra, lines in table.items() if canonicalize_name(extra) in extras for line in lines)
    return {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines}


def _edges(
    table: Table, markers: Mapping[str, str], extras: Collection[str], asked: Collection[str]
) -> Iterator[tuple[str, Table]]:
    """Yield the dependencies that apply. Of the optional ones, those do that are `asked` for."""
    for key, value in table.items():
        for item in value if isinstance(value, list) else [value]:
            name, edge = canonicalize_name(key), {"version": item} if isinstance(item, str) else item
            if (
                (name in asked or not edge.get("optional"))
                and holds(edge.get("markers"), markers, extras)
                and markers["sys_platform"] in edge.get("platform", markers["sys_platform"])
                and _allows(edge.get("python", "*"), markers["python_full_version"])
            ):
                yield name, edge


def _allows(constraint: str, version: str) -> bool:
    """Tell whether a constraint in Poetry's notation allows the version."""
    alternatives = (",".join(_limits(text)) for text in re.split(r"\|+", constraint))
    return any(SpecifierSet(limits).contains(version, prereleases=True) for limits in alternatives)


def _limits(text: str) -> Iterator[str]:
    for operator, number in _LIMIT.findall(text):
        numbers = parts(number)
        if operator in ("^", "~"):
            fixed = 2 if operator == "~" else next((at + 1 for at, part in enumerate(numbers) if part), len(numbers))
            yield ">={},=={}.*".format(number.removesuffix(".*"), ".".join(map(str, numbers[:fixed])))
        elif operator in ("", "=", "==", "!="):
            yield ("!=" if operator == "!=" else "==") + number
        else:
            yield operator + number.partition("+")[0].removesuffix(".*")
