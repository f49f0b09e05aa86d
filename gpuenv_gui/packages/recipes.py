"""What to install so that a build works: the framework, its CUDA libraries, and the pins that nothing else states."""

from collections.abc import Collection, Iterator

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.components import default_wheel
from gpuenv_gui.knowledge.tables import table, within
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.builds import GLIBC_OF_NEW_CUDNN, builds_of, pins
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.packages.fit import served

_OLDEST_CUDA_IN_WHEELS = (11, 1)
_OLDEST_CUDA_IN_CONDA = (9, 2)


class Recipe(Record, frozen=True):
    requirements: tuple[str, ...]  # for pip; the framework's comes first
    index_url: str | None = None
    find_links: str | None = None
    conda: tuple[str, ...] = ()  # from conda-forge, where PyPI has no wheels of the CUDA that it needs
    needs_hook: bool = False  # the framework will not find NVIDIA's wheels by itself
    needs_toolkit: bool = False  # its libraries must come from NVIDIA's installers


def requirements_for(
    build: Build, machine: Machine, python_version: str | None, companions: Collection[str] = ()
) -> tuple[str, ...]:
    return recipe_for(build, machine, python_version, companions).requirements


def recipe_for(build: Build, machine: Machine, python_version: str | None, companions: Collection[str] = ()) -> Recipe:
    """Return what to install for this build. A companion that has no wheel for this Python is left out."""
    entry, platform = entry_of(build.framework), build.on(machine)
    if platform is None:
        raise ValueError(f"{build.title} has no GPU build for {machine.os} on {machine.processor}")
    extras = build.extras if build.defect != "extra" else ()
    name = f"{build.package}[{','.join(extras)}]" if extras else build.package
    versions = {name: build.version}
    if build.has_companions_for(python_version):
        versions |= {companion: version for companion, version in build.companions if companion in companions}
    requirements = [
        f"{name}=={version if platform.on_pypi else entry.published_version(build, name, version)}"
        for name, version in versions.items()
    ]
    wheels: list[str] | None = []
    conda: tuple[str, ...] = ()
    if extras:
        requirements += _cudnn_limit(build, machine)
    elif not build.brings_libraries:
        wheels, conda = _libraries(build, machine)
    limits = [name + limit for name, limit in pins(build.framework, build.version, machine.os).items()]
    finds_wheels = entry.finds_wheels_from and release(build.version) >= entry.finds_wheels_from
    return Recipe(
        (*requirements, *(wheels or ()), *limits),
        platform.index_url,
        platform.find_links,
        conda,
        needs_hook=wheels is not None and (not finds_wheels or build.defect == "search"),
        needs_toolkit=wheels is None and not conda,
    )


def only_variant(requirement: str, build: Build) -> str:
    """Exclude the other variants: torch==2.7.1 alone would also match 2.7.1+cpu, and prefer it to PyPI's build."""
    name, _, version = requirement.partition("==")
    if not has_local_variants(name) or "+" in version:
        return requirement
    listed = build.judged_as or build.version
    variants = {"cpu", *(other.variant for other in builds_of(build.framework) if other.version == listed)}
    others = sorted(variants - {build.variant})
    return ",".join([requirement, *(f"!={version}+{variant}" for variant in others)])


def has_local_variants(distribution: str) -> bool:
    """Tell whether its builds differ by a local version, such as +cu128 or +cpu."""
    return any(
        entry.variant_in_local_version and distribution in (entry.name, *entry.companions) for entry in entries()
    )


def _cudnn_limit(build: Build, machine: Machine) -> Iterator[str]:
    """Yield a limit where an extra's open range would bring a cuDNN that is too new for the build or for a GPU."""
    if not build.cudnn or "==" in build.cudnn_range:
        return
    package = f"nvidia-cudnn-cu{major(build.cuda)}"
    if major(build.cudnn) < 9:
        yield f"{package}<9"
    elif not all(cuda.cudnn_supports(cuda.CUDNN_WITHOUT_OLD_GPUS, gpu) for gpu in served(build, machine)):
        old_system = machine.glibc and release(machine.glibc) < release(GLIBC_OF_NEW_CUDNN)
        yield f"{package}<{cuda.CUDNN_WITHOUT_OLD_GPUS}" if old_system else f"{package}=={cuda.LAST_CUDNN_FOR_OLD_GPUS}"


def _libraries(build: Build, machine: Machine) -> tuple[list[str] | None, tuple[str, ...]]:
    """Return NVIDIA's wheels, or None and what conda has instead."""
    cudnn = _cudnn_package(build, machine)
    if build.cudnn and cudnn is None:
        return None, ()
    if release(build.cuda) < _OLDEST_CUDA_IN_WHEELS or (cudnn and cudnn["source"] == "conda"):
        specs = (f"cudatoolkit={build.cuda}", *([cudnn["requirement"]] if cudnn else []))
        return None, specs if release(build.cuda) >= _OLDEST_CUDA_IN_CONDA else ()
    entry = entry_of(build.framework)
    if not entry.can_use_wheels(build, machine):
        return None, (f"cudatoolkit={build.cuda}",) if major(build.cuda) == 11 else ()
    wheels = [default_wheel(component, build.cuda) for component in entry.components]
    if not all(wheels):
        return None, ()
    requirements = [wheel.package + wheel.specifier for wheel in wheels if wheel]
    return [*requirements, cudnn["requirement"]] if cudnn else requirements, ()


def _cudnn_package(build: Build, machine: Machine) -> dict[str, str] | None:
    system = "windows" if machine.os == "windows" else "linux"
    suitable = (
        row
        for row in table("cudnn_packages")
        if build.cudnn
        and within(build.cuda, row["cuda"])
        and row["system"] in ("", system)
        and cuda.cudnn_satisfies(row["cudnn"], build.cudnn)
        and all(cuda.cudnn_supports(row["cudnn"], capability) for capability in served(build, machine))
    )
    return next(suitable, None)
