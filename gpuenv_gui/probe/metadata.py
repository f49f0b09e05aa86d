"""A package's name, version and requirements. importlib.metadata would take a quarter of a check's time over them."""

import os
import re
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple

from gpuenv_gui.host.system import read_utf8

_END_OF_HEADERS = re.compile(r"\n(?![!-9;-~]+:|[ \t])")
_FIELD = re.compile(r"\n((?i:name|version|requires-dist)):(.*(?:\n[ \t].*)*)")


class Metadata(NamedTuple):
    name: str
    version: str
    requires: tuple[str, ...]


def read_metadata(info: Path) -> Metadata | None:
    """An old .egg-info is itself the file."""
    text = read_utf8(os.path.join(info, "METADATA")) or read_utf8(info / "PKG-INFO") or read_utf8(info) or ""
    end = _END_OF_HEADERS.search(text)
    fields: dict[str, list[str]] = {"name": [], "version": [], "requires-dist": []}
    for field, value in _FIELD.findall("\n" + text[: end.start() if end else None]):
        fields[field.lower()].append(" ".join(value.split()))
    if not (fields["name"] and fields["version"]):
        return None
    requires = fields["requires-dist"] or (_of_an_egg(info) if info.suffix == ".egg-info" else [])
    return Metadata(fields["name"][0], fields["version"][0], tuple(requires))


def _of_an_egg(info: Path) -> list[str]:
    class Forgiving(PathDistribution):
        def read_text(self, filename: object) -> str | None:
            return read_utf8(info / str(filename))

    try:
        return Forgiving(info).requires or []
    except (OSError, ValueError, TypeError, AttributeError):  # which one varies with our Python's version
        return []
