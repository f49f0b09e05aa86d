"""What an installed ONNX Runtime was built for and what it will load, without importing it."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.elf import elf_or_none, section_or_all
from gpuenv_gui.loader.pe import pe_or_none
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.probe import loading

_PROVIDER = "libonnxruntime_providers_cuda.so"


def read_build(framework: Framework, environment: Environment) -> Framework:
    folder = Path(framework.site, "onnxruntime", "capi")
    # conda's CUDA build goes by the plain name. A provider that another variant left behind is not used.
    providers = (folder / _PROVIDER, folder / "onnxruntime_providers_cuda.dll")
    has_own_provider = any(map(Path.is_file, providers)) and not framework.overwritten
    if not (framework.distribution.endswith("-gpu") or has_own_provider):
        return replace(framework, cuda_build=False)
    elf, pe = elf_or_none(str(providers[0])), pe_or_none(str(providers[1]))
    needed = " ".join(elf.needed if elf else pe.imports if pe else ())
    declared = re.search(r"""cuda_version\s*=\s*['"]([\d.]+)""", read_text(folder / "build_and_package_info.py") or "")
    cublas, cudnn = (re.search(rf"{name}(?:\.so\.|64_)(\d+)", needed) for name in ("cublas", "cudnn"))
    cuda = declared or cublas
    framework = replace(framework, cuda_build=True, cuda=cuda[1] if cuda else None)
    if cudnn:
        return replace(framework, cudnn=cudnn[1])
    return replace(framework, cudnn=declared_cudnn(framework, environment) or _cudnn_opened_by(providers))


def _cudnn_opened_by(providers: Iterable[Path]) -> str | None:
    """Return the major in the name that the provider opens. conda's builds neither link to cuDNN nor declare it."""
    for provider in (path for path in providers if elf_or_none(str(path)) or pe_or_none(str(path))):
        if named := re.search(rb"cudnn(?:\.so\.|64_)(\d+)", section_or_all(str(provider), b".rodata")):
            return named[1].decode()
    return None


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    folder = Path(framework.site, "onnxruntime", "capi")
    loader = loading.start(host, environment, framework, folder / _PROVIDER)
    for module in folder.glob("onnxruntime_pybind11_state*.so"):
        loader.use_file(str(module))
    loader.preload(str(folder / "libonnxruntime_providers_shared.so"), "framework")
    loader.use_file(loader.opener)
    for name in loading.sonames(framework, ["cudnn"]):  # from 1.28 it is opened when first needed
        loader.load(name)
    framework = replace(framework, architectures=fatbin.architectures(loader.opener))
    return loading.finish(host, environment, framework, loader, components())
