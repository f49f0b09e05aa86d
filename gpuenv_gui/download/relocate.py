"""Finds a plan's very files on a mirror, so that neither the plan nor what has been downloaded is lost."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import urldefrag

from msgspec.structs import replace

from gpuenv_gui.download.downloader import cached_path
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import links_on
from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import PYTORCH, is_flat
from gpuenv_gui.knowledge.publishers import is_published_apart
from gpuenv_gui.model.errors import IndexFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.makers import own_packages


def relocate(host: Host, wheels: Sequence[Wheel], sources: Sources, origin: Origin) -> tuple[Wheel, ...]:
    """Return the wheels at the mirror's addresses, where it has them. Each keeps its first index's checksum."""
    mirror = (sources.torch_mirror if origin == "pytorch" else sources.index_url) or ""
    indexed = [wheel for wheel in wheels if not is_published_apart(wheel)]
    variant = next((wheel.version.partition("+")[2] for wheel in indexed if "+cu" in wheel.version), "")
    base = f"{mirror.rstrip('/')}/{variant}" if origin == "pytorch" else mirror.rstrip("/")
    wanted = [wheel for wheel in indexed if not local_path(wheel.url) and not cached_path(host, wheel).exists()]
    if origin == "pytorch":  # such a mirror lists NVIDIA's wheels too, with links to other hosts
        wanted = [wheel for wheel in wanted if wheel.name in own_packages(PYTORCH)]
    pages = {wheel: f"{base}/" if is_flat(mirror) else f"{base}/{wheel.name}/" for wheel in wanted}
    distinct = list(dict.fromkeys(pages.values()))
    absent = (403, 404) if origin == "pytorch" else (404,)  # as PyTorch's own says "none"
    listings = run_parallel(host, [partial(links_on, host, page, sources, origin, absent) for page in distinct])
    moved = {}
    for wheel, page in pages.items():
        url, label = urldefrag(listings[distinct.index(page)].get(wheel.filename, {}).get("href", ""))
        if url and not (wheel.sha256 and label.startswith("sha256=") and label != f"sha256={wheel.sha256}"):
            moved[wheel] = replace(wheel, url=without_credentials(url), served_by=None)
    if wanted and not moved:
        text = msg("{index} has none of the files that are still needed.", index=without_credentials(mirror))
        raise IndexFailure(text, origin)
    return tuple(moved.get(wheel, wheel) for wheel in wheels)
