"""Reads a local package's pyproject.toml. What uv and Poetry add to the standard is in their own modules."""

from pathlib import Path

from packaging.utils import canonicalize_name

from gpuenv_gui.host import disk
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.project_files import poetry, setuptools_files, uv
from gpuenv_gui.probe.project_files.documents import Node, read_toml
from gpuenv_gui.probe.project_files.manifest import (
    Dependency,
    Manifest,
    dependency_in,
    expanded_groups,
    path_from,
    specifier_in,
)

PYPROJECT = "pyproject.toml"


def manifest_in(folder: Path) -> Manifest:
    """Read the package in a folder, which may have only a setup.py."""
    if disk.exists(folder / PYPROJECT):
        return read_manifest(folder / PYPROJECT)
    manifest = Manifest(folder / "setup.py", is_dynamic=True)
    setuptools_files.add_to(manifest)
    return manifest


def read_manifest(path: Path, lock_name: str = "") -> Manifest:
    """`lock_name` decides between uv and Poetry in a project that has both."""
    document = read_toml(path)
    project, tool = document["project"], document["tool"]
    manifest = Manifest(
        path,
        canonicalize_name(project["name"].text()),
        python=specifier_in(project["requires-python"]),
        is_package=True if document["build-system"] else None,
        is_dynamic="dependencies" in project["dynamic"].texts(),
        extras={canonicalize_name(name): _listed(node) for name, node in project["optional-dependencies"].items()},
    )
    if project["dependencies"]:
        manifest.dependencies = _listed(project["dependencies"])
    _add_listings(manifest, tool)
    groups: dict[str, list[Dependency | Node]]
    groups = {canonicalize_name(name): _group(node) for name, node in document["dependency-groups"].items()}
    if tool["uv"]["dev-dependencies"]:
        groups.setdefault("dev", []).extend(_listed(tool["uv"]["dev-dependencies"]))
    if _is_poetrys(document, lock_name):
        poetry.add_to(manifest, tool["poetry"], groups)
    else:
        manifest.groups = expanded_groups(groups)
        if manifest.dependencies is None and (manifest.is_dynamic or not project):
            setuptools_files.add_to(manifest)
        uv.add_to(manifest, document)
    _add_other_tools(manifest, tool)
    return manifest


def _is_poetrys(document: Node, lock_name: str) -> bool:
    folder, tool = document.path.parent, document["tool"]
    if tool["poetry"]["dependencies"] and not document["project"]["dependencies"]:
        return True
    if lock_name:
        return lock_name == poetry.LOCK
    if disk.exists(folder / uv.LOCK):
        return False
    return disk.exists(folder / poetry.LOCK) or bool(tool["poetry"] and not tool["uv"])


def _listed(node: Node) -> list[Dependency]:
    return [dependency_in(element) for element in node.elements()]


def _group(node: Node) -> list[Dependency | Node]:
    return [
        element["include-group"] if isinstance(element.value, dict) else dependency_in(element)
        for element in node.elements()
    ]


def _add_listings(manifest: Manifest, tool: Node) -> None:
    """Add the requirements files from which setuptools or Hatch fill in dynamic dependencies."""

    def listings(files: Node) -> list[Dependency]:
        return [Dependency(file, listing=path_from(file)) for file in files.one_or_more()]

    setuptools, hatch = tool["setuptools"]["dynamic"], tool["hatch"]["metadata"]["hooks"]["requirements_txt"]
    files = setuptools["dependencies"]["file"] or hatch["files"] or hatch["filename"]
    if files and manifest.dependencies is None:
        manifest.dependencies = listings(files)
    extras = [(name, node["file"]) for name, node in setuptools["optional-dependencies"].items()]
    for name, files in (*extras, *hatch["optional-dependencies"].items()):
        manifest.extras.setdefault(canonicalize_name(name), listings(files))


def _add_other_tools(manifest: Manifest, tool: Node) -> None:
    if not manifest.tool:
        for source in tool["pdm"]["source"].elements():
            option = "--index-url" if source["name"].text() == "pypi" else "--extra-index-url"
            if url := source["url"].text():
                manifest.indexes.append(("--find-links" if source["type"].text() == "find_links" else option, url))
        if tool["pixi"]["dependencies"] or tool["pixi"]["pypi-dependencies"]:
            manifest.notes.append(
                msg("The option {option} in {path} is not followed.", option="tool.pixi", path=manifest.path)
            )
