"""Small requests: a document, a page of links, or a file's size and host. A cancel ends the wait at once."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from msgspec.structs import replace

from gpuenv_gui.download.http import request
from gpuenv_gui.download.http_errors import RequestFailed, retry
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.download.transfer import NotDownloaded
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import DownloadFailure
from gpuenv_gui.model.hosts import host_of, without_credentials
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg, size_text

_LARGEST_DOCUMENT = 50_000_000
Link = dict[str, str]  # an anchor's attributes, with an absolute href


def fetch_document(
    host: Host, url: str, sources: Sources, limit: int = _LARGEST_DOCUMENT, origin: Origin = "other"
) -> bytes:
    """Return a document, which is never cached. Raises DownloadFailure, or OSError for a local file."""
    return _fetch(host, url, sources, origin, limit)[0]


def _fetch(host: Host, url: str, sources: Sources, origin: Origin, limit: int) -> tuple[bytes, str]:
    """Return the document, and the address that answered, which relative links start from."""

    def attempt() -> tuple[bytes, str]:
        data = bytearray()
        if path := local_path(url):
            with open(path, "rb") as file:
                return file.read(limit + 1), url
        with request(host, sources, "GET", url, {"Accept-Encoding": "gzip"}) as response:
            for chunk in response.iter_content(1 << 16):
                host.cancel.check()
                data += chunk
                if len(data) > limit:
                    break
            return bytes(data), response.url

    try:
        [(data, answered)] = run_parallel(host, [lambda: retry(attempt, sources, host.cancel)])
        if len(data) > limit:
            raise RequestFailed(msg("it is larger than {size}", size=size_text(limit)), transient=False)
    except RequestFailed as error:
        name = unquote(without_credentials(url).partition("?")[0].rstrip("/").rpartition("/")[2])
        raise NotDownloaded(Download(url, name, origin=origin), error) from None
    return data, answered


def _with_size_and_host(host: Host, file: Wheel, sources: Sources) -> Wheel:
    host.cancel.check()
    with contextlib.suppress(RequestFailed, OSError, ValueError):
        if path := local_path(file.url):
            return replace(file, size=file.size or os.path.getsize(path))
        with request(host, sources, "HEAD", file.url) as response:
            if "text/html" not in response.headers.get("Content-Type", ""):
                size = file.size or int(response.headers.get("Content-Length", 0)) or None
                return replace(file, size=size, served_by=host_of(response.url))
    return file


def with_sizes_and_hosts(host: Host, files: Sequence[Wheel], sources: Sources) -> tuple[Wheel, ...]:
    """Add the host that really serves each file, and its size where the index lists none."""
    return tuple(run_parallel(host, [partial(_with_size_and_host, host, file, sources) for file in files]))


def document_of(page: str) -> str:
    return f"{page}index.html" if local_path(page) and page.endswith("/") else page


def links_on(
    host: Host, page: str, sources: Sources, origin: Origin, absent: tuple[int, ...] = (404,)
) -> dict[str, Link]:
    """Return the links by file name. `absent` are the statuses that mean that there is no such page."""
    try:
        data, answered = _fetch(host, document_of(page), sources, origin, _LARGEST_DOCUMENT)
    except FileNotFoundError:
        return {}
    except DownloadFailure as failure:
        if failure.status in absent:
            return {}
        raise
    anchors = _Anchors()
    anchors.feed(data.decode(errors="replace"))
    links = {}
    for anchor in anchors.found:
        with contextlib.suppress(ValueError):  # a malformed address
            url = urljoin(answered, anchor["href"])
            if urlsplit(url).scheme in ("http", "https", urlsplit(page).scheme):
                links[unquote(urlsplit(url).path.rpartition("/")[2])] = {**anchor, "href": url}
    return links


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[Link] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag == "a" and attributes.get("href"):
            self.found.append(attributes)
