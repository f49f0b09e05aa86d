"""Where the archives come from: NVIDIA's server, a copy of it, or a folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from gpuenv_gui.download.downloader import download_files
from gpuenv_gui.download.indexes import connection_for, without_credentials
from gpuenv_gui.download.lookups import fetch_document
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.install.toolkit.archives import licence_in
from gpuenv_gui.install.toolkit.manifest import LARGEST_MANIFEST, manifest_name, read_manifest
from gpuenv_gui.knowledge.toolkits import NVIDIA, labels
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import BadInput, DownloadFailure, IndexFailure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import Archive, ArchiveOptions, Licence
from gpuenv_gui.model.versions import parts

_LARGEST_TO_PREVIEW = 20_000_000


class Source:
    def __init__(self, host: Host, options: ArchiveOptions, prefix: str) -> None:
        self._host = host
        self._address = _checked(host, options.address or host.environ.get("GPUENV_TOOLKIT_ARCHIVES") or NVIDIA)
        self._folder = local_path(self._address)
        self._connection = connection_for(host, IndexOptions(no_proxy=options.no_proxy), prefix)

    @property
    def name(self) -> str:
        return self._folder or without_credentials(self._address)

    def listing(self, cuda: str, platform: str) -> tuple[str, tuple[Archive, ...]]:
        """The latest update of this release that is there, and its archives."""
        for label in self._labels(cuda):
            try:
                data = fetch_document(
                    self._host, self._place(manifest_name(label)), self._connection, limit=LARGEST_MANIFEST
                )
            except DownloadFailure as failure:
                if failure.status != 404:
                    raise
                continue
            archives = read_manifest(data, label, platform)
            self._require_present(archives)
            return label, archives
        text = msg(
            "{source} has no list of files for CUDA {cuda}, such as {file}.",
            source=self.name,
            cuda=cuda,
            file=manifest_name(labels(cuda)[0]),
        )
        raise IndexFailure(text, "other")

    def licences(self, archives: Sequence[Archive]) -> tuple[Licence, ...]:
        """Each from a small archive under it: CUDA 11's manifests link to no text."""
        firsts: dict[str, Archive] = {}
        for archive in archives:
            firsts.setdefault(archive.licence or "", archive)
        if len(firsts) > 1:
            firsts.pop("", None)
        small = [each for each in firsts.values() if each.size <= _LARGEST_TO_PREVIEW]
        texts = dict(zip(small, map(licence_in, self.fetch(small, lambda _: None)), strict=True))
        return tuple(Licence(name or "CUDA Toolkit", texts.get(archive)) for name, archive in firsts.items())

    def downloads(self, archives: Sequence[Archive]) -> list[Download]:
        return [
            Download(
                self._place(archive.path),
                archive.filename,
                archive.sha256,
                archive.size,
                title=f"{archive.component} {archive.version}",
            )
            for archive in archives
        ]

    def fetch(self, archives: Sequence[Archive], on_progress: OnProgress) -> list[Path]:
        return download_files(self._host, self.downloads(archives), self._connection, on_progress)

    def _labels(self, cuda: str) -> list[str]:
        if self._folder is None:
            return labels(cuda)
        pattern = rf"redistrib_({re.escape(cuda)}\.[0-9]{{1,3}})\.json"
        found = (re.fullmatch(pattern, file.name) for file in children(self._folder) if file.is_file())
        return sorted((each[1] for each in found if each), key=parts, reverse=True)

    def _place(self, path: str) -> str:
        """A folder may have the server's subfolders, or all the files side by side as a browser saves them."""
        if self._folder is None:
            return self._address + path
        nested = Path(self._folder, path)
        return str(nested if nested.is_file() else Path(self._folder, nested.name))

    def _require_present(self, archives: Sequence[Archive]) -> None:
        if self._folder and (
            absent := [archive.path for archive in archives if not os.path.isfile(self._place(archive.path))]
        ):
            text = msg(
                "{folder} lacks these files, which are at {address}: {files}",
                folder=self._folder,
                address=NVIDIA,
                files=", ".join(absent),
            )
            raise IndexFailure(text, "other")


def _checked(host: Host, typed: str) -> str:
    """A folder's full path, or an address that ends in a slash. That of a manifest stands for its folder."""
    address = re.sub(r"(?<![^/\\])redistrib_[\d.]+\.json$", "", typed.strip().strip('"')) or "."
    if (folder := local_path(address)) is not None:
        folder = folder if os.path.isdir(folder) else str(host.expanded(folder, Path.cwd()))
        if not os.path.isdir(folder):
            raise _neither(typed)
        return os.path.abspath(folder)
    try:
        url = urlsplit(address)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"[\s?#]", address)
    except ValueError:
        valid = False
    if not valid:
        raise _neither(address)
    return address.rstrip("/") + "/"


def _neither(typed: str) -> BadInput:
    shown = typed.rpartition("@")[2]  # also an address without its https:// may hold a password
    return BadInput(msg("“{text}” is neither a folder nor an address such as {example}", text=shown, example=NVIDIA))
