"""The CUDA that an application's packages need for themselves, whichever build the framework has."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.components import component_of_package, default_wheel
from gpuenv_gui.knowledge.tables import read_table, table, within
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import PrivateRequirement
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities, driver_cuda

Versions = Mapping[str, str]  # by normalised name
_SUFFIX = re.compile(r"-cu(?:da)?(1\d)x?(?=-|$)")
_NUMBERED_AS_CUDA = ("cuda-toolkit", "cuda-python", "cuda-bindings", "nvidia-cuda-runtime", "nvidia-cuda-nvrtc")
_FIRST_WITHOUT_SUFFIX = 13


class Unfit(Record, frozen=True):
    """A package that this machine can't run, and the constraint that keeps the resolver off it."""

    constraint: str
    cause: Text


class Libraries(Record, frozen=True):
    """NVIDIA's wheels for the packages that load them without requiring them."""

    shared: tuple[str, ...] = ()
    private: tuple[PrivateRequirement, ...] = ()
    users: tuple[tuple[str, int], ...] = ()  # each such package's title, and its major release of CUDA


def cuda_in_name(name: str, version: str) -> int | None:
    """Return the major release of CUDA that a package is for, if its name or its version tells."""
    if suffix := _SUFFIX.search(name):
        return int(suffix[1])
    if name in _NUMBERED_AS_CUDA:
        return major(version)
    return _FIRST_WITHOUT_SUFFIX if component_of_package(name) else None


def computes_by_itself(name: str) -> bool:
    """Tell whether the package brings GPU code of its own, so that it needs no framework's."""
    return bool(_releases(name))


def stated_majors(versions: Versions) -> set[int]:
    """Return the major releases of CUDA whose libraries these packages load, by their tables."""
    return {int(row["cuda"]) for _, row in _rows(versions) if row["components"] and row["cuda"]}


def why_not(machine: Machine, what: object, built_for: int) -> Text | None:
    """Return why the machine can't run a package that is built for this major release of CUDA, if it can't."""
    first, reported = _first_release(built_for), driver_cuda(machine)
    if all(cuda.release_fit(first, gpu) == "gpu-too-old" for gpu in capabilities(machine) or ["99.0"]):
        return msg("{package} is built for CUDA {cuda}, which has dropped this GPU.", package=what, cuda=built_for)
    if reported and not cuda.driver_runs(first, reported, machine.driver.version, machine.os):
        return msg("{package} is built for CUDA {cuda}, which needs a newer driver.", package=what, cuda=built_for)
    return None


def unfit_packages(machine: Machine, versions: Versions) -> Iterator[Unfit]:
    for name, row in _rows(versions):
        what = f"{name} {versions[name]}"
        if "+" not in versions[name] and (cause := _against(machine, what, row)):  # a label marks another's build
            yield Unfit(f"{name}<{_first_unfit(machine, name)}", cause)
    for name, version in versions.items():
        built_for = cuda_in_name(name, version)
        if not built_for or not (cause := why_not(machine, name, built_for)):
            continue
        # Some packages bring a part for each CUDA, and load the one that fits.
        twins = (_SUFFIX.sub(f"-cu{older}", name) for older in range(11, built_for) if not why_not(machine, "", older))
        if component_of_package(name) or not any(twin != name and twin in versions for twin in twins):
            yield Unfit(f"{name}<{built_for if name in _NUMBERED_AS_CUDA else 0}", cause)


def namesakes(machine: Machine, name: str) -> list[str]:
    """Return what a package that is named for one CUDA would be called for those that this machine runs."""
    suffix = _SUFFIX.search(name)
    majors = sorted({major(row["cuda"]) for row in table("cuda")}, reverse=True)
    fitting = (found for found in majors if found >= 11 and not why_not(machine, name, found))
    return [f"{name[: suffix.start(1)]}{found}{name[suffix.end(1) :]}" for found in fitting] if suffix else []


def libraries_for(
    machine: Machine, versions: Versions, builds: Sequence[Build], built_for: Mapping[str, int] | None = None
) -> Libraries:
    """Return what the packages lack. Beside another CUDA, a wheel goes into a folder of the package's own.

    With `built_for`, only those packages count, each with that CUDA.
    """
    majors = {major(build.cuda) for build in builds}
    majors |= {cuda_in_name(name, version) or 0 for name, version in versions.items() if component_of_package(name)}
    shared, private, users = [], [], []
    for name, row in _rows(versions):
        entry = entry_of(name)
        if built_for is not None:
            row = {**row, "cuda": str(built_for.get(name, ""))}
        for component in row["components"].split() if row["cuda"] else ():
            wheel = default_wheel(component, f"{row['cuda']}.9", row["cudnn"] or None)
            if wheel is None or any(_has(build, component, row) for build in builds if build.brings_libraries):
                continue
            present = versions.get(wheel.package)
            if present and major(present) == major(wheel.lowest):
                continue
            line = wheel.package + wheel.specifier
            dropped = not all(cuda.cudnn_supports(cuda.CUDNN_WITHOUT_OLD_GPUS, gpu) for gpu in capabilities(machine))
            if component == "cudnn" and dropped:
                line += f",<{cuda.CUDNN_WITHOUT_OLD_GPUS}"
            if present or majors - {int(row["cuda"])}:
                private.append(PrivateRequirement(entry.name, line))
            else:
                shared.append(line)
            users.append((entry.title, int(row["cuda"])))
    return Libraries(tuple(shared), tuple(private), tuple(dict.fromkeys(users)))


def _has(build: Build, component: str, row: Mapping[str, str]) -> bool:
    same_cudnn = component != "cudnn" or major(build.cudnn or "") == int(row["cudnn"])
    return major(build.cuda) == int(row["cuda"]) and same_cudnn


def _against(machine: Machine, what: str, row: Mapping[str, str]) -> Text | None:
    if row.get("windows") == "no" and machine.os == "windows":
        return msg("{package} does not run on native Windows: use WSL 2 (Linux inside Windows).", package=what)
    if row["oldest_gpu"] and all(release(gpu) < release(row["oldest_gpu"]) for gpu in capabilities(machine)):
        return msg(
            "{package} needs a GPU of compute capability {oldest} or more.", package=what, oldest=row["oldest_gpu"]
        )
    return why_not(machine, what, int(row["cuda"])) if row["cuda"] else None


def _first_unfit(machine: Machine, name: str) -> str:
    return next(row["first"] or "0" for row in _releases(name) if _against(machine, name, row))


def _first_release(built_for: int) -> str:
    return next((row["cuda"] for row in table("cuda") if major(row["cuda"]) == built_for), f"{built_for}.0")


def _rows(versions: Versions) -> Iterator[tuple[str, Mapping[str, str]]]:
    for name, version in versions.items():
        for row in _releases(name):
            if within(version, f">={row['first'] or 0}") and not (
                row["below"] and within(version, f">={row['below']}")
            ):
                yield name, row


@cache
def _releases(name: str) -> tuple[dict[str, str], ...]:
    """Return an add-on's table, oldest release first. A packaging for one CUDA or for the CPU has none."""
    entry = entry_of(name)
    path = entry.file("releases.csv")
    is_usual = not (_SUFFIX.search(name) or name.endswith("-cpu"))
    return read_table(path) if entry.is_listed and is_usual and path.exists() else ()
