"""Tells where wheels come from: the user's options, else their pip configuration, which uv does not read."""

import os
import re
import sys
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from gpuenv_gui.download.pip_settings import pip_settings
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import msg

PYPI = "https://pypi.org/simple"
# A set-up passes on in these variables what a project says of its indexes and pip has no setting for.
PACKAGE_INDEXES, FIRST_INDEX = "_GPUENV_PACKAGE_INDEXES", "_GPUENV_FIRST_INDEX"
_LARGEST_NUMBER = 86_400


class Sources(Record, frozen=True):
    """The addresses may hold passwords: show them only through `without_credentials`."""

    index_url: str | None  # None when no index is to be asked
    extra_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    proxy: str | None = None
    no_proxy: bool = False
    client_cert: str | None = None
    timeout: float | None = None  # seconds of silence after which a connection is given up
    retries: int | None = None
    torch_mirror: str | None = None
    conda_mirror: str | None = None
    cache: str | None = None  # a folder in which several runs of the resolver share what they have fetched
    package_indexes: tuple[tuple[str, str], ...] = ()  # these two as in Project
    first_index: bool = False

    @property
    def name(self) -> str:
        return without_credentials(self.index_url or ", ".join(self.find_links))

    def credentials_for(self, url: str) -> tuple[str, str] | None:
        """Return the name and password that were given for this very server."""
        server = attrgetter("scheme", "hostname", "port")
        places = (self.index_url, *self.extra_urls, *self.find_links, self.torch_mirror, self.conda_mirror)
        for source in map(urlsplit, filter(None, (*places, *dict(self.package_indexes).values()))):
            if source.username and server(source) == server(urlsplit(url)):
                return unquote(source.username), unquote(source.password or "")
        return None


def sources_for(host: Host, prefix: str, options: IndexOptions) -> Sources:
    settings = pip_settings(host, prefix)
    links = [_checked_folder(link) for link in options.find_links]
    index: str | None
    extras = []
    if options.index_url is not None:
        index = checked_index(options.index_url)
    else:
        uv_index = host.environ.get("UV_DEFAULT_INDEX") or host.environ.get("UV_INDEX_URL")
        no_index = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
        index = None if no_index else checked_index(settings.get("index-url") or uv_index or PYPI)
        # pip passes over a local folder that is gone; uv would stop.
        extras = [url for url in map(_checked_address, settings.get("extra-index-url", "").split()) if exists(url)]
        links += filter(exists, map(_checked_address, settings.get("find-links", "").split()))
    if options.offline:
        index, links = None, list(filter(local_path, links))
    if index is None and not links:
        raise BadInput(msg("With no package index to ask, a folder of wheels is needed: give one with --find-links."))
    tied = (pair.partition("=") for pair in host.environ.get(PACKAGE_INDEXES, "").split())
    return replace(
        _connection(settings, options),
        index_url=index,
        extra_urls=tuple(extras) if index else (),
        find_links=tuple(links),
        package_indexes=tuple((name, checked_index(url)) for name, _, url in tied) if index else (),
        first_index=FIRST_INDEX in host.environ,
    )


def connection_for(host: Host, options: IndexOptions, prefix: str = "") -> Sources:
    """Return the proxy, certificates and time limits alone, for files that come from no package index."""
    return _connection(pip_settings(host, prefix), options)


def _connection(settings: dict[str, str], options: IndexOptions) -> Sources:
    retries = _number(settings, "retries")
    return Sources(
        None,
        trusted_hosts=tuple(settings.get("trusted-host", "").split()),
        cert=_certificate(settings, "cert"),
        proxy=None if options.no_proxy else settings.get("proxy") or None,
        no_proxy=options.no_proxy,
        client_cert=_certificate(settings, "client-cert"),
        timeout=_number(settings, "timeout") or _number(settings, "default-timeout") or None,
        retries=None if retries is None else int(retries),
        torch_mirror=options.torch_mirror and checked_index(options.torch_mirror),
        conda_mirror=options.conda_mirror and checked_index(options.conda_mirror),
    )


def _certificate(settings: dict[str, str], name: str) -> str | None:
    path = os.path.expanduser(settings.get(name, ""))
    if path and not os.path.exists(path):
        raise BadInput(msg("The certificate file {path}, named in pip's settings, does not exist.", path=path))
    return path or None


def _number(settings: dict[str, str], name: str) -> float | None:
    if not (text := settings.get(name)):
        return None
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", text):
        raise BadInput(msg("pip's setting {name} must be a number, and is “{value}”.", name=name, value=text))
    return min(float(text), _LARGEST_NUMBER)


def exists(address: str) -> bool:
    """Return whether a local path exists. An address on the network is assumed to."""
    path = local_path(address)
    return path is None or os.path.exists(path)


def _checked_address(address: str) -> str:
    """Return the path with ~ expanded, or the URL if it is well formed."""
    return checked_index(address) if "://" in address else os.path.expanduser(address)


def _checked_folder(link: str) -> str:
    link = _checked_address(link)
    if link.endswith(".whl"):
        raise BadInput(msg("{path} is a wheel: give the folder that holds it.", path=without_credentials(link)))
    if not exists(link):
        raise BadInput(msg("The folder of wheels {path} does not exist.", path=link))
    return link if "://" in link else os.path.abspath(link)


def checked_index(address: str) -> str:
    address = address.strip()
    if os.path.isdir(address):
        return Path(address).resolve().as_uri()
    try:
        parts = urlsplit(address)
        valid = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        valid = False
    if not valid or (parts.scheme != "file" and len(address.split()) > 1):
        shown = address.rpartition("@")[2]  # malformed, so a password could be anywhere before that
        raise BadInput(
            msg("“{address}” is not a package index address such as {example}.", address=shown, example=PYPI)
        )
    if sys.platform == "win32" and (path := local_path(address)):
        return Path(os.path.abspath(path)).as_uri()
    return address


def ca_bundle(host: Host, sources: Sources) -> str | None:
    """Return the file of certificates that the user has named. Windows' own check reads none of these variables."""
    named = (host.environ.get(name, "") for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"))
    return sources.cert or next(filter(os.path.isfile, named), None)
