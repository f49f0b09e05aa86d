"""CPU builds that are installed only because another package needs them, as chromadb needs onnxruntime."""

import re

from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.packages.entries import entry_of


def pulled_in_by(environment: Environment, framework: Framework) -> list[str]:
    """Return the packages that a CPU build is there for: none, if it may be the one that should use the GPU."""
    entry = entry_of(framework.name)
    if framework.cuda_build is not False or framework.overwritten or entry.always_meant_for_gpu:
        return []
    beside_cuda = any(other.cuda_build or entry_of(other.name).always_meant_for_gpu for other in environment.frameworks)
    independent = (package for package in environment.packages if framework.name not in package.loads_after)
    if not (beside_cuda or any(map(_is_meant_for_gpu, independent))):
        return []
    own = {framework.name, framework.distribution, *(companion.name for companion in framework.companions)}
    dependencies = Dependencies(environment)
    askers = sorted({asker for name in own for asker in dependencies.applications(name)} - own)
    if any(re.fullmatch(entry.model_libraries, name) for name in askers):
        return []
    return askers


def gpu_frameworks(environment: Environment) -> list[Framework]:
    """Return the frameworks that are meant to compute on the GPU."""
    return [framework for framework in environment.frameworks if not pulled_in_by(environment, framework)]


def uses_the_gpu(environment: Environment) -> bool:
    """Return whether a framework or another package here is meant to compute on the GPU."""
    return any(map(_is_meant_for_gpu, environment.packages)) or bool(gpu_frameworks(environment))


def _is_meant_for_gpu(package: GpuPackage) -> bool:
    """Return whether it may use CUDA, has an entry, or was installed for its own sake."""
    return package.cuda_build is not False or bool(package.display_name) or not package.required_by
