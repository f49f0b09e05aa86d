"""Loads the tables."""

import csv
from functools import cache, lru_cache
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from gpuenv_gui.bundled import resource
from gpuenv_gui.model.versions import parts


@cache
def table(name: str) -> tuple[dict[str, str], ...]:
    return read_table(resource("knowledge", f"{name}.csv"))


def read_table(path: Path) -> tuple[dict[str, str], ...]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return tuple(csv.DictReader(line for line in lines if not line.startswith("#")))


def specifier(cell: str) -> str:
    """Return a cell as a specifier. Tables separate its parts by spaces, which need no quotes."""
    return ",".join(cell.split())


@lru_cache(maxsize=4096)
def within(version: str, cell: str) -> bool:
    """Tell whether a cell such as `>=2.14 <2.16` covers the version. A nightly counts as its release."""
    return SpecifierSet(specifier(cell)).contains(final_version(version))


@lru_cache(maxsize=1024)
def final_version(version: str) -> Version:
    """Parse whatever text a package gives as its version, and drop any local or pre-release part."""
    try:
        parsed = Version(version)
    except InvalidVersion:
        return Version(".".join(map(str, parts(version))))
    return Version(parsed.base_version if parsed.is_prerelease else parsed.public)
