"""Reads what setup.cfg, or a setup.py that writes it out as plain values, declares. setup.py is parsed, not run."""

import ast
import configparser
import re
import warnings
from collections import Counter
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuenv_gui.host import disk
from gpuenv_gui.probe.project_files.documents import Node, file_text
from gpuenv_gui.probe.project_files.manifest import Dependency, Manifest, dependency_in, path_from, specifier_in

_COMPUTED = object()
_Settings = dict[str, tuple[object, int]]  # the arguments of setup(), each with its line


def add_to(manifest: Manifest) -> None:
    found: dict[str, Node] = {}
    for name, read in (("setup.cfg", _configured), ("setup.py", _arguments)):
        if disk.isfile(path := manifest.folder / name):
            found |= {key: _node(path, key, *setting) for key, setting in read(file_text(path)).items()}
    if not found:
        return
    known = {key: node for key, node in found.items() if node.value is not _COMPUTED}
    manifest.is_package = True
    if "name" in known:
        manifest.name = manifest.name or canonicalize_name(known["name"].text())
    if "python_requires" in known:
        manifest.python = manifest.python or specifier_in(known["python_requires"])
    if "install_requires" in known:
        manifest.dependencies = _listed(known["install_requires"])
    manifest.is_dynamic = manifest.is_dynamic or "install_requires" in found or "**" in found
    for name, node in known["extras_require"].items() if "extras_require" in known else ():
        manifest.extras.setdefault(canonicalize_name(str(name)), _listed(node))
    if "install_requires" not in found and "**" not in found:
        manifest.is_dynamic = False


def _node(path: Path, key: str, value: object, line: int) -> Node:
    return Node(list(value) if isinstance(value, tuple) else value, path, lambda *_: line, (key,))


def _listed(node: Node) -> list[Dependency]:
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for part in node.one_or_more() for line in part.text().split("\n")]
    if lines and lines[0].startswith("file:"):
        return [Dependency(node, listing=path_from(node, name.strip())) for name in lines[0][5:].split(",")]
    return [dependency_in(node, line) for line in lines if line]


def _configured(text: str) -> _Settings:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {"**": (_COMPUTED, 1)}
    sections = {name: dict(parser[name]) for name in parser.sections()}
    settings: dict[str, object] = {**sections.get("metadata", {}), **sections.get("options", {})}
    if extras := sections.get("options.extras_require"):
        settings["extras_require"] = extras
    return {key: (value, text.partition(key)[0].count("\n") + 1) for key, value in settings.items()}


def _arguments(text: str) -> _Settings:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {"**": (_COMPUTED, 1)}
    nodes = list(ast.walk(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call) and _name_of(node.func) == "setup"]
    if len(calls) != 1:
        return {"**": (_COMPUTED, 1)}
    # A variable that appears anywhere but in its assignment and in the call may have been changed.
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    assigned = {_name_of(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}

    def value_of(node: ast.expr) -> object:
        try:
            return ast.literal_eval(assigned[node.id] if isinstance(node, ast.Name) and uses[node.id] == 2 else node)
        except (KeyError, ValueError, TypeError, RecursionError):
            return _COMPUTED

    given = {keyword.arg or "**": (value_of(keyword.value), keyword.lineno) for keyword in calls[0].keywords}
    return given or {"script": (_COMPUTED, 1)}


def _name_of(node: ast.expr) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))
