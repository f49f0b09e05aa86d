"""Which toolkit a build in an environment takes, and whether it suits."""

from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.machine import Machine, Toolkit
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.toolkit import TIE
from gpuenv_gui.model.versions import major

# Packages that call nvcc while they run, each with the package whose ready-made code spares it that.
_COMPILE_WHILE_RUNNING = {"deepspeed": None, "flashinfer-python": "flashinfer-jit-cache"}


def chosen_toolkit(machine: Machine, environment: Environment) -> Toolkit | None:
    """Return the toolkit that a build would use. A tie to a toolkit that is gone has no effect."""
    own = [toolkit for toolkit in environment.toolkits if toolkit.nvcc or toolkit.chosen_by != TIE]
    toolkit = next((toolkit for toolkit in (*own, *machine.toolkits) if toolkit.chosen_by), None)
    if toolkit is None and (home := machine.cuda_home):
        return Toolkit(None, None, home.value, chosen_by=home.variable)
    return toolkit


def suits(machine: Machine, cuda: str, toolkit: Toolkit) -> bool:
    """Return whether the toolkit can build for `cuda`. PyTorch refuses another major release, but not another minor."""
    if not (toolkit.nvcc and toolkit.version):
        return False
    return major(toolkit.version) == major(cuda) and not untargeted(machine, cuda, toolkit.version)


def untargeted(machine: Machine, cuda: str, version: str) -> str | None:
    """Return the compute capability of a GPU that `cuda` knows, and a toolkit of `version` does not."""
    capabilities = (gpu.capability for gpu in machine.usable_gpus if gpu.capability)
    known = (capability for capability in capabilities if compiler_targets(cuda, capability))
    return next((capability for capability in known if not compiler_targets(version, capability)), None)


def users_that_do_without(environment: Environment) -> list[str]:
    """Return the users of the packages that compile as they run, if they all leave those alone for want of nvcc."""
    dependencies, users = Dependencies(environment), []
    for name in compiling_packages(environment):
        skipping = [package for package in environment.packages if package.facts.get("skips_without_nvcc") == name]
        if not skipping or set(dependencies.direct_dependents(name)) - {package.distribution for package in skipping}:
            return []
        users += [package.title for package in skipping]
    return users


def compiling_packages(environment: Environment) -> list[str]:
    installed = {distribution.name for distribution in environment.distributions}
    known = [
        name for name, spared_by in _COMPILE_WHILE_RUNNING.items() if name in installed and spared_by not in installed
    ]
    seen = (package.distribution for package in environment.packages if "compiles_with" in package.facts)
    return [*known, *(name for name in seen if name not in _COMPILE_WHILE_RUNNING)]
