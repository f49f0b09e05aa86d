"""Mirrors, or a direct connection, for a download that is slow or has failed."""

import contextlib
from typing import TypeVar

from msgspec.structs import replace

from gpuenv_gui.download.indexes import PYPI, sources_for
from gpuenv_gui.download.proxies import proxy_for
from gpuenv_gui.download.relocate import relocate
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import address_in, mirrors, with_address
from gpuenv_gui.model.download import MirrorChoice
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.pack import PackPlan
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.file_errors import file_errors

P = TypeVar("P", Plan, PackPlan)
_WHEEL_ORIGINS: tuple[Origin, ...] = ("pypi", "pytorch")


def fallbacks(host: Host, options: IndexOptions, origin: Origin, prefix: str = "") -> list[MirrorChoice]:
    """List the other ways to download, without using the network. The environment at `prefix` may configure pip."""
    if options.offline:
        return []
    found, in_use = [], address_in(options, origin)
    with contextlib.suppress(BadInput):
        sources = sources_for(host, prefix, options)
        in_use = sources.index_url if origin == "pypi" else in_use
        if any(proxy_for(host, sources, url) for url in (in_use or PYPI, PYPI)):
            found.append(MirrorChoice(msg("Connect without the proxy"), replace(options, no_proxy=True), "--no-proxy"))
    if origin == "pypi" and (in_use or PYPI).rstrip("/") != PYPI:
        found.append(MirrorChoice(msg("Use PyPI itself"), with_address(options, origin, PYPI), f"--index-url {PYPI}"))
    for mirror in mirrors():
        if mirror.origin == origin and mirror.url != (in_use or "").rstrip("/"):
            title = msg("Use the mirror of {name}, in China", name=Text(mirror.title))
            found.append(MirrorChoice(title, with_address(options, origin, mirror.url), f"--mirror {mirror.name}"))
    return found


def rerouted(host: Host, plan: P, options: IndexOptions) -> P:
    """Return the plan with the same files from another source, so that the consent given to it still holds."""
    if options == plan.options or not plan.wheels:
        return plan
    wheels = plan.wheels
    prefix = plan.environment.prefix if isinstance(plan, Plan) else ""
    for origin in _WHEEL_ORIGINS:
        if (address := address_in(options, origin)) and address != address_in(plan.options, origin):
            with file_errors():
                wheels = relocate(host, wheels, sources_for(host, prefix, options), origin)
    return replace(plan, wheels=wheels, options=options)
