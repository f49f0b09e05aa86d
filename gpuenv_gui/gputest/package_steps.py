"""A GPU package's step: its name, and what the script is asked to do."""

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.results import TestStep
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.probe.modules import lacks_bytecode

_OTHER_STEPS = ("driver", "memory", "kernel", "cublas", "cudnn", "endurance", *FRAMEWORK_TITLES)


class Request(Record, frozen=True):
    """What resources/scripts/package_test.py reads."""

    module: str  # empty if it has only binaries
    frameworks: tuple[str, ...] = ()  # imported first
    binaries: tuple[str, ...] = ()
    preloaded: tuple[str, ...] = ()  # libraries that the check expects its own code to load by their paths
    gpu_check: str | None = None
    keeps_bytecode: bool = False
    kind: str = "GPU"


def step_name(package: GpuPackage) -> str:
    name = package.distribution
    return f"package:{name}" if name in _OTHER_STEPS else name


def planned_step(package: GpuPackage) -> TestStep:
    title = msg("Test {package}", package=package.title)
    return TestStep(step_name(package), title, package=package.display_name or package.distribution)


def request_for(environment: Environment, package: GpuPackage) -> Request:
    entry = entry_of(package.name)
    gpu_check = entry.file("gpu_check.py")
    return Request(
        package.module if all(part.isidentifier() for part in package.module.split(".")) else "",
        tuple(found.name for found in environment.frameworks if found.name in package.loads_after),
        package.binaries,
        tuple(library.path for library in package.libraries if library.path and library.found_by == "framework"),
        str(gpu_check) if entry.is_listed and gpu_check.exists() else None,
        lacks_bytecode(environment),
    )
