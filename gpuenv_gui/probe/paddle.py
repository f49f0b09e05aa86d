"""What an installed Paddle was built for and what it will load, without importing it."""

import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.linux import Loader
from gpuenv_gui.loader.linux_search import Place
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.probe import loading
from gpuenv_gui.probe.packages import required_text

OPENED = ("cublas", "curand", "cusparse", "cusolver", "cudnn")
_BINARIES = ("libs/libphi_gpu.so", "libs/libphi.so", "base/libpaddle.so", "fluid/libpaddle.so", "fluid/core_avx.so")


def read_build(framework: Framework, environment: Environment) -> Framework:
    text = _build_text(framework)
    cuda, cudnn = (re.search(rf"^{name}_version\s*=\s*'([\d.]+)'", text, re.MULTILINE) for name in ("cuda", "cudnn"))
    framework = replace(framework, cuda_build=bool(cuda), cuda=cuda[1] if cuda else None)
    # Some builds ask pip for an older cuDNN than they were compiled with, and work with it.
    versions = filter(None, (cudnn[1] if cudnn else None, declared_cudnn(framework, environment)))
    return replace(framework, cudnn=min(versions, key=release, default=None))


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    package = Path(framework.site, "paddle")
    binaries = [str(path) for path in (package / name for name in _BINARIES) if path.is_file()]
    if not binaries:
        raise FileNotFoundError(package / "base/libpaddle.so")
    loader = loading.start(host, environment, framework, binaries[0])
    for binary in reversed(binaries):
        loader.use_file(binary)
    by_path = uses_wheels(framework)
    for component in OPENED:
        for soname in loading.sonames(framework, [component]):
            if by_path:
                wheel = Path(framework.site, components()[component].root_for(framework.cuda or ""), "lib", soname)
                loader.load(soname, first=(str(wheel), "framework"))
            else:
                name = soname[: soname.index(".so") + 3]
                loader.load(name, first=_fallback(host, loader, name))
    architectures = next(filter(None, map(fatbin.architectures, binaries)), ())
    framework = replace(framework, architectures=architectures)
    return loading.finish(host, environment, framework, loader, () if by_path else OPENED)


def uses_wheels(framework: Framework) -> bool:
    return re.search(r"with_pip_cuda_libraries\s*=\s*'ON'", _build_text(framework)) is not None


def _build_text(framework: Framework) -> str:
    package = Path(framework.site, "paddle")
    return read_text(package / "version.py") or required_text(package / "version" / "__init__.py")


def _fallback(host: Host, loader: Loader, name: str) -> Place | None:
    """For cuDNN alone, Paddle tries the usual toolkit when the loader's search fails."""
    if name == "libcudnn.so" and not any(loader.search.copies(name, (loader.opener,))):
        return str(host.system_path("/usr/local/cuda/lib64") / name), "framework"
    return None
