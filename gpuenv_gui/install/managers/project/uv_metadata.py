"""Tells uv, from the old lock, what it would otherwise learn by running a build."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gpuenv_gui.install.managers.project.manifests import Manifest, append_table
from gpuenv_gui.model.snapshot import Environment

FOLDER_SOURCES = ("editable", "directory", "virtual")
_STAND_IN = re.compile(r'(?m)^\[\[manifest\.dependency-metadata\]\]\nname = "([^"]+)"\n(?:.+\n)*\n')
_Package = Mapping[str, Any]


def make_static(manifest: Manifest, locked: _Package | None, environment: Environment) -> None:
    """Fill in what a local project leaves to its build, such as a version from git or requirements from a file."""
    if locked is None:
        return
    is_described = manifest.get("project", "name") is not None
    project = manifest.table("project")
    dynamic = project.pop("dynamic", []) if is_described else ["version", "dependencies", "optional-dependencies"]
    project.setdefault("name", locked["name"])
    if "version" in dynamic:
        installed = environment.distribution(locked["name"])
        project["version"] = locked.get("version") or (installed.version if installed else "0")
    metadata = locked.get("metadata", {})
    extras: dict[str, list[str]] = {name: [] for name in metadata.get("provides-extras", ())}
    plain = []
    for entry in metadata.get("requires-dist", ()):
        line = _requirement(entry, entry.get("extras"), entry.get("specifier", ""))
        names = re.findall(r"extra == '([^']+)'", entry.get("marker", ""))
        extras |= {name: [] for name in names}
        if ("optional-dependencies" if names else "dependencies") in dynamic:
            plain.append(line)  # its marker says which extra it belongs to
    if plain:
        project["dependencies"] = [*project.get("dependencies", ()), *plain]
    if "optional-dependencies" in dynamic and extras:
        project["optional-dependencies"] = extras


def add_stand_ins(root: Manifest, lock: _Package, environment: Environment) -> None:
    """State the requirements of each locked package that has no wheel."""
    stated = {entry["name"] for entry in lock.get("manifest", {}).get("dependency-metadata", ())}
    for package in lock.get("package", ()):
        is_local = not package["source"].keys().isdisjoint(FOLDER_SOURCES)
        if is_local or package.get("wheels") or package["name"] in stated or "version" not in package:
            continue
        installed = environment.distribution(package["name"])
        is_installed = installed and installed.version == package["version"]
        values = {
            "name": package["name"],
            "version": package["version"],
            "requires-dist": list(installed.requires if installed and is_installed else _locked_requirements(package)),
            "provides-extras": list(package.get("optional-dependencies", ())),
        }
        append_table(root, ("tool", "uv", "dependency-metadata"), values)


def without_stand_ins(text: str, old: _Package, old_text: str) -> str:
    """Return the lock as uv writes it for the real project."""
    stated = set(_STAND_IN.findall(old_text))
    text = _STAND_IN.sub(lambda found: found[0] if found[1] in stated else "", text)
    for package in old.get("package", ()):
        if "version" not in package:  # it is left to the build
            text = re.sub(
                rf'(?m)^(\[\[package\]\]\nname = "{re.escape(package["name"])}"\n)version = .*\n', r"\1", text
            )
    return text.replace("[manifest]\n\n[[package]]", "[[package]]")


def _locked_requirements(package: _Package) -> Iterator[str]:
    for entry in package.get("dependencies", ()):
        yield _requirement(entry, entry.get("extra"))
    for extra, entries in package.get("optional-dependencies", {}).items():
        for entry in entries:
            marker = " and ".join(f"({part})" for part in (entry.get("marker"), f"extra == '{extra}'") if part)
            yield _requirement({**entry, "marker": marker}, entry.get("extra"))


def _requirement(entry: _Package, extras: list[str] | None, limits: str = "") -> str:
    text: str = entry["name"] + (f"[{','.join(extras)}]" if extras else "") + limits
    return f"{text}; {entry['marker']}" if "marker" in entry else text
