"""Finds a toolkit's archives, by its redistrib_*.json, on NVIDIA's server, on a copy of it or in a folder."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gpuenv_gui.download.downloader import download_files
from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.download.lookups import fetch_document
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.toolkit.archives import licence_in, safe_parts
from gpuenv_gui.knowledge.toolkits import NVIDIA, REQUIRED, REQUIRED_FROM_13, WHERE_OFFERED, labels
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import BadInput, DownloadFailure, Failure, IndexFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.toolkit import Archive, ArchiveOptions, Licence
from gpuenv_gui.model.versions import major, parts, release

_LARGEST_TO_PREVIEW = 20_000_000
_LARGEST_MANIFEST = 2_000_000
_LARGEST_ARCHIVE = 8_000_000_000


class Source:
    def __init__(self, host: Host, options: ArchiveOptions, prefix: str) -> None:
        self._host = host
        self._address = _checked_address(host, options.address or host.environ.get("GPUENV_TOOLKIT_ARCHIVES") or NVIDIA)
        self._folder = local_path(self._address)
        self._connection = connection_for(host, IndexOptions(no_proxy=options.no_proxy), prefix)

    @property
    def name(self) -> str:
        return self._folder or without_credentials(self._address)

    def listing(self, cuda: str, platform: str) -> tuple[str, tuple[Archive, ...]]:
        """Return the latest update of this release that is there, and its archives."""
        for label in self._labels(cuda):
            place = self._place(_manifest_name(label))
            try:
                data = fetch_document(self._host, place, self._connection, _LARGEST_MANIFEST)
            except DownloadFailure as failure:
                if failure.status != 404:
                    raise
                continue
            archives = read_manifest(data, label, platform)
            if self._folder:
                self._require_present(archives)
            return label, archives
        text = msg(
            "{source} has no list of files for CUDA {cuda}, such as {file}.",
            source=self.name,
            cuda=cuda,
            file=_manifest_name(labels(cuda)[0]),
        )
        raise IndexFailure(text, "other")

    def licences(self, archives: Sequence[Archive]) -> tuple[Licence, ...]:
        """Read each licence from a small archive that is under it: CUDA 11's manifests link to no text."""
        firsts: dict[str, Archive] = {}
        for archive in archives:
            firsts.setdefault(archive.licence or "", archive)
        if len(firsts) > 1:
            firsts.pop("", None)
        small = [archive for archive in firsts.values() if archive.size <= _LARGEST_TO_PREVIEW]
        texts = dict(zip(small, map(licence_in, self.fetch(small, lambda _: None)), strict=True))
        return tuple(Licence(name or "CUDA Toolkit", texts.get(archive)) for name, archive in firsts.items())

    def downloads(self, archives: Sequence[Archive]) -> Iterator[Download]:
        for archive in archives:
            title = f"{archive.component} {archive.version}"
            yield Download(self._place(archive.path), archive.filename, archive.sha256, archive.size, title=title)

    def fetch(self, archives: Sequence[Archive], on_progress: OnProgress) -> list[Path]:
        return download_files(self._host, list(self.downloads(archives)), self._connection, on_progress)

    def _labels(self, cuda: str) -> list[str]:
        if self._folder is None:
            return labels(cuda)
        pattern = rf"redistrib_({re.escape(cuda)}\.[0-9]{{1,3}})\.json"
        found = (re.fullmatch(pattern, file.name) for file in children(self._folder) if file.is_file())
        return sorted((match[1] for match in found if match), key=parts, reverse=True)

    def _place(self, path: str) -> str:
        """Return a file's address. A folder may have the server's subfolders, or all the files side by side."""
        if self._folder is None:
            return self._address + path
        nested = Path(self._folder, path)
        return str(nested if nested.is_file() else Path(self._folder, nested.name))

    def _require_present(self, archives: Sequence[Archive]) -> None:
        if absent := [archive.path for archive in archives if not os.path.isfile(self._place(archive.path))]:
            text = msg(
                "{folder} lacks these files, which are at {address}: {files}",
                folder=self._folder,
                address=NVIDIA,
                files=", ".join(absent),
            )
            raise IndexFailure(text, "other")


def _checked_address(host: Host, typed: str) -> str:
    """Return a folder's full path, or an address that ends in a slash. That of a manifest stands for its folder."""
    address = re.sub(r"(?<![^/\\])redistrib_[\d.]+\.json$", "", typed.strip().strip('"')) or "."
    if (folder := local_path(address)) is not None:
        folder = folder if os.path.isdir(folder) else str(host.expanded(folder, Path.cwd()))
        if not os.path.isdir(folder):
            raise _bad_address(typed)
        return os.path.abspath(folder)
    try:
        url = urlsplit(address)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"[\s?#]", address)
    except ValueError:
        valid = False
    if not valid:
        raise _bad_address(address)
    return address.rstrip("/") + "/"


def _bad_address(typed: str) -> BadInput:
    shown = typed.rpartition("@")[2]  # also an address without its https:// may hold a password
    return BadInput(msg("“{text}” is neither a folder nor an address such as {example}", text=shown, example=NVIDIA))


def _manifest_name(label: str) -> str:
    return f"redistrib_{label}.json"


def read_manifest(data: bytes, label: str, platform: str) -> tuple[Archive, ...]:
    """Return the archives that a build needs."""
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
    if not (re.fullmatch("[0-9]{1,15}", size) and 0 < int(size) <= _LARGEST_ARCHIVE):
        raise _unusable(label, msg("it gives no size up to 8 GB for {component}", component=component))
    licence = str(entry["license"])[:80] if entry.get("license") else None
    return Archive(component, str(entry.get("version", ""))[:40], path, sha256.lower(), int(size), licence)


def _unusable(label: str, problem: Text) -> Failure:
    return IndexFailure(
        msg("The list of files {file} can't be used: {problem}.", file=_manifest_name(label), problem=problem), "other"
    )
