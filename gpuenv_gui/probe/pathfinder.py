"""Where NVIDIA's cuda-pathfinder finds a library. CuPy uses it from 14, and PyTorch on Windows from 2.16."""

import os
import re
from collections.abc import Iterable, Iterator

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children, real_key
from gpuenv_gui.knowledge.components import component_of_library, wheel_libraries
from gpuenv_gui.loader.linux_search import Place
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.probe.packages import wheel_sites

_NEWEST_CUDA = "13.0"


def is_installed(environment: Environment) -> bool:
    return environment.distribution("cuda-pathfinder") is not None


def find(
    host: Host, environment: Environment, framework: Framework, name: str, system_copies: Iterable[Place]
) -> Place | None:
    """Return the copy that it opens. `system_copies` are those that the system's loader finds by the bare name."""
    component = component_of_library(name)
    if component is None:
        return None
    for path in taken_from_newer_cuda(host, environment, framework).get(component.name, ()):
        if _stem(os.path.basename(path)) == _stem(name):
            return path, "framework"
    wheel_folder = component.library_folder(framework.cuda or "", host.system)
    early = [os.path.join(site, wheel_folder) for site in _sites(host, environment, framework)]
    if conda := host.environ.get("CONDA_PREFIX"):
        root = os.path.join(conda, "Library") if host.system == "windows" else conda
        early += _library_folders(host, root, component.name)
    late = (
        folder for root in _late_roots(host, component.name) for folder in _library_folders(host, root, component.name)
    )
    return _first(early, name) or next(iter(system_copies), None) or _first(late, name)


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


def _stem(name: str) -> str:
    return re.split(r"\.so|64_|_\d", name)[0].lower()


def _sites(host: Host, environment: Environment, framework: Framework) -> list[str]:
    """Return the site-packages that it searches, which those on PYTHONPATH are not."""
    added = set(map(real_key, host.search_path("PYTHONPATH")))
    return [
        site for site in wheel_sites(environment, framework) if site == environment.site or real_key(site) not in added
    ]


def _late_roots(host: Host, component: str) -> Iterator[str]:
    if component == "cudnn" and (cudnn := host.environ.get("CUDNN_PATH")):
        yield cudnn
    if toolkit := host.environ.get("CUDA_PATH") or host.environ.get("CUDA_HOME"):
        yield toolkit
    if component == "cudnn" and host.system == "windows":
        installed = children(os.path.join(host.program_files, "NVIDIA", "CUDNN"), r"v9\..*")
        yield from map(str, sorted(installed, key=lambda folder: parts(folder.name[1:]), reverse=True))


def _library_folders(host: Host, root: str, component: str) -> list[str]:
    if host.system != "windows":
        folders = ["lib64", "lib"]
    elif component == "cupti":
        folders = ["extras/CUPTI/lib/x64", "extras/CUPTI/lib64", "bin"]
    else:
        folders = ["bin/x64", "bin"]
    return [os.path.join(root, folder) for folder in folders]


def _first(folders: Iterable[str], name: str) -> Place | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next(((path, "framework") for path in paths if disk.isfile(path)), None)
