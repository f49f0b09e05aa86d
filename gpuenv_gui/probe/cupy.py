"""What an installed CuPy was built for and what it will load, without importing it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.knowledge.components import components, wheel_libraries
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.linux import Loader
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe import loading, pathfinder

# Each is opened when a function first needs it. CuPy's CUDA runtime is linked in.
OPENED = ("nvrtc", "cublas", "cufft", "curand", "cusparse", "cusolver")
_FIRST_CUDA_NEEDING_HEADERS = (12, 2)


def read_build(framework: Framework, environment: Environment) -> Framework:
    settings = read_text(Path(framework.site, "cupy", ".data", "_wheel.json")) or ""
    cuda = re.search(r'"cuda"\s*:\s*"(\d+(?:\.\d+)?)', settings)
    named = re.fullmatch(r"cupy-cuda(\d+)([\dx])", framework.distribution)
    from_name = f"{named[1]}.{named[2]}".removesuffix(".x") if named else None
    return replace(framework, cuda_build=True, cuda=cuda[1] if cuda else from_name)


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    loader = loading.start(host, environment, framework, binary(framework, "cublas*.so"))
    if uses_pathfinder(framework):
        _preload_as_pathfinder(host, environment, framework, loader)
    for name in loading.sonames(framework, OPENED):
        loader.load(name)
    kernels = next(Path(framework.site, "cupy").glob("cuda/cub*.so"), loader.opener)
    framework = replace(framework, architectures=fatbin.architectures(str(kernels)))
    framework = loading.finish(host, environment, framework, loader, opened_by_name(host, environment, framework))
    return with_headers(host, environment, framework)


def binary(framework: Framework, pattern: str) -> Path:
    folder = Path(framework.site, "cupy_backends/cuda/libs")
    if found := next(folder.glob(pattern), None):
        return found
    raise FileNotFoundError(folder / pattern)


def uses_pathfinder(framework: Framework) -> bool:
    return "pathfinder" in (read_text(Path(framework.site, "cupy", "_environment.py")) or "")


def opened_by_name(host: Host, environment: Environment, framework: Framework) -> Collection[str]:
    """Return the components whose wheels CuPy does not open by their paths."""
    return pathfinder.taken_from_newer_cuda(host, environment, framework) if uses_pathfinder(framework) else OPENED


def with_headers(host: Host, environment: Environment, framework: Framework) -> Framework:
    nvrtc = next((library for library in framework.libraries if library.component == "nvrtc"), None)
    needs_headers = nvrtc and nvrtc.version and release(nvrtc.version) >= _FIRST_CUDA_NEEDING_HEADERS
    return replace(framework, lacks_headers=bool(needs_headers) and not _has_headers(host, environment, framework))


def _preload_as_pathfinder(host: Host, environment: Environment, framework: Framework, loader: Loader) -> None:
    if not pathfinder.is_installed(environment):
        return
    for component, paths in wheel_libraries(framework.cuda or "", None).items():
        for name in map(os.path.basename, paths if component != "cudart" else ()):
            if place := pathfinder.find(host, environment, framework, name, loader.search.copies(name, ())):
                loader.preload(*place)


def _has_headers(host: Host, environment: Environment, framework: Framework) -> bool:
    return any(disk.isfile(Path(root, "include", "cuda_fp16.h")) for root in _roots(host, environment, framework))


def _roots(host: Host, environment: Environment, framework: Framework) -> Iterator[str | Path]:
    yield Path(framework.site, components()["cudart"].root_for(framework.cuda or ""))
    prefix = Path(environment.prefix)
    yield from (prefix, prefix / "Library", *prefix.glob("targets/*"), host.system_path("/usr/local/cuda"))
    yield from filter(None, map(host.environ.get, ("CUDA_PATH", "CUDA_HOME")))
    if nvcc := host.which("nvcc"):
        yield Path(nvcc).parent.parent
