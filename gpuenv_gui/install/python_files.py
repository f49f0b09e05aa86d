"""Gives an embedded Python the headers and import libraries that it lacks, from the same release's NuGet package."""

import os
import re
import zipfile
import zlib
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.download.downloader import cached_path, download_files
from gpuenv_gui.download.http import request
from gpuenv_gui.download.http_errors import RequestFailed
from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.download.publishers import impatient, mirrored
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers import require_changeable
from gpuenv_gui.install.toolkit.archives import safe_parts
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.hosts import host_of
from gpuenv_gui.model.plan import IndexOptions, Plan, Wheel
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.python_files import nuget_package

_NUGET = "https://api.nuget.org/v3-flatcontainer"
_WANTED = r"tools/(include/.+\.h|libs/[^/]+\.lib)"
_LARGEST_TOTAL = 50_000_000


def with_python_files(host: Host, plan: Plan, options: IndexOptions) -> Plan:
    """Add those files to the plan if a package needs them. If they can't be had, the rest of the plan stands."""
    if plan.recover or (package := nuget_package(plan.environment)) is None:
        return plan
    require_changeable(plan.environment)
    found = _find(host, plan.environment, package, options)
    if isinstance(found, Wheel):
        return replace(plan, python_files=found, options=options)
    text = msg(
        "Python's headers are in {file}, which can't be had: {cause}. Download it from nuget.org/packages/{name}, and "
        "name its folder with --find-links.",
        file=_filename(*package),
        name=package[0],
        cause=found,
    )
    if not plan.steps:
        raise Failure(text)
    return replace(plan, notes=(*plan.notes, text))


def python_files(host: Host, plan: Plan, on_progress: OnProgress) -> dict[str, bytes]:
    """Download the plan's package, and return the files to add, by their paths from site-packages."""
    if (package := plan.python_files) is None:
        return {}
    environment = plan.environment
    download = Download(package.url, package.filename, size=package.size)
    [path] = download_files(host, [download], connection_for(host, plan.options, environment.prefix), on_progress)
    files = _read(path)
    library = "libs/python{}{}".format(*package.version.split("."))
    if "include/Python.h" not in files or not any(re.fullmatch(rf"{library}t?\.lib", name) for name in files):
        if path.is_relative_to(host.download_folder):
            path.unlink()  # or every later try would take it again
        text = msg("{file} does not hold this Python's headers and library, so nothing was changed.", file=path.name)
        raise Failure(text)
    top = os.path.relpath(os.path.realpath(environment.prefix), environment.site)
    return {os.path.join(top, name): content for name, content in files.items()}


def _filename(name: str, version: str) -> str:
    return f"{name}.{version}.nupkg"


def _find(host: Host, environment: Environment, package: tuple[str, str], options: IndexOptions) -> Wheel | Text:
    """Return the package's file, or else why it can't be had."""
    (name, version), filename = package, _filename(*package)
    sources = impatient(connection_for(host, options, environment.prefix))
    remote = Wheel(name, version, mirrored(host, f"{_NUGET}/{name}/{version}/{filename}", sources), filename)
    for path in (*(Path(folder, filename) for folder in options.find_links), cached_path(host, remote)):
        if os.path.isfile(path):
            return replace(remote, url=path.absolute().as_uri(), size=path.stat().st_size)
    if options.offline:
        return msg("this command is offline")
    try:
        with request(host, sources, "HEAD", remote.url) as response:
            size = response.headers.get("Content-Length", "")
            return replace(remote, size=int(size) if size.isdecimal() else None, served_by=host_of(response.url))
    except RequestFailed as failed:
        return failed.cause


def _read(package: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(package) as archive:
            entries = [entry for entry in archive.infolist() if re.fullmatch(_WANTED, entry.filename)]
            if sum(entry.file_size for entry in entries) > _LARGEST_TOTAL or not all(
                safe_parts(entry.filename) for entry in entries
            ):
                return {}
            return {entry.filename.removeprefix("tools/"): archive.read(entry) for entry in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return {}
