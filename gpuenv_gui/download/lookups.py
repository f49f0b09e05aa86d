"""Small requests: a document, or a file's size and host. A cancel ends the wait for them at once."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar
from urllib.parse import unquote

from msgspec.structs import replace

from gpuenv_gui.download.http import request
from gpuenv_gui.download.http_errors import RequestFailed, retry
from gpuenv_gui.download.indexes import Sources, without_credentials
from gpuenv_gui.download.transfer import NotDownloaded
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.hosts import host_of
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg, size_text

T = TypeVar("T")
_AT_ONCE = 8
_LARGEST_DOCUMENT = 50_000_000


def fetch_document(
    host: Host, url: str, sources: Sources, origin: Origin = "other", limit: int = _LARGEST_DOCUMENT
) -> bytes:
    """Never cached. Raises DownloadFailure, or OSError for a local file."""
    return fetch_page(host, url, sources, origin, limit)[0]


def fetch_page(
    host: Host, url: str, sources: Sources, origin: Origin = "other", limit: int = _LARGEST_DOCUMENT
) -> tuple[bytes, str]:
    """Also gives the address that answered, which relative links start from."""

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
        [(data, answered)] = all_answers(host, [lambda: retry(attempt, sources, host.cancel)])
        if len(data) > limit:
            raise RequestFailed(msg("it is larger than {size}", size=size_text(limit)), transient=False)
    except RequestFailed as setback:
        name = unquote(without_credentials(url).partition("?")[0].rstrip("/").rpartition("/")[2])
        raise NotDownloaded(Download(url, name, origin=origin), setback) from None
    return data, answered


def _looked_up(host: Host, file: Wheel, sources: Sources) -> Wheel:
    host.cancel.check()
    with contextlib.suppress(RequestFailed, OSError, ValueError):
        if path := local_path(file.url):
            return replace(file, size=file.size or os.path.getsize(path))
        with request(host, sources, "HEAD", file.url) as response:
            if "text/html" not in response.headers.get("Content-Type", ""):
                size = file.size or int(response.headers.get("Content-Length", 0)) or None
                return replace(file, size=size, served_by=host_of(response.url))
    return file


def looked_up(host: Host, files: Sequence[Wheel], sources: Sources) -> tuple[Wheel, ...]:
    """Add the host that really serves each file, and its size where the index lists none."""
    return tuple(all_answers(host, [partial(_looked_up, host, file, sources) for file in files]))


def all_answers(host: Host, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """On daemon threads, which a pool's are not: a silent server must not hold up the program's exit."""
    ended: queue.Queue[tuple[int, T] | Exception] = queue.Queue()
    waiting = list(enumerate(jobs))

    def work() -> None:
        while True:
            try:
                number, job = waiting.pop()
            except IndexError:
                return
            try:
                ended.put((number, job()))
            except Exception as error:  # raised again on the caller's thread
                waiting.clear()
                ended.put(error)

    for _ in range(min(_AT_ONCE, len(jobs))):
        threading.Thread(target=work, daemon=True).start()
    results: dict[int, T] = {}
    while len(results) < len(jobs):
        host.cancel.check()
        with contextlib.suppress(queue.Empty):
            result = ended.get(timeout=0.1)
            if isinstance(result, Exception):
                raise result
            results[result[0]] = result[1]
    return [results[number] for number in range(len(jobs))]
