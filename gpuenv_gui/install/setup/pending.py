"""Keeps a set-up that waits for a driver, or that was cut off, so that it outlasts a restart."""

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.durable import write_atomically
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.record import UnreadableRecord, decode, encode
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.probe.settings_files import read_settings


def waiting(host: Host) -> SetupRequest | None:
    with contextlib.suppress(UnreadableRecord):
        return decode((read_settings(_path(host)) or "").encode(errors="replace"), SetupRequest)
    return None


def remember(host: Host, request: SetupRequest) -> None:
    """Save the request, without its passwords."""
    options = request.options
    addresses = {name: getattr(options, name) for name in ("index_url", "torch_mirror", "conda_mirror")}
    addresses = {name: without_credentials(address) for name, address in addresses.items() if address}
    links = (without_credentials(link) if "://" in link else os.path.abspath(link) for link in options.find_links)
    options = replace(options, find_links=tuple(links), **addresses)
    host.state_folder.mkdir(parents=True, exist_ok=True)
    write_atomically(_path(host), encode(replace(request, options=options)))


def forget(host: Host) -> None:
    _path(host).unlink(missing_ok=True)


def _path(host: Host) -> Path:
    return host.state_folder / "setup.json"
