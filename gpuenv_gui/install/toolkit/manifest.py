"""Reads one of NVIDIA's redistrib_*.json files."""

import json
import re
from typing import Any

from gpuenv_gui.install.toolkit.names import safe_parts
from gpuenv_gui.knowledge.toolkits import REQUIRED, REQUIRED_FROM_13, WHERE_OFFERED
from gpuenv_gui.model.errors import Failure, IndexFailure
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.toolkit import Archive
from gpuenv_gui.model.versions import major, release

LARGEST_MANIFEST = 2_000_000
LARGEST_ARCHIVE = 8_000_000_000


def manifest_name(label: str) -> str:
    return f"redistrib_{label}.json"


def read_manifest(data: bytes, label: str, platform: str) -> tuple[Archive, ...]:
    """The archives that a build needs."""
    try:
        manifest = json.loads(data)
    except json.JSONDecodeError as error:
        if error.lineno > 1:
            raise _unusable(label, msg("it is not valid JSON at line {line}", line=error.lineno)) from None
        manifest = None
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict):
        raise _unusable(label, msg("it is not a JSON object; a proxy or a log-in page may have answered"))
    stated = str(manifest.get("release_label", label))  # CUDA 11's manifests have none
    if release(stated) != release(label):
        raise _unusable(label, msg("it describes release {label}", label=stated[:40]))
    offered = {name for name, entry in manifest.items() if isinstance(entry, dict) and platform in entry}
    wanted = []
    for names in (*REQUIRED, *(REQUIRED_FROM_13 if major(label) >= 13 else ())):
        if not offered.intersection(names):
            raise _unusable(label, msg("it has no {component} for {platform}", component=names[-1], platform=platform))
        wanted.append(next(name for name in names if name in offered))
    wanted += [name for name in WHERE_OFFERED if name in offered]
    return tuple(_archive(name, manifest[name], platform, label) for name in wanted)


def _archive(component: str, entry: dict[str, Any], platform: str, label: str) -> Archive:
    file = entry[platform] if isinstance(entry[platform], dict) else {}
    path, sha256, size = (str(file.get(key, "")) for key in ("relative_path", "sha256", "size"))
    # No character that means something in an address, so that the path can't lead to another server or folder.
    if not (re.fullmatch(r"[\w.+/-]+\.(tar\.xz|zip)", path, re.ASCII) and "/".join(safe_parts(path) or ()) == path):
        problem = msg("“{path}” is not a safe path to an archive of {component}", path=path[:200], component=component)
        raise _unusable(label, problem)
    if not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise _unusable(label, msg("it gives no SHA-256 checksum for {component}", component=component))
    if not (re.fullmatch("[0-9]{1,15}", size) and 0 < int(size) <= LARGEST_ARCHIVE):
        raise _unusable(label, msg("it gives no size up to 8 GB for {component}", component=component))
    licence = str(entry["license"])[:80] if entry.get("license") else None
    return Archive(component, str(entry.get("version", ""))[:40], path, sha256.lower(), int(size), licence)


def _unusable(label: str, problem: Text) -> Failure:
    return IndexFailure(
        msg("The list of files {file} can't be used: {problem}.", file=manifest_name(label), problem=problem), "other"
    )
