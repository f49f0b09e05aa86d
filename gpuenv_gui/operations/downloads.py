"""Ways round a download that is slow or has failed."""

import contextlib
from typing import TypeVar

from msgspec.structs import replace

from gpuenv_gui.download.indexes import PYPI, sources_for
from gpuenv_gui.download.proxies import proxy_for
from gpuenv_gui.download.relocate import relocate
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import address_in, mirrors, with_address
from gpuenv_gui.model.download import Detour
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.pack import PackPlan
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations import file_errors

P = TypeVar("P", Plan, PackPlan)
_OF_WHEELS: tuple[Origin, ...] = ("pypi", "torch")


def detours(host: Host, options: IndexOptions, origin: Origin, prefix: str = "") -> list[Detour]:
    """Uses no network. `prefix` is the environment's, which may hold pip settings of its own."""
    if options.offline:
        return []
    found, in_use = [], address_in(options, origin)
    with contextlib.suppress(BadInput):
        sources = sources_for(host, prefix, options)
        in_use = sources.index_url if origin == "pypi" else in_use
        if any(proxy_for(host, sources, url) for url in (in_use or PYPI, PYPI)):
            found.append(Detour(msg("Connect without the proxy"), replace(options, no_proxy=True), "--no-proxy"))
    if origin == "pypi" and (in_use or PYPI).rstrip("/") != PYPI:
        found.append(Detour(msg("Use PyPI itself"), with_address(options, origin, PYPI), f"--index-url {PYPI}"))
    for mirror in mirrors():
        if mirror.origin == origin and mirror.url != (in_use or "").rstrip("/"):
            title = msg("Use the mirror of {name}, in China", name=Text(mirror.title))
            found.append(Detour(title, with_address(options, origin, mirror.url), f"--mirror {mirror.name}"))
    return found


def rerouted(host: Host, plan: Plan, options: IndexOptions) -> Plan:
    """The same files by another way, so the consent given to the plan still holds."""
    return _rerouted(host, plan, options, plan.environment.prefix)


def rerouted_pack(host: Host, plan: PackPlan, options: IndexOptions) -> PackPlan:
    return _rerouted(host, plan, options, "")


def _rerouted(host: Host, plan: P, options: IndexOptions, prefix: str) -> P:
    if options == plan.options or not plan.wheels:
        return plan
    wheels = plan.wheels
    for origin in _OF_WHEELS:
        if (address := address_in(options, origin)) and address != address_in(plan.options, origin):
            with file_errors():
                wheels = relocate(host, wheels, sources_for(host, prefix, options), origin)
    return replace(plan, wheels=wheels, options=options)
