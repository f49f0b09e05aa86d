"""Tells which proxy a request goes through: pip's setting, else the variables, else Windows' own setting."""

import contextlib
import ipaddress
import sys
from urllib.parse import urlsplit

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.system import Host

_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


def proxy_for(host: Host, sources: Sources, url: str) -> str | None:
    if sources.no_proxy:
        return None
    if sources.proxy:
        return _with_scheme(sources.proxy)
    parts = urlsplit(url)
    if any(_covers(entry, url) for entry in _variable(host, "NO_PROXY").replace(",", " ").split()):
        return None
    proxy = _variable(host, f"{parts.scheme}_PROXY") or _variable(host, "ALL_PROXY")
    if sys.platform == "win32" and not proxy:
        from urllib.request import getproxies, proxy_bypass

        proxy = "" if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme, "")
    return _with_scheme(proxy) if proxy else None


def child_variables(host: Host, sources: Sources) -> dict[str, str]:
    """Return the host's variables, changed so that a program such as uv or conda uses the same proxy."""
    if not (sources.no_proxy or sources.proxy):
        return dict(host.environ)
    proxy = _with_scheme(sources.proxy or "")
    chosen = {"NO_PROXY": "*"} if sources.no_proxy else {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    if host.system != "windows":
        chosen |= {name.lower(): value for name, value in chosen.items()}
    return {name: value for name, value in host.environ.items() if name.upper() not in _VARIABLES} | chosen


def _variable(host: Host, name: str) -> str:
    return (host.environ.get(name.lower()) or host.environ.get(name.upper(), "")).strip()


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: str) -> bool:
    parts = urlsplit(url)
    name = parts.hostname or ""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(name) in ipaddress.ip_network(entry, strict=False)
    ending = "." + entry.lower().lstrip("*.")
    return entry == "*" or f".{name}".endswith(ending) or f".{name}:{parts.port}".endswith(ending)
