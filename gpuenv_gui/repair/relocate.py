"""Finds a plan's very files on a mirror, so that neither the plan nor what has been downloaded is lost."""

import html
import re
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import is_flat
from gpuenv_gui.model.errors import DownloadFailure, IndexFailure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg
from gpuenv_gui.repair.download import cached_path
from gpuenv_gui.repair.indexes import Sources, local_path, without_credentials
from gpuenv_gui.repair.lookups import all_answers, fetch_page


def relocate(host: Host, wheels: Sequence[Wheel], sources: Sources, origin: Origin) -> tuple[Wheel, ...]:
    """A file that the mirror lacks keeps its address. Each keeps the checksum that its first index gave."""
    mirror = (sources.torch_mirror if origin == "torch" else sources.index_url) or ""
    variant = next((each.version.partition("+")[2] for each in wheels if "+cu" in each.version), "")
    base = f"{mirror.rstrip('/')}/{variant}" if origin == "torch" else mirror.rstrip("/")
    wanted = [each for each in wheels if not local_path(each.url) and not cached_path(host, each).exists()]
    pages = {each: f"{base}/" if is_flat(mirror) else f"{base}/{each.name}/" for each in wanted}
    distinct = list(dict.fromkeys(pages.values()))
    listings = all_answers(host, [partial(_links, host, page, sources, origin) for page in distinct])
    moved = {}
    for wheel, page in pages.items():
        url, label = urldefrag(listings[distinct.index(page)].get(wheel.filename, ""))
        if url and not (wheel.sha256 and label.startswith("sha256=") and label != f"sha256={wheel.sha256}"):
            moved[wheel] = replace(wheel, url=without_credentials(url))
    if wanted and not moved:
        text = msg("{index} has none of the files that are still needed.", index=without_credentials(mirror))
        raise IndexFailure(text, origin)
    return tuple(moved.get(each, each) for each in wheels)


def _links(host: Host, page: str, sources: Sources, origin: Origin) -> dict[str, str]:
    """By file name."""
    try:
        data, answered = fetch_page(host, f"{page}index.html" if local_path(page) else page, sources, origin)
    except FileNotFoundError:
        return {}
    except DownloadFailure as failure:
        if failure.status == 404 or (failure.status == 403 and origin == "torch"):  # as PyTorch's own says "none"
            return {}
        raise
    found = re.findall(r"""href\s*=\s*["']([^"'\[\]]+)""", data.decode(errors="replace"), re.IGNORECASE)
    urls = (urljoin(answered, html.unescape(each)) for each in found)
    schemes = ("http", "https", urlsplit(page).scheme)
    return {unquote(urlsplit(url).path.rpartition("/")[2]): url for url in urls if urlsplit(url).scheme in schemes}
