"""Reads the lists of files on the servers of those who publish prebuilt wheels."""

import re
from email.parser import BytesHeaderParser
from urllib.parse import urldefrag

import msgspec
from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources, checked_index
from gpuenv_gui.download.lookups import fetch_document, links_on
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import PYTORCH, is_flat
from gpuenv_gui.knowledge.publishers import Publisher
from gpuenv_gui.model.errors import DownloadFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import msg

MIRROR = "GPUENV_PUBLISHER_MIRROR"
_SECONDS_OF_SILENCE = 8  # many networks drop what is sent to these servers, and there are other ways to go on
_RELEASES_A_PAGE, _MOST_PAGES = 100, 3


class _Asset(Record, frozen=True):
    name: str
    browser_download_url: str
    size: int | None = None
    digest: str | None = None


class _Release(Record, frozen=True):
    assets: tuple[_Asset, ...] = ()


class _SavedReleases(Record, frozen=True):
    releases: list[_Release]


def listed_files(host: Host, publisher: Publisher, address: str, sources: Sources) -> list[Wheel]:
    """Return the files at one of the publisher's addresses, without names or versions. Raises DownloadFailure."""
    sources = impatient(sources)
    if publisher.layout == "releases":
        assets = _assets(host, mirrored(host, address, sources), sources)
        links = [(asset.name, asset.browser_download_url, asset.digest or "", asset.size) for asset in assets]
    else:
        # Servers on S3 say 403 of a page that they lack.
        page = links_on(host, mirrored(host, address, sources), sources, "other", (403, 404))
        links = [(name, *urldefrag(link["href"]), None) for name, link in page.items() if "data-yanked" not in link]
    files = []
    for name, url, digest, size in links:
        sha256 = re.fullmatch(r"sha256[:=]([0-9a-f]{64})", digest)
        if re.fullmatch(r"https?://\S+", url):
            url = without_credentials(mirrored(host, url, sources))
            files.append(Wheel("", "", url, name, sha256[1] if sha256 else None, size))
    return files


def requirements_of(host: Host, wheel: Wheel, sources: Sources) -> list[str]:
    """Return what the wheel requires, from the metadata that its index serves beside it. Raises DownloadFailure."""
    try:
        metadata = fetch_document(host, f"{wheel.url}.metadata", impatient(sources))
    except DownloadFailure as failure:
        if failure.status in (403, 404):
            return []
        raise
    return BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", [])


def _assets(host: Host, address: str, sources: Sources) -> list[_Asset]:
    assets: list[_Asset] = []
    for page in range(1, _MOST_PAGES + 1):
        query = "" if address.endswith(".json") else f"?per_page={_RELEASES_A_PAGE}&page={page}"
        try:
            listing = msgspec.json.decode(
                fetch_document(host, address + query, sources), type=list[_Release] | _SavedReleases
            )
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise DownloadFailure(msg("its answer is not a list of releases"), "other") from None
        releases = listing if isinstance(listing, list) else listing.releases
        assets += [asset for release in releases for asset in release.assets]
        if not query or len(releases) < _RELEASES_A_PAGE:
            break
    return assets


def impatient(sources: Sources) -> Sources:
    return replace(sources, retries=0, timeout=sources.timeout or _SECONDS_OF_SILENCE)


def mirrored(host: Host, url: str, sources: Sources) -> str:
    """Return the address on the user's mirror, which has a folder for each server."""
    if url.startswith(PYTORCH) and (mirror := sources.torch_mirror):
        path = url.removeprefix(PYTORCH)
        is_listing = path.endswith("/")
        return mirror.rstrip("/") + (re.sub(r"[^/]+/$", "", path) if is_listing and is_flat(mirror) else path)
    if not (typed := host.environ.get(MIRROR)):
        return url
    mirror = checked_index(typed).rstrip("/")
    is_there = without_credentials(url).startswith(f"{without_credentials(mirror)}/")
    return url if is_there else f"{mirror}/{url.partition('://')[2]}"
