"""Brings one file into the cache, going on from wherever an earlier try ended, and verifies it."""

import os
import re
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from gpuenv_gui.download.http import request
from gpuenv_gui.download.http_errors import RequestFailed, retry
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.partial import PartialFile
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import sha256_of
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import DownloadFailure, Failure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.text import Text, msg, size_text

if TYPE_CHECKING:
    from requests import Response

_SMALLEST_READ, _LARGEST_READ = 1 << 12, 1 << 20
_SECONDS_A_READ = 0.1


class NotDownloaded(DownloadFailure):
    def __init__(self, file: Download, error: RequestFailed) -> None:
        text = msg(
            "{file} could not be downloaded from {server} ({cause}), so nothing was changed.",
            file=file.filename,
            server=urlsplit(without_credentials(file.url)).hostname,
            cause=error.cause,
        )
        super().__init__(text, file.origin, error.status)
        self.cause = error.cause


class Transfer:
    """`run` has a thread of its own. Another reads the attributes, and may set `stop` and `close`."""

    def __init__(
        self, host: Host, sources: Sources, file: Download, path: Path, stop: Cancel, on_note: Callable[[Text], None]
    ) -> None:
        self.file = file
        self.title = file.title or file.filename
        self.size = file.size
        self.fetched = 0  # over the network in this run, for the speed
        self.online = False  # waiting for a server, and not for the disk or its turn
        self.struggling = False
        self._host, self._sources, self._path, self._stop, self._on_note = host, sources, path, stop, on_note
        self._partial = PartialFile(path, stop)
        self._ready = False
        self._is_web_page = False

    @property
    def done(self) -> int:
        return (self.size or 0) if self._ready else self._partial.size

    def run(self) -> Text:
        """Fetch and verify the file, and return a note that says so."""
        try:
            if local_path(self.file.url):
                self._verify_local()
            elif not self._is_cached():
                self._fill_cache()
            self.size, self._ready = self._path.stat().st_size, True
            return msg("Ready: {name}", name=self.title)
        except RequestFailed as error:
            raise NotDownloaded(self.file, error) from None
        finally:
            self.online = self.struggling = False
            self.close()

    def close(self) -> None:
        self._partial.close()

    def _is_cached(self) -> bool:
        if not self._path.is_file():
            return False
        if self.file.sha256:
            return sha256_of(self._path, self._stop) == self.file.sha256.lower()
        return self.file.size in (None, self._path.stat().st_size) and self._is_valid_archive(self._path)

    def _verify_local(self) -> None:
        if not self._path.is_file():
            raise FileNotFoundError(2, os.strerror(2), str(self._path))
        if self.file.sha256 and not self._is_cached():
            text = msg("{path} does not match its checksum, so nothing was changed: copy it again.", path=self._path)
            raise Failure(text)

    def _fill_cache(self) -> None:
        if not self._partial.claim():
            self._on_note(msg("Waiting for another window or command that is fetching {name}", name=self.title))
            while not self._partial.claim():
                self._stop.wait(0.1)
            if self._is_cached():
                return
        self._partial.load()
        if self._partial.size:
            self._on_note(msg("Resuming {name} from {size}", name=self.title, size=size_text(self._partial.size)))
        else:
            self._on_note(msg("Fetching {name}", name=self.title))
        # Twice: a part that was kept may have been spoilt, and so may one passage through a bad link.
        for last in (False, True):
            self.online = True
            retry(self._attempt, self._sources, self._stop, lambda: self._partial.size, self._on_pause)
            self.online = False
            if not (fault := self._fault()):
                self._partial.finish()
                return
            self._partial.discard()
            if last:
                raise RequestFailed(fault, transient=False)
            self._on_note(msg("{name} is fetched again ({cause})", name=self.title, cause=fault))

    def _on_pause(self, error: RequestFailed, seconds: float, failures: int) -> None:
        self.struggling = failures > 1
        names = {"name": self.title, "cause": error.cause, "seconds": max(round(seconds), 1)}
        self._on_note(msg("Trying {name} again in {seconds} s ({cause})", **names))

    def _attempt(self) -> None:
        partial, validator = self._partial, self._partial.validator_for(self.file.url)
        if not (self.file.sha256 or validator):  # nothing would show that two parts are of different files
            partial.discard()
        if self.file.size and partial.size >= self.file.size:
            return
        headers = {"Range": f"bytes={partial.size}-"} if partial.size else {}
        if headers and validator:
            headers["If-Range"] = validator
        try:
            with request(self._host, self._sources, "GET", self.file.url, headers) as response:
                self._receive(response)
        except RequestFailed as error:
            if error.status != 416 or not partial.size:
                raise
            if partial.sha256 != (self.file.sha256 or "").lower():  # else all of it had arrived
                partial.discard()
                self._attempt()

    def _receive(self, response: "Response") -> None:
        partial = self._partial
        self._is_web_page = "text/html" in response.headers.get("Content-Type", "")
        if self._is_web_page and partial.size and response.status_code != 206:  # a log-in page must not cost the part
            raise RequestFailed(_web_page(), transient=False)
        whole = self._align(response)
        self.size = self.file.size or whole
        tag = response.headers.get("ETag", "W/")
        if validator := response.headers.get("Last-Modified") if tag.startswith("W/") else tag:
            partial.remember(self.file.url, validator)
        for chunk in _chunks(response):
            partial.add(chunk)
            self.fetched += len(chunk)
            self.struggling = False
            if self.file.size and partial.size > self.file.size:
                return
        if partial.size < (whole or self.file.size or 0) and not self._is_web_page:
            raise RequestFailed(msg("the connection broke off"), transient=True)

    def _align(self, response: "Response") -> int | None:
        """Make the part end where this answer starts. Return the size of the whole file, if the server tells it."""
        if response.status_code != 206:
            if self._partial.size:
                self._on_note(msg("The server can't resume from the middle, so {name} starts again", name=self.title))
                self._partial.discard()
            length = response.headers.get("Content-Length", "")
            return int(length) if length.isdecimal() else None
        sent = re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", response.headers.get("Content-Range", "").strip())
        if not sent or int(sent[1]) != self._partial.size:
            self._partial.discard()
            if not sent or int(sent[1]):
                raise RequestFailed(msg("the server sent another part than was asked for"), transient=True)
        return int(sent[2]) if sent[2] else None

    def _fault(self) -> Text | None:
        if self.file.sha256:
            if self._partial.sha256 == self.file.sha256.lower():
                return None
            fault = msg("what arrived does not match its checksum")
        elif self.file.size in (None, self._partial.size) and self._is_valid_archive(self._partial.path):
            return None
        else:
            fault = msg("what arrived is damaged")
        return _web_page() if self._is_web_page else fault

    def _is_valid_archive(self, path: Path) -> bool:
        """Check an archive by its own checksums, for a file that has no published one."""
        if not self.file.filename.endswith((".whl", ".zip", ".conda", ".nupkg")):
            return True
        try:
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    with archive.open(member) as content:
                        while content.read(_LARGEST_READ):
                            self._stop.check()
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
            return False
        return True


def _web_page() -> Text:
    return msg("a web page came in its place, as when a network wants you to log in first")


def _chunks(response: "Response") -> Iterator[bytes]:
    """Yield the body in large reads on a fast link, and in small ones that keep a slow link's figures moving."""
    size = _SMALLEST_READ
    while True:
        started = time.monotonic()
        if not (chunk := response.raw.read(size, decode_content=False)):
            return
        quick = time.monotonic() - started < _SECONDS_A_READ
        size = min(size + size // 4, _LARGEST_READ) if quick else max(size // 4, _SMALLEST_READ)
        yield chunk
