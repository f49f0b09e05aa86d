"""CPU builds that are installed only because another package needs them, as chromadb needs onnxruntime."""

import re

from gpuenv_gui.model.dependents import Dependents
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.packages.entries import entry_of


def pulled_in_by(environment: Environment, framework: Framework) -> list[str]:
    """Return the packages that a CPU build is there for: none, if it may be the one that should use the GPU."""
    entry = entry_of(framework.name)
    if framework.cuda_build is not False or framework.overwritten or entry.always_meant_for_gpu:
        return []
    beside_cuda = any(other.cuda_build or entry_of(other.name).always_meant_for_gpu for other in environment.frameworks)
    dependents = Dependents(environment)
    if not (beside_cuda or _beside_a_gpu_package(environment, framework, dependents)):
        return []
    own = {framework.name, framework.distribution, *(companion.name for companion in framework.companions)}
    askers = dependents.top_level(own)
    if any(re.fullmatch(entry.model_libraries, name) for name in askers):
        return []
    return askers


def gpu_frameworks(environment: Environment) -> list[Framework]:
    """Return the frameworks that are meant to compute on the GPU."""
    return [framework for framework in environment.frameworks if not pulled_in_by(environment, framework)]


def uses_the_gpu(environment: Environment) -> bool:
    """Return whether a framework or another package here is meant to compute on the GPU."""
    return bool(environment.packages or gpu_frameworks(environment))


def _beside_a_gpu_package(environment: Environment, framework: Framework, dependents: Dependents) -> bool:
    """Return whether another package is there to compute on the GPU, and does so without this framework."""
    return any(
        package.cuda_build is not False or not dependents.direct(package.distribution)
        for package in environment.packages
        if framework.name not in package.loads_after
    )
