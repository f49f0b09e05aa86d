"""What an installed ONNX Runtime was built for and what it will load, without importing it."""

import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.loader.elf import elf_or_none, section_or_all
from gpuenv_gui.loader.pe import pe_or_none
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.packages.torch import probe as torch
from gpuenv_gui.probe import loading
from gpuenv_gui.probe.package_probe import PackageProbe

_LINUX_PROVIDER, _WINDOWS_PROVIDER = "libonnxruntime_providers_cuda.so", "onnxruntime_providers_cuda.dll"


def read_build(framework: Framework, environment: Environment) -> Framework:
    folder = Path(framework.site, "onnxruntime", "capi")
    on_linux, on_windows = str(folder / _LINUX_PROVIDER), str(folder / _WINDOWS_PROVIDER)
    # conda's CUDA build goes by the plain name. A provider that another variant left behind is not used.
    has_own_provider = (disk.isfile(on_linux) or disk.isfile(on_windows)) and not framework.overwritten
    if not (framework.distribution.endswith("-gpu") or has_own_provider):
        return replace(framework, cuda_build=False)
    elf = elf_or_none(on_linux)
    provider = elf or pe_or_none(on_windows)
    needed = " ".join(provider.needed if provider else ())
    declared = re.search(r"""cuda_version\s*=\s*['"]([\d.]+)""", read_text(folder / "build_and_package_info.py") or "")
    cublas, linked_cudnn = (re.search(rf"{name}(?:\.so\.|64_)(\d+)", needed) for name in ("cublas", "cudnn"))
    cuda = declared or cublas
    framework = replace(framework, cuda_build=True, cuda=cuda[1] if cuda else None)
    cudnn = linked_cudnn[1] if linked_cudnn else declared_cudnn(framework, environment)
    if provider and not cudnn:
        cudnn = _cudnn_opened_by(on_linux if elf else on_windows)
    return replace(framework, cudnn=cudnn)


def _cudnn_opened_by(provider: str) -> str | None:
    """Return the major in the name that the provider opens. conda's builds neither link to cuDNN nor declare it."""
    named = re.search(rb"cudnn(?:\.so\.|64_)(\d+)", section_or_all(provider, b".rodata"))
    return named[1].decode() if named else None


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    loader = _start(host, environment, framework)
    # Its makers' way to install it beside PyTorch on Windows is to use PyTorch's DLLs.
    lacks_dlls = host.system == "windows" and loading.lacks_cuda_library(loader)
    if lacks_dlls and (torch_build := _torch_for_same_cuda(environment, framework)):
        after_torch = _start(host, environment, framework, torch_build)
        if not loading.lacks_cuda_library(after_torch):
            loader = after_torch
    return loading.finish(host, environment, loading.with_architectures(framework, loader.opener), loader, components())


def _start(host: Host, environment: Environment, framework: Framework, torch_first: Framework | None = None) -> Loader:
    folder = Path(framework.site, "onnxruntime", "capi")
    provider = _WINDOWS_PROVIDER if host.system == "windows" else _LINUX_PROVIDER
    loader = loading.start(host, environment, framework, folder / provider)
    if torch_first:
        torch.import_on_windows(host, environment, torch_first, loader)
    for module in loading.files_matching(folder / f"onnxruntime_pybind11_state*{loading.extension_suffix(host)}"):
        loader.use_file(module)
    loader.preload(str(folder / "libonnxruntime_providers_shared.so"), "framework")  # Windows finds its own beside it
    loader.use_file(loader.opener, "beside")
    loading.load_components(host, framework, loader, ["cudnn"])  # from 1.28 it is opened when first needed
    return loader


def _torch_for_same_cuda(environment: Environment, framework: Framework) -> Framework | None:
    installed = environment.distribution("torch")
    if installed is None or not disk.isfile(Path(installed.site, "torch", "version.py")):
        return None
    build = torch.read_build(Framework("torch", installed.version, installed.name, installed.site), environment)
    return build if build.cuda and major(build.cuda) == major(framework.cuda or "") else None


PROBE = PackageProbe(read_build, resolve)
