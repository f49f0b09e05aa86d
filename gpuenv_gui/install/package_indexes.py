"""Ties packages to the indexes that a project names for them. uv takes that only from a pyproject.toml."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.model.setup import FLAT

_FILE = "pyproject.toml"


def write_package_indexes(folder: Path, requirements: Sequence[str], indexes: Sequence[tuple[str, str]]) -> list[str]:
    """Write the file into the resolver's private folder, and return the arguments that make uv read it."""
    addresses = dict(indexes)
    lines = map(Requirement, requirements if addresses else ())
    tied = [line for line in lines if canonicalize_name(line.name) in addresses and not line.url]
    if not tied:
        return []
    import tomlkit

    names = dict.fromkeys(canonicalize_name(line.name) for line in tied)
    project = {"name": "gpuenv-request", "version": "0", "dependencies": list(map(str, tied))}
    settings = {
        "sources": {name: {"index": name} for name in names},
        "index": [_index(name, addresses[name]) for name in names],
        "workspace": {"members": []},  # so that it looks no further up
    }
    (folder / _FILE).write_text(tomlkit.dumps({"project": project, "tool": {"uv": settings}}), encoding="utf-8")
    return [_FILE]


def _index(name: str, address: str) -> dict[str, object]:
    kind = "flat" if address.endswith(FLAT) else "simple"
    return {"name": name, "url": address.removesuffix(FLAT), "format": kind, "explicit": True}
