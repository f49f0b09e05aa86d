"""Sends one request, with the user's proxy, certificates and passwords."""

import contextlib
import netrc
import re
import ssl
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth

from gpuenv_gui import __version__
from gpuenv_gui.download.http_errors import RequestFailed, status_error
from gpuenv_gui.download.indexes import Sources, ca_bundle
from gpuenv_gui.download.proxies import proxy_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.text import msg, verbatim

_SECONDS_OF_SILENCE = 30
_MOST_REDIRECTS = 10


@contextlib.contextmanager
def send(
    host: Host, sources: Sources, method: str, url: str, headers: Mapping[str, str] | None = None
) -> Iterator[requests.Response]:
    # Redirects are followed here, so that each server gets its own proxy, password and trust.
    for _ in range(_MOST_REDIRECTS):
        with _translating_errors(None):
            proxy = proxy_for(host, sources, url)
        with (
            _translating_errors(proxy),
            _session(host, sources, url) as session,
            session.request(
                method,
                without_credentials(url),
                headers=headers,
                auth=_credentials(host, sources, url),
                proxies={"all": proxy} if proxy else None,
                timeout=sources.timeout or _SECONDS_OF_SILENCE,
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            if response.status_code >= 400:
                raise status_error(response.status_code, response.headers)
            if not response.is_redirect:
                yield response
                return
            url = urljoin(url, session.get_redirect_target(response))
    raise RequestFailed(msg("the server keeps sending the request elsewhere"), transient=False)


class _SystemTrust(HTTPAdapter):
    """Companies put their certificates in the operating system's store."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, **options, ssl_context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def _session(host: Host, sources: Sources, url: str) -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    session.cert = sources.client_cert
    session.headers.update({"User-Agent": f"gpuenv/{__version__}", "Accept-Encoding": "identity"})
    if _is_trusted(sources, url):
        warnings.filterwarnings("ignore", "Unverified HTTPS request")
        session.verify = False
    elif urlsplit(url).scheme == "https":
        session.mount("https://", _SystemTrust())
        session.verify = ca_bundle(host, sources) or True
    return session


def _is_trusted(sources: Sources, url: str) -> bool:
    """Return whether pip's `trusted-host` says not to check this server's certificate."""
    parts = urlsplit(without_credentials(url))
    return parts.hostname in sources.trusted_hosts or parts.netloc in sources.trusted_hosts


def _credentials(host: Host, sources: Sources, url: str) -> HTTPBasicAuth | None:
    parts = urlsplit(url)
    own = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    found = own or sources.credentials_for(url) or _from_netrc(host, parts.hostname or "")
    return HTTPBasicAuth(found[0].encode(), found[1].encode()) if found else None


def _from_netrc(host: Host, server: str) -> tuple[str, str] | None:
    names = (".netrc", "_netrc") if sys.platform == "win32" else (".netrc",)
    for path in filter(None, (host.environ.get("NETRC"), *(str(host.home / name) for name in names))):
        with contextlib.suppress(OSError, ValueError, netrc.NetrcParseError):
            entry = netrc.netrc(path).authenticators(server)
            return (entry[0] or entry[1] or "", entry[2] or "") if entry else None
    return None


@contextlib.contextmanager
def _translating_errors(proxy: str | None) -> Iterator[None]:
    """Turn the libraries' errors into a RequestFailed. Their own words can hold a proxy's password."""
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ssl.SSLError, ValueError) as error:
        raise _translated(error, proxy) from None


def _translated(error: BaseException, proxy: str | None) -> RequestFailed:
    chain = [error]
    while (deeper := chain[-1].__cause__ or chain[-1].__context__) and deeper not in chain:
        chain.append(deeper)
    said = without_credentials(getattr(chain[-1], "strerror", None) or str(chain[-1])).rstrip(".").replace(". ", "; ")
    server = proxy and proxy.rpartition("@")[2].rpartition("://")[2].rstrip("/")

    def among(*kinds: type[BaseException]) -> bool:
        return any(isinstance(link, kinds) for link in chain)

    if among(ssl.SSLCertVerificationError):
        cause = msg(
            "its certificate is not trusted: if your company inspects traffic, name its certificate in pip's cert "
            "setting"
        )
        return RequestFailed(cause, transient=False)
    if isinstance(error, ValueError):
        cause = msg("its address, or that of the proxy, is malformed") if proxy else msg("its address is malformed")
        return RequestFailed(cause, transient=False)
    if tunnel := re.search(r"Tunnel connection failed: (\d{3})", said):
        return status_error(int(tunnel[1]), {})
    if among(requests.exceptions.ProxyError) or (proxy and among(urllib3.exceptions.NewConnectionError)):
        cause = msg("the proxy {proxy} could not be reached: {cause}", proxy=server, cause=said)
        return RequestFailed(cause, transient=True)
    if among(TimeoutError):
        return RequestFailed(msg("the server has stopped answering"), transient=True)
    if among(urllib3.exceptions.ProtocolError):
        return RequestFailed(msg("the connection broke off"), transient=True)
    return RequestFailed(verbatim(said), transient=True)
