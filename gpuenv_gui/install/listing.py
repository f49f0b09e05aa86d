"""Lists the releases of a package that the user's sources have wheels of."""

import contextlib
import os

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import links_on
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import DownloadFailure
from gpuenv_gui.plan.prebuilt import accepted_tags


def file_names(host: Host, sources: Sources, name: str) -> list[str]:
    """Return the files that are listed for the package. As with pip, only the main index has to answer."""
    pages = [f"{url.rstrip('/')}/{name}/" for url in filter(None, (sources.index_url, *sources.extra_urls))]
    names = [*links_on(host, pages[0], sources, "pypi")] if pages else []
    for place in (*pages[1:], *sources.find_links):
        with contextlib.suppress(DownloadFailure, OSError):
            folder = local_path(place) if place in sources.find_links else None
            names += os.listdir(folder) if folder and os.path.isdir(folder) else links_on(host, place, sources, "pypi")
    return names


def releases_among(files: list[str], name: str, target: Target) -> list[Version]:
    """Return the final releases that have a wheel for the target, oldest first."""
    accepted, found = accepted_tags(target, ""), set()
    for file in files:
        with contextlib.suppress(InvalidWheelFilename, InvalidVersion):
            named, version, _, tags = parse_wheel_filename(file)
            if named == name and not version.is_prerelease and not accepted.isdisjoint(tags):
                found.add(version)
    return sorted(found)
