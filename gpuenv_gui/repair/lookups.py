"""Small requests: a document, or a file's size. A cancel ends the wait for them at once."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar
from urllib.parse import unquote

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg, size_text
from gpuenv_gui.repair.indexes import Sources, local_path, without_credentials
from gpuenv_gui.repair.network import request
from gpuenv_gui.repair.setbacks import Setback, persist
from gpuenv_gui.repair.transfer import not_downloaded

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
        [(data, answered)] = all_answers(host, [lambda: persist(attempt, sources, host.cancel)])
        if len(data) > limit:
            raise Setback(msg("it is larger than {size}", size=size_text(limit)), passing=False)
    except Setback as setback:
        name = unquote(without_credentials(url).partition("?")[0].rstrip("/").rpartition("/")[2])
        raise not_downloaded(Download(url, name, origin=origin), setback) from None
    return data, answered


def _remote_size(host: Host, url: str, sources: Sources) -> int | None:
    """For an index that lists no sizes."""
    host.cancel.check()
    with contextlib.suppress(Setback, OSError, KeyError, ValueError):
        if path := local_path(url):
            return os.path.getsize(path)
        with request(host, sources, "HEAD", url) as response:
            is_web_page = "text/html" in response.headers.get("Content-Type", "")
            return None if is_web_page else int(response.headers["Content-Length"]) or None
    return None


def remote_sizes(host: Host, urls: Sequence[str], sources: Sources) -> list[int | None]:
    return all_answers(host, [partial(_remote_size, host, url, sources) for url in urls])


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
