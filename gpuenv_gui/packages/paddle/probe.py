"""What an installed Paddle was built for and what it will load, without importing it."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components, wheel_libraries
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.probe import loading
from gpuenv_gui.probe.package_probe import PackageProbe
from gpuenv_gui.probe.packages import read_required_text

_OPENED = ("cublas", "curand", "cusparse", "cusolver", "cudnn")
_ELF_FILES = ("libs/libphi_gpu.so", "libs/libphi.so", "base/libpaddle.so", "fluid/libpaddle.so", "fluid/core_avx.so")
_PE_FILES = ("base/libpaddle.pyd", "fluid/libpaddle.pyd", "fluid/core_avx.pyd")


def read_build(framework: Framework, environment: Environment) -> Framework:
    text = _build_text(framework)
    cuda, cudnn = (re.search(rf"^{name}_version\s*=\s*'([\d.]+)'", text, re.MULTILINE) for name in ("cuda", "cudnn"))
    framework = replace(framework, cuda_build=bool(cuda), cuda=cuda[1] if cuda else None)
    # Some builds ask pip for an older cuDNN than they were compiled with, and work with it.
    versions = filter(None, (cudnn[1] if cudnn else None, declared_cudnn(framework, environment)))
    return replace(framework, cudnn=min(versions, key=release, default=None))


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    package, windows = Path(framework.site, "paddle"), host.system == "windows"
    paths = (package / name for name in (_PE_FILES if windows else _ELF_FILES))
    binaries = [str(path) for path in paths if disk.isfile(path)]
    if not binaries:
        raise FileNotFoundError(package / ("fluid/core_avx.pyd" if windows else "base/libpaddle.so"))
    loader = loading.start(host, environment, framework, binaries[0])
    uses_wheels = re.search(r"with_pip_cuda_libraries\s*=\s*'ON'", _build_text(framework)) is not None
    if windows:
        binaries = binaries[:1]
        _load_on_windows(host, framework, loader, uses_wheels)
    else:
        for binary in reversed(binaries):
            loader.use_file(binary)
        _load_on_linux(host, framework, loader, uses_wheels)
    framework = loading.with_architectures(framework, *binaries)
    return loading.finish(host, environment, framework, loader, () if uses_wheels else _OPENED)


def _load_on_linux(host: Host, framework: Framework, loader: Loader, uses_wheels: bool) -> None:
    for component in _OPENED:
        if not (soname := loading.soname_for(framework, component)):
            continue
        if uses_wheels:
            wheel = Path(framework.site, components()[component].root_for(framework.cuda or ""), "lib", soname)
            loader.load(soname, first=str(wheel))
        else:
            name = soname[: soname.index(".so") + 3]
            loader.load(name, first=_fallback(host, loader, name))


def _load_on_windows(host: Host, framework: Framework, loader: Loader, uses_wheels: bool) -> None:
    libs = str(Path(framework.site, "paddle", "libs"))
    loader.search.added_folders.append(libs)
    loader.search.path_folders.insert(0, libs)
    if uses_wheels:
        for paths in wheel_libraries(framework.cuda or "", framework.cudnn, "windows").values():
            for path in paths:
                loader.preload(os.path.join(framework.site, path), "framework")
    loader.use_file(loader.opener)
    loading.load_components(host, framework, loader, _OPENED)


def _build_text(framework: Framework) -> str:
    package = Path(framework.site, "paddle")
    return read_text(package / "version.py") or read_required_text(package / "version" / "__init__.py")


def _fallback(host: Host, loader: Loader, name: str) -> str | None:
    """Return the path in the usual toolkit that Paddle tries, for cuDNN alone, when the loader's search fails."""
    if name == "libcudnn.so" and not any(loader.search.copies(name, (loader.opener,))):
        return str(host.system_path("/usr/local/cuda/lib64") / name)
    return None


PROBE = PackageProbe(read_build, resolve)
