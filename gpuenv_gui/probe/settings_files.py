"""Reads other programs' settings. A file that is missing, too large or malformed says nothing."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LARGEST = 8 << 20
_STRING = r'"(?:\\.|[^"\\\n])*"?'
_YAML_SCALAR = re.compile(r""""([^"]*)"|'([^']*)'|(.+?)(?=\s+#|$)""")


def read_settings(path: Path, largest: int = LARGEST) -> str | None:
    try:
        return read_text(path) if disk.getsize(path) <= largest else None
    except (OSError, ValueError):
        return None


def newest_first(paths: Iterable[Path]) -> list[Path]:
    """Sort the paths that exist by their time of change."""
    written = {}
    for path in paths:
        with contextlib.suppress(OSError):
            written[path] = disk.getmtime(path)
    return sorted(written, key=lambda path: -written[path])


def read_json(path: Path) -> object:
    return parse_json(read_settings(path) or "")


def parse_json(text: str) -> object:
    """Parse JSON with the comments and trailing commas that editors allow, or return None."""
    text = re.sub(rf"({_STRING})|//.*|/\*[\s\S]*?(?:\*/|\Z)", lambda found: found[1] or " ", text)
    try:
        return json.loads(re.sub(rf"({_STRING})|,(?=\s*[]}}])", lambda found: found[1] or "", text), strict=False)
    except (ValueError, RecursionError):
        return None


def read_toml(path: Path) -> object:
    try:
        return tomllib.loads(read_settings(path) or "")
    except (ValueError, RecursionError):
        return None


def dig(data: object, *keys: str) -> object:
    """Return the value under these nested keys, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def text_at(data: object, *keys: str) -> str | None:
    found = dig(data, *keys)
    return (found.strip() or None) if isinstance(found, str) and "\0" not in found else None


def yaml_values(text: str, key: str) -> list[str]:
    """Return the text, or the list of texts, that a top-level key has."""
    found = re.search(rf"^[\"']?{key}[\"']?[ \t]*:(.*)((?:\n(?:[-# \t].*)?)*)", text, re.MULTILINE)
    if found is None:
        return []
    inline = found[1].strip()
    if inline.startswith("["):
        items = re.sub(r"\s#.*", "", inline + found[2])[1:].partition("]")[0].split(",")
    elif inline and not inline.startswith("#"):
        items = [inline]
    else:
        items = re.findall(r"^[ \t]*-[ \t]+(.+)", found[2], re.MULTILINE)
    scalars = (_YAML_SCALAR.match(item.strip()) for item in items if "\0" not in item)
    return [value for scalar in scalars if scalar and (value := scalar[1] or scalar[2] or scalar[3])]
