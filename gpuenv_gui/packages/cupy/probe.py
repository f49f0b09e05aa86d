"""What an installed CuPy was built for and what it will load, without importing it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe import loading, pathfinder
from gpuenv_gui.probe.package_probe import PackageProbe

# Each is opened when a function first needs it. CuPy's CUDA runtime is linked in.
_OPENED = ("nvrtc", "cublas", "cufft", "curand", "cusparse", "cusolver")
_FIRST_CUDA_NEEDING_HEADERS = (12, 2)


def read_build(framework: Framework, environment: Environment) -> Framework:
    settings = read_text(Path(framework.site, "cupy", ".data", "_wheel.json")) or ""
    cuda = re.search(r'"cuda"\s*:\s*"(\d+(?:\.\d+)?)', settings)
    named = re.fullmatch(r"cupy-cuda(\d+)([\dx])", framework.distribution)
    from_name = f"{named[1]}.{named[2]}".removesuffix(".x") if named else None
    return replace(framework, cuda_build=True, cuda=cuda[1] if cuda else from_name)


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    suffix = loading.extension_suffix(host)
    pattern = Path(framework.site, f"cupy_backends/cuda/libs/cublas*{suffix}")
    if not (openers := loading.files_matching(pattern)):
        raise FileNotFoundError(pattern)
    loader = loading.start(host, environment, framework, openers[0])
    if host.system == "windows" and (toolkit := host.environ.get("CUDA_PATH") or _toolkit_on_path(host)):
        loader.search.added_folders += [os.path.join(toolkit, "bin"), os.path.join(toolkit, "bin", "x64")]
    by_name: Collection[str] = _OPENED
    if "pathfinder" in (read_text(Path(framework.site, "cupy", "_environment.py")) or ""):  # from CuPy 14
        names = pathfinder.cuda_names(host, framework, without=None if host.system == "windows" else "cudart")
        pathfinder.preload(host, environment, framework, loader, names)
        by_name = pathfinder.taken_from_newer_cuda(host, environment, framework)
    loading.load_components(host, framework, loader, _OPENED, loader.search.python_order)
    kernels = loading.files_matching(Path(framework.site, f"cupy/cuda/cub*{suffix}")) or [loader.opener]
    framework = loading.finish(host, environment, loading.with_architectures(framework, kernels[0]), loader, by_name)
    return replace(framework, lacks_headers=_lacks_headers(host, environment, framework))


def _lacks_headers(host: Host, environment: Environment, framework: Framework) -> bool:
    nvrtc = next((library for library in framework.libraries if library.component == "nvrtc"), None)
    if not (nvrtc and nvrtc.version and release(nvrtc.version) >= _FIRST_CUDA_NEEDING_HEADERS):
        return False
    return not any(disk.isfile(Path(root, "include", "cuda_fp16.h")) for root in _roots(host, environment, framework))


def _toolkit_on_path(host: Host) -> Path | None:
    nvcc = host.which("nvcc")
    return Path(nvcc).parent.parent if nvcc else None


def _roots(host: Host, environment: Environment, framework: Framework) -> Iterator[str | Path]:
    yield Path(framework.site, components()["cudart"].root_for(framework.cuda or ""))
    prefix = Path(environment.prefix)
    yield from (prefix, prefix / "Library", *children(prefix / "targets"), host.system_path("/usr/local/cuda"))
    yield from filter(None, map(host.environ.get, ("CUDA_PATH", "CUDA_HOME")))
    if toolkit := _toolkit_on_path(host):
        yield toolkit


PROBE = PackageProbe(read_build, resolve)
