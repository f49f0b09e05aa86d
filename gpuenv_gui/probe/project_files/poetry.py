"""Reads Poetry's part of a pyproject.toml."""

import re
from dataclasses import replace
from functools import partial

from packaging.utils import canonicalize_name

from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.project_files.documents import Node
from gpuenv_gui.probe.project_files.manifest import (
    Dependency,
    Manifest,
    dependency_in,
    expanded_groups,
    marker_in,
    names,
    path_from,
    repository_url,
    specifier_in,
    variable_name,
)
from gpuenv_gui.probe.project_files.markers import both, negated
from gpuenv_gui.probe.project_files.version_ranges import from_poetry, python_marker

TOOL, LOCK = "Poetry", "poetry.lock"


def add_to(manifest: Manifest, poetry: Node, groups: dict[str, list[Dependency | Node]]) -> None:
    """`groups` are the standard's, which Poetry installs like its own."""
    manifest.tool = TOOL
    manifest.name = manifest.name or canonicalize_name(poetry["name"].text())
    manifest.is_package = poetry["package-mode"].flag(default=True)
    python = specifier_in(poetry["dependencies"]["python"], from_poetry)
    python = re.sub(r"^==(\d+(\.\d+)?)$", r"==\1.*", python)
    manifest.python = ",".join(filter(None, (manifest.python, python)))
    read = partial(dependencies_in, indexes=_indexes(manifest, poetry["source"]))

    required, optional = read(poetry["dependencies"]), read(poetry["dependencies"], optional=True)
    declared = [*required, *optional]
    manifest.extras = {name: _enriched(listed, declared) for name, listed in manifest.extras.items()}
    if manifest.dependencies is not None:
        manifest.dependencies = _enriched(manifest.dependencies, declared)
    elif poetry["dependencies"]:
        manifest.dependencies = required
    manifest.extras = extras_in(poetry["extras"], declared) | manifest.extras

    if poetry["dev-dependencies"]:
        groups.setdefault("dev", []).extend(read(poetry["dev-dependencies"]))
    on_request = set()
    for name, group in poetry["group"].items():
        own = read(group["dependencies"])
        standard = groups.get(canonicalize_name(name), [])
        listed_there = [entry for entry in standard if isinstance(entry, Dependency)]
        included = [*(entry for entry in standard if isinstance(entry, Node)), *group["include-groups"].elements()]
        groups[canonicalize_name(name)] = [*(_enriched(listed_there, own) or own), *included]
        if group["optional"].flag():
            on_request.add(canonicalize_name(name))
    manifest.groups = expanded_groups(groups)
    manifest.default_groups = [name for name in groups if name not in on_request]


def dependencies_in(table: Node, indexes: dict[str, str], *, optional: bool = False) -> list[Dependency]:
    """Return the required dependencies of a table, or else the optional ones."""
    found = []
    for name, node in table.items():
        for entry in node.one_or_more() if name.lower() != "python" else ():
            named = dependency_in(entry, name)
            if not isinstance(entry.value, dict):
                found += [] if optional else [replace(named, specifier=specifier_in(entry, from_poetry))]
            elif entry["optional"].flag() == optional:
                found.append(_detailed(named, entry, indexes))
    return found


def extras_in(table: Node, declared: list[Dependency]) -> dict[str, list[Dependency]]:
    listed = {name: names(re.split(r"[\[ ]", text)[0] for text in node.texts()) for name, node in table.items()}
    return {canonicalize_name(name): [item for item in declared if item.name in listed[name]] for name in listed}


def _detailed(named: Dependency, entry: Node, indexes: dict[str, str]) -> Dependency:
    platforms = " or ".join(
        f'sys_platform {"!=" if negation else "=="} "{platform}"'
        for negation, platform in re.findall(r"(!=)?\s*(\w+)", entry["platform"].text())
    )
    url, source = entry["url"].text(), entry["source"].text().lower()
    if entry["git"]:
        revision = entry["rev"].text() or entry["tag"].text() or entry["branch"].text()
        url = repository_url(entry["git"].text(), revision, entry["subdirectory"].text())
    if source and source not in indexes:
        raise entry["source"].error(msg("there is no index “{name}”", name=entry["source"].shown))
    place = entry["path"] or entry["file"]
    return replace(
        named,
        extras=names(entry["extras"].texts()),
        specifier=specifier_in(entry["version"], from_poetry),
        marker=both(marker_in(entry["markers"]), specifier_in(entry["python"], python_marker), platforms),
        url=url,
        path=path_from(place) if place else None,
        index=indexes.get(source, ""),
    )


def _enriched(standard: list[Dependency], own: list[Dependency]) -> list[Dependency]:
    """Beside the standard's list, Poetry's own table only narrows what that names, and says where it comes from."""
    found = []
    for dependency in standard:
        details = [other for other in own if other.name == dependency.name]
        for other in details:
            specifier = ",".join(filter(None, (dependency.specifier, other.specifier)))
            source = other if other.url or other.path else dependency
            marker = both(dependency.marker, other.marker)
            found.append(
                replace(source, extras=dependency.extras, specifier=specifier, marker=marker, index=other.index)
            )
        if all(other.marker for other in details):
            elsewhere = (negated(other.marker) for other in details)
            found.append(replace(dependency, marker=both(dependency.marker, *elsewhere)))
    return found


def _indexes(manifest: Manifest, sources: Node) -> dict[str, str]:
    """Add the sources that any package may come from, and return the addresses of all by name. PyPI's is empty."""
    addresses = {"pypi": ""}
    has_default = any(source["name"].text().lower() == "pypi" for source in sources.elements())
    for source in sources.elements():
        name = source["name"].required_text().lower()
        if name == "pypi" and not source["url"]:
            continue
        url = addresses[name] = source["url"].required_text()
        manifest.logins[url] = variable_name("POETRY_HTTP_BASIC", name)
        priority = source["priority"].text() or ("secondary" if source["secondary"].flag() else "primary")
        # A primary source takes PyPI's place, unless that is listed too.
        if priority in ("default", "primary") and not has_default:
            manifest.indexes.append(("--index-url", url))
        elif priority != "explicit":
            manifest.indexes.append(("--extra-index-url", url))
    return addresses
