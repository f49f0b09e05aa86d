"""Whether an installed build has machine code for a GPU, only PTX for the driver to compile, or neither."""

from collections.abc import Iterable

from gpuenv_gui.knowledge.cuda import CodeFit
from gpuenv_gui.model.snapshot import Framework
from gpuenv_gui.packages.fit import code_fit


def fit_of(framework: Framework, capability: str) -> CodeFit:
    return code_fit(framework.name, framework.version, framework.cuda or "", framework.architectures, capability)


def has_only_ptx(framework: Framework, capabilities: Iterable[str | None]) -> bool:
    """Return whether the driver must compile the build's PTX before it runs on any of these GPUs."""
    fits = {fit_of(framework, capability) for capability in capabilities if capability and framework.cuda}
    return "ptx-only" in fits and "native" not in fits
