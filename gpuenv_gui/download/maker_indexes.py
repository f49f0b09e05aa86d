"""Opens a framework maker's index to the resolver, for that maker's own packages alone.

Such an index also lists NumPy, NVIDIA's wheels and more, with links to other hosts. Those are to come from the user's.
"""

import html
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import Link, document_of, links_on
from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import PYTORCH, is_flat
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.record import Record
from gpuenv_gui.packages.makers import own_packages

_SECONDS_OF_SILENCE = 15
_LINK_ATTRIBUTES = ("href", "data-requires-python", "data-core-metadata", "data-dist-info-metadata", "data-yanked")


class MakerIndex(Record, frozen=True):
    url: str  # the mirror's, if one stands in for it; it may hold a password
    packages: tuple[str, ...]
    flat: bool
    origin: Origin

    @property
    def name(self) -> str:
        return without_credentials(self.url)


def makers_of(proposal: Proposal, sources: Sources) -> list[MakerIndex]:
    makers = []
    for url in dict.fromkeys((*proposal.index_urls, *proposal.find_links)):
        origin: Origin = "pytorch" if url.startswith(PYTORCH) else "other"
        maker = MakerIndex(url, own_packages(url), url in proposal.find_links, origin)
        if origin == "pytorch" and sources.torch_mirror:
            flat = is_flat(sources.torch_mirror)
            mirrored = sources.torch_mirror.rstrip("/") + url.removeprefix(PYTORCH)
            maker = replace(maker, url=f"{mirrored}/" if flat else mirrored, flat=flat)
        makers.append(maker)
    return makers


def own_pages(host: Host, maker: MakerIndex, sources: Sources, page_file: Path) -> list[str]:
    """Return pages of links to the maker's own files, and to no others. Raises DownloadFailure."""
    # Many networks drop what is sent to these servers, and a build from PyPI may then serve instead.
    sources = replace(sources, retries=1, timeout=sources.timeout or _SECONDS_OF_SILENCE)
    if maker.flat:
        links = links_on(host, maker.url, sources, maker.origin)
        own = [link for name, link in links.items() if canonicalize_name(name.partition("-")[0]) in maker.packages]
        page_file.write_text("\n".join(map(_anchor, own)), encoding="utf-8")
        return [page_file.as_uri()]
    # The pages themselves and no copy, so that the resolver learns a mirror's password without it being saved.
    pages = [f"{maker.url.rstrip('/')}/{name}/" for name in maker.packages]
    # PyTorch's server says 403 of a page that it lacks. Of the framework's own page, that is a refusal.
    jobs = [
        partial(links_on, host, page, sources, maker.origin, (404,) if page == pages[0] else (403, 404))
        for page in pages
    ]
    return [document_of(page) for page, links in zip(pages, run_parallel(host, jobs), strict=True) if links]


def _anchor(link: Link) -> str:
    attributes = (f'{name}="{html.escape(link[name])}"' for name in _LINK_ATTRIBUTES if name in link)
    return f"<a {' '.join(attributes)}></a>"
