"""What to install so that a build works: the framework, its CUDA libraries, and the pins that nothing else states."""

from collections.abc import Collection, Iterator

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.builds import COMPANIONS, GLIBC_OF_NEW_CUDNN, Build, Platform, builds_of, pins
from gpuenv_gui.knowledge.fit import served
from gpuenv_gui.knowledge.tables import table, within
from gpuenv_gui.knowledge.wheels import default_wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Machine
from gpuenv_gui.model.versions import major, release

_MATHS = ("cudart", "cublas", "cufft", "curand")
# What each framework loads beside cuDNN.
_COMPONENTS = {
    "tensorflow": (*_MATHS, "cusolver", "cusparse", "nvcc"),
    "onnxruntime": (*_MATHS, "nvrtc"),
    "cupy": (*_MATHS, "cusolver", "cusparse", "nvrtc"),
    "paddle": (*_MATHS, "cusolver", "cusparse", "nvrtc"),
}
# The first releases that look in the folders of NVIDIA's wheels. ONNX Runtime does so only when told to.
_FINDS_WHEELS_FROM = {"tensorflow": (2, 14), "torch": (0, 0), "jax": (0, 0), "cupy": (14, 0), "paddle": (3, 0)}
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
    """A companion that has no wheel for this Python is left out."""
    platform = build.on(machine)
    if platform is None:
        raise ValueError(f"{build.title} has no GPU build for {machine.os} on {machine.processor}")
    extras = build.extras if build.defect != "extra" else ()
    requirements = [_framework(build, platform, extras), *_companions(build, platform, python_version, companions)]
    wheels: list[str] | None = []
    conda: tuple[str, ...] = ()
    if extras:
        requirements += _cudnn_limit(build, machine)
    elif not build.brings_libraries:
        wheels, conda = _libraries(build, machine)
    limits = [name + limit for name, limit in pins(build.framework, build.version, machine.os).items()]
    finds_wheels = release(build.version) >= _FINDS_WHEELS_FROM.get(build.framework, (9999, 0))
    return Recipe(
        (*requirements, *(wheels or ()), *limits),
        platform.index_url,
        platform.find_links,
        conda,
        needs_hook=wheels is not None and (not finds_wheels or build.defect == "search"),
        needs_toolkit=wheels is None and not conda,
    )


def only_variant(requirement: str, build: Build) -> str:
    """torch==2.7.1 alone would also match 2.7.1+cpu, and prefer it to PyPI's build."""
    name, _, version = requirement.partition("==")
    if name not in ("torch", *COMPANIONS) or "+" in version:
        return requirement
    listed = build.judged_as or build.version
    others = sorted({"cpu", *(each.variant for each in builds_of("torch") if each.version == listed)} - {build.variant})
    return ",".join([requirement, *(f"!={version}+{variant}" for variant in others)])


def _framework(build: Build, platform: Platform, extras: tuple[str, ...]) -> str:
    name = f"{build.package}[{','.join(extras)}]" if extras else build.package
    if build.framework == "torch" and not platform.on_pypi:
        return f"{name}=={build.version}+{build.variant}"
    if build.framework == "paddle" and major(build.version) < 3 and not platform.on_pypi:
        return f"{name}=={build.version}.post{build.variant.removeprefix('cu')}"
    return f"{name}=={build.version}"


def _companions(build: Build, platform: Platform, python: str | None, wanted: Collection[str]) -> Iterator[str]:
    if python and build.companion_python and python not in build.companion_python:
        return
    for name in COMPANIONS:
        if name in wanted and (version := getattr(build, name)):
            one_for_all = platform.on_pypi or (name == "torchaudio" and release(version) < (0, 10))
            yield f"{name}=={version}" if one_for_all else f"{name}=={version}+{build.variant}"


def _cudnn_limit(build: Build, machine: Machine) -> Iterator[str]:
    """Where an extra's open range would bring a cuDNN that is too new for the build or for a GPU."""
    if not build.cudnn or "==" in build.cudnn_range:
        return
    package = f"nvidia-cudnn-cu{major(build.cuda)}"
    if major(build.cudnn) < 9:
        yield f"{package}<9"
    elif not all(cuda.cudnn_supports(cuda.CUDNN_WITHOUT_OLD_GPUS, each) for each in served(build, machine)):
        old_system = machine.glibc and release(machine.glibc) < release(GLIBC_OF_NEW_CUDNN)
        yield f"{package}<{cuda.CUDNN_WITHOUT_OLD_GPUS}" if old_system else f"{package}=={cuda.LAST_CUDNN_FOR_OLD_GPUS}"


def _libraries(build: Build, machine: Machine) -> tuple[list[str] | None, tuple[str, ...]]:
    """NVIDIA's wheels, or None and what conda has instead."""
    cudnn = _cudnn_package(build, machine)
    if build.cudnn and cudnn is None:
        return None, ()
    if release(build.cuda) < _OLDEST_CUDA_IN_WHEELS or (cudnn and cudnn["source"] == "conda"):
        specs = (f"cudatoolkit={build.cuda}", *([cudnn["requirement"]] if cudnn else []))
        return None, specs if release(build.cuda) >= _OLDEST_CUDA_IN_CONDA else ()
    # CuPy's package for CUDA 11.1 is tied to that release's compiler, and on Windows CuPy does not search PATH.
    if build.framework == "cupy" and (machine.os == "windows" or not build.package.endswith("x")):
        return None, (f"cudatoolkit={build.cuda}",) if major(build.cuda) == 11 else ()
    wheels = [default_wheel(component, build.cuda) for component in _COMPONENTS[build.framework]]
    if not all(wheels):
        return None, ()
    return [
        *(wheel.package + wheel.specifier for wheel in wheels if wheel),
        *([cudnn["requirement"]] if cudnn else []),
    ], ()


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
