"""The way into the network stack, which is slow to import and so is loaded at the first request."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.system import Host

if TYPE_CHECKING:
    from requests import Response


def request(
    host: Host, sources: Sources, method: str, url: str, headers: Mapping[str, str] | None = None
) -> AbstractContextManager["Response"]:
    """Send a request. Raises RequestFailed, also for what goes wrong while the body is read."""
    from gpuenv_gui.download.connection import send

    return send(host, sources, method, url, headers)
