"""Follows NVIDIA's cuda-pathfinder, which some frameworks use to find and load their libraries."""

import os
import re
from collections.abc import Iterable, Iterator

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import Component, component_of_library, wheel_libraries
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.loader.search import Place
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.probe.packages import wheel_sites

_NEWEST_CUDA = "13.0"
# These open companions by name, so on Windows pathfinder adds their folders to those that are searched.
_WITH_COMPANIONS = ("nvrtc", "cudnn")


def cuda_names(host: Host, framework: Framework, without: str | None = None) -> list[str]:
    """Return the names of the libraries of the framework's CUDA, in loading order. `without` is a component."""
    libraries = wheel_libraries(framework.cuda or "", None, host.system)
    return [os.path.basename(path) for component, paths in libraries.items() if component != without for path in paths]


def preload(host: Host, environment: Environment, framework: Framework, loader: Loader, names: Iterable[str]) -> None:
    """Load those of the names that are NVIDIA's libraries, if pathfinder is installed."""
    if environment.distribution("cuda-pathfinder") is None:
        return
    newer = taken_from_newer_cuda(host, environment, framework)
    sites = _sites(host, environment, framework)
    for name in dict.fromkeys(names):
        component = component_of_library(name)
        if component is None:
            continue
        early = [path for path in newer.get(component.name, ()) if _stem(path) == _stem(name)]
        early += [os.path.join(folder, name) for folder in _early_folders(host, framework, sites, component)]
        late = (os.path.join(folder, name) for folder in _late_folders(host, component.name))
        place = _first_file(early) or next(loader.search.copies(name), None) or _first_file(late)
        if place is None:
            continue
        path, found_by = place
        loader.preload(path, found_by, "safe" if found_by == "framework" else "plain")
        if found_by == "framework" and component.name in _WITH_COMPANIONS:
            loader.search.added_folders.append(os.path.dirname(path))
            loader.search.path_folders.append(os.path.dirname(path))


def taken_from_newer_cuda(host: Host, environment: Environment, framework: Framework) -> dict[str, list[str]]:
    """Return, by component, the files of CUDA 13's wheels that it opens for a framework that needs an older CUDA.

    It is not told which CUDA is wanted, and tries the newest first.
    """
    if major(framework.cuda or "") >= major(_NEWEST_CUDA):
        return {}
    sites = _sites(host, environment, framework)
    found = {
        component: [path for site in sites for file in files if disk.isfile(path := os.path.join(site, file))]
        for component, files in wheel_libraries(_NEWEST_CUDA, None, host.system).items()
    }
    return {component: paths for component, paths in found.items() if paths}


def _stem(path: str) -> str:
    return re.split(r"\.so|64_|_\d", os.path.basename(path))[0].lower()


def _sites(host: Host, environment: Environment, framework: Framework) -> list[str]:
    """Return the site-packages that it searches, which those on PYTHONPATH are not."""
    added = set(map(real_key, host.search_path("PYTHONPATH")))
    return [
        site for site in wheel_sites(environment, framework) if site == environment.site or real_key(site) not in added
    ]


def _early_folders(host: Host, framework: Framework, sites: list[str], component: Component) -> Iterator[str]:
    """Yield the folders that it tries before the system's own search."""
    yield from (os.path.join(site, component.library_folder(framework.cuda or "", host.system)) for site in sites)
    if conda := host.environ.get("CONDA_PREFIX"):
        root = os.path.join(conda, "Library") if host.system == "windows" else conda
        yield from _library_folders(host, root, component.name)


def _late_folders(host: Host, component: str) -> Iterator[str]:
    """Yield the folders that it tries after the system's own search."""
    if component == "cudnn" and (cudnn := host.environ.get("CUDNN_PATH")):
        yield from _library_folders(host, cudnn, component)
    if toolkit := host.environ.get("CUDA_PATH") or host.environ.get("CUDA_HOME"):
        yield from _library_folders(host, toolkit, component)
    if component == "cudnn" and host.system == "windows":
        installed = children(os.path.join(host.program_files, "NVIDIA", "CUDNN"), r"v9\..*")
        for root in sorted(installed, key=lambda folder: parts(folder.name[1:]), reverse=True):
            yield from _library_folders(host, str(root), component)


def _library_folders(host: Host, root: str, component: str) -> list[str]:
    if host.system != "windows":
        folders = ["lib64", "lib"]
    elif component == "cupti":
        folders = ["extras/CUPTI/lib/x64", "extras/CUPTI/lib64", "bin"]
    else:
        folders = ["bin/x64", "bin"]
    return [os.path.join(root, folder) for folder in folders]


def _first_file(paths: Iterable[str]) -> Place | None:
    return next(((path, "framework") for path in paths if disk.isfile(path)), None)
