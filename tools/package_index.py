"""Reads a package index's listings and its wheels' metadata, without downloading the wheels."""

import io
import zipfile
from collections import defaultdict
from email import message_from_bytes
from typing import NamedTuple
from urllib.parse import urljoin

import requests
from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

_SECONDS = 120
_JSON = "application/vnd.pypi.simple.v1+json"


class UnusableIndex(Exception):
    """Not an OSError, which zipfile would report as a damaged archive."""


class Wheel(NamedTuple):
    url: str
    size: int
    tags: frozenset[Tag]
    has_metadata: bool  # the index serves it as a file of its own (PEP 658)


def releases(index: str, package: str) -> dict[Version, list[Wheel]]:
    """Return the final releases that have wheels and are not yanked."""
    answer = requests.get(f"{index.rstrip('/')}/{package}/", headers={"Accept": _JSON}, timeout=_SECONDS)
    answer.raise_for_status()
    found = defaultdict(list)
    for file in answer.json()["files"]:
        try:
            _, version, _, tags = parse_wheel_filename(file["filename"])
        except InvalidWheelFilename:
            continue
        if not (version.is_prerelease or file.get("yanked")):
            url = urljoin(answer.url, file["url"]).partition("#")[0]
            found[version].append(Wheel(url, file["size"], tags, bool(file.get("core-metadata"))))
    return dict(found)


def requirements(wheel: Wheel) -> list[Requirement]:
    if wheel.has_metadata:
        answer = requests.get(f"{wheel.url}.metadata", timeout=_SECONDS)
        answer.raise_for_status()
        metadata = answer.content
    else:
        with zipfile.ZipFile(io.BufferedReader(_RemoteFile(wheel), 1 << 16)) as archive:
            metadata = archive.read(next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA")))
    found = []
    for line in message_from_bytes(metadata).get_all("Requires-Dist", []):
        try:
            found.append(Requirement(line))
        except ValueError:
            continue  # old wheels have a few that no installer reads
    return found


class _RemoteFile(io.RawIOBase):
    def __init__(self, wheel: Wheel) -> None:
        self._wheel = wheel
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._wheel.size)[whence]
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        end = min(self._position + len(buffer), self._wheel.size)
        if end <= self._position:
            return 0
        headers = {"Range": f"bytes={self._position}-{end - 1}"}
        with requests.get(self._wheel.url, headers=headers, timeout=_SECONDS, stream=True) as answer:
            if answer.status_code != requests.codes.partial_content:
                raise UnusableIndex(f"{self._wheel.url} is served neither with metadata nor in ranges")
            data = answer.content
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
