"""Reads an index's page of links."""

import contextlib
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import fetch_page
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import DownloadFailure
from gpuenv_gui.model.progress import Origin

Link = dict[str, str]  # an anchor's attributes, with an absolute href


def document_of(page: str) -> str:
    return f"{page}index.html" if local_path(page) and page.endswith("/") else page


def links_on(
    host: Host, page: str, sources: Sources, origin: Origin, absent: tuple[int, ...] = (404,)
) -> dict[str, Link]:
    """Return the links by file name. `absent` are the statuses that mean that there is no such page."""
    try:
        data, answered = fetch_page(host, document_of(page), sources, origin)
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
