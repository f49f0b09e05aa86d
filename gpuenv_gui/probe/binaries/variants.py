"""Binaries that stand in for each other: one for each CUDA, framework release, FFmpeg, processor, GPU or Python."""

import os
import re
from collections.abc import Iterable

from gpuenv_gui.model.snapshot import Framework
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe.binaries.inventory import NativeModule
from gpuenv_gui.probe.package_probe import probe_of

_VARYING = re.compile(
    r"(?<![a-z])(?:avx\w*|sse\w*|sve|cpu|gpu|nocublaslt|x86_64|aarch64|arm64)(?![a-z])"
    r"|(?:cuda|cu|sm|pt)?_?\d+(?:[af](?![a-z]))?|cuda|[-_.]"
)
_FOR_ONE_GPU = re.compile(r"sm_?\d{2,3}|(?<!\d)\d{2,3}[af](?![a-z\d])|hopper|blackwell|ampere", re.IGNORECASE)
_BACKEND = re.compile(r"backend|plugin|provider", re.IGNORECASE)
_OTHER_BACKEND = re.compile(r"vulkan|kompute|(?<!lib)opencl|directml|webgpu", re.IGNORECASE)
# Such binaries are for other makers' GPUs.
_OTHER_MAKERS = re.compile(r"(lib)?(amdhip|hip|roc|c10_hip|torch_hip|c10_xpu|torch_xpu|sycl)")


def grouped(modules: Iterable[NativeModule], root: str) -> list[list[NativeModule]]:
    """Return the sets of alternatives: the binaries whose paths differ only in numbers and in words such as avx2."""
    groups: dict[str, list[NativeModule]] = {}
    for module in modules:
        folder, file = os.path.split(module.path.removeprefix(root).lower())
        stem = re.sub(r"\.(cpython-|cp\d|abi3|so\b|pyd$|dll$).*", "", file)
        groups.setdefault(_VARYING.sub("", os.path.join(folder, stem)), []).append(module)
    return list(groups.values())


def is_for_one_gpu(module: NativeModule) -> bool:
    """Return whether these are extra kernels for one generation of GPUs, which the package uses only on those."""
    generations = {re.sub(r"\D", "", target)[:-1] for target in module.architectures}
    is_narrow = all(target[-1] in "af" for target in module.architectures)
    return bool(generations) and (is_narrow or (len(generations) == 1 and names_its_gpu(module)))


def names_its_gpu(module: NativeModule) -> bool:
    return _FOR_ONE_GPU.search(os.path.join(*module.path.split(os.sep)[-2:])) is not None


def is_one_backend(module: NativeModule, root: str, binaries: Iterable[str]) -> bool:
    """Return whether the package, by its files' names, has other ways to use a GPU than this one."""
    names = (path.removeprefix(root) for path in binaries if path not in module.files)
    return bool(_BACKEND.search(module.path.removeprefix(root))) or any(map(_OTHER_BACKEND.search, names))


def is_for_another_maker(module: NativeModule) -> bool:
    return not module.has_gpu_code and any(map(_OTHER_MAKERS.match, module.needed))


def is_for_another_release(module: NativeModule, root: str, framework: Framework) -> bool:
    found = re.search(probe_of(framework.name).release_in_names, module.path.removeprefix(root))
    return found is not None and (int(found[1]), int(found[2])) != release(framework.version)
