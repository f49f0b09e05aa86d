"""Where each of an environment's packages came from, which says how another environment can get it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from gpuenv_gui.host import disk
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.safe_reads import children, read_text, read_utf8
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.probe.terminal import with_terminal_variables

_SYSTEM_INSTALLERS = ("debian", "rpm")
_SYSTEM_FOLDERS = ("/usr/lib/", "/usr/lib64/", "/usr/share/")


class Origin(Record, frozen=True):
    package: Distribution
    # "wheel" is a file or an address, "source" a folder or a repository, and "system" conda or a distribution.
    kind: Literal["index", "wheel", "source", "editable", "system"]
    folder: str | None = None  # an editable package's own


class _DirectUrl(msgspec.Struct):
    url: str = ""
    dir_info: dict[str, object] = {}


def origins(host: Host, environment: Environment) -> Iterator[Origin]:
    """Yield each package, but for those on PYTHONPATH, which any other environment sees too."""
    shared = set(map(disk.realpath, with_terminal_variables(host).search_path("PYTHONPATH")))
    sites = {environment.site, *(package.site for package in environment.distributions)}
    links = (read_text(link) or "" for site in sites for link in children(site, r".*\.egg-link"))
    developed = {disk.realpath(lines[0]): Path(*lines[:2]) for text in links if (lines := text.splitlines())}
    for package in environment.distributions:
        if folder := developed.get(package.site):  # by `setup.py develop`
            yield Origin(package, "editable", os.path.normpath(folder))
        elif package.site not in shared or package.site == environment.site:
            yield _origin(package)


def _origin(package: Distribution) -> Origin:
    info = Path(package.site, package.info)
    installer = (read_text(info / "INSTALLER") or "").strip()
    if package.from_conda or installer in _SYSTEM_INSTALLERS or package.site.startswith(_SYSTEM_FOLDERS):
        return Origin(package, "system")
    try:
        direct = msgspec.json.decode(read_utf8(info / "direct_url.json") or "", type=_DirectUrl)
    except msgspec.DecodeError:
        return Origin(package, "index")
    if direct.dir_info.get("editable") and (folder := local_path(direct.url)):
        return Origin(package, "editable", str(folder))
    return Origin(package, "wheel" if direct.url.endswith(".whl") else "source")
