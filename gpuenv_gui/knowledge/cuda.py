"""CUDA releases, drivers, and which code runs on which GPU."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.versions import major, parts, release

# cuDNN 9.11 dropped Maxwell, Pascal and Volta, even in its CUDA 12 build.
CUDNN_WITHOUT_OLD_GPUS = "9.11"
OLDEST_GPU_OF_NEW_CUDNN = "7.5"
LAST_CUDNN_FOR_OLD_GPUS = "9.10.2.21"
# The releases that dropped GPUs, each with the oldest capability that is left.
CUDNN_FLOORS = (("8.8", "5.0"), (CUDNN_WITHOUT_OLD_GPUS, OLDEST_GPU_OF_NEW_CUDNN))

# These share no machine code with other GPUs of their major, except that from CUDA 13.2 Orin runs what Arm servers do.
JETSONS = ("5.3", "6.2", "7.2", "8.7")
_ORIN, _CUDA_THAT_UNIFIED_ORIN = "8.7", (13, 2)

CodeFit = Literal["native", "ptx-only", "gpu-too-new", "gpu-too-old"]


@lru_cache
def _row(cuda: str) -> dict[str, str] | None:
    """Return the row of this release, or of the nearest earlier one of the same major."""
    rows = [row for row in table("cuda") if major(row["cuda"]) == major(cuda) and release(row["cuda"]) <= release(cuda)]
    return rows[-1] if rows else None


def driver_floor(cuda: str, system: System) -> str | None:
    """Return the oldest driver that runs programs built with this CUDA."""
    row = _row(cuda)
    column = "floor_linux" if system == "linux" else "floor_windows"
    return row[column] if row else None


@lru_cache
def cuda_of_driver(driver: str) -> str | None:
    """Return the CUDA version that a driver branch reports."""
    rows = [row for row in table("cuda") if major(row["driver"]) <= major(driver)]
    return rows[-1]["cuda"] if rows else None


def driver_runs(cuda: str, driver_cuda: str, driver: str | None, system: System) -> bool:
    if release(driver_cuda) >= release(cuda):
        return True
    if major(driver_cuda) != major(cuda) or major(cuda) < 11:
        return False
    floor = driver_floor(cuda, system)
    return driver is None or floor is None or parts(driver) >= parts(floor)


@lru_cache(maxsize=1024)
def compiler_targets(cuda: str, capability: str) -> bool:
    """Return False only where the tables say that this release's ptxas can't compile for the GPU."""
    row = _row(cuda)
    if row is None:
        return True
    too_new = row is not table("cuda")[-1] and release(capability) > release(row["max_capability"])
    return release(capability) >= release(row["min_capability"]) and not too_new


def code_fit(architectures: Iterable[str], capability: str, cuda: str | None = None) -> CodeFit:
    """Return how well code for these targets serves the GPU.

    Machine code runs on later minors of its major; PTX on anything later; `a` and `f` targets are narrower.
    """
    gpu = release(capability)
    unified = capability == _ORIN and cuda is not None and release(cuda) >= _CUDA_THAT_UNIFIED_ORIN
    targets = []
    fits = set()
    for architecture in architectures:
        if found := re.fullmatch(r"(sm|compute)_(\d{1,3})(\d)([af]?)", architecture):
            kind, first, second, suffix = found.groups()
            target = (int(first), int(second))
            targets.append(target)
            any_major = kind == "compute" and not suffix
            apart = (capability in JETSONS and not unified) or f"{first}.{second}" in JETSONS
            same_family = gpu[0] == target[0] and not apart
            if gpu == target or (suffix != "a" and gpu > target and (any_major or same_family)):
                fits.add(kind)
    if fits:
        return "native" if "sm" in fits else "ptx-only"
    # A GPU in a gap of the list, as 5.0 is in TensorFlow 2.3's, was dropped if most of the list is newer.
    newer = sum(gpu < target for target in targets)
    dropped = newer == len(targets) or (2 * newer > len(targets) and capability not in JETSONS)
    return "gpu-too-old" if dropped else "gpu-too-new"


def release_fit(cuda: str, capability: str) -> CodeFit:
    """Return the best that any build with this CUDA can do, for when its own list of GPUs is unknown."""
    row = _row(cuda)
    if row is None or compiler_targets(cuda, capability):
        return "native"
    if release(capability) < release(row["min_capability"]):
        return "gpu-too-old"
    same_family = major(capability) == major(row["max_capability"]) and capability not in JETSONS
    return "native" if same_family else "ptx-only"


def cuda_of_ptx(first: int, second: int) -> str | None:
    """Return the first CUDA release that writes this version of PTX."""
    if first < 7:
        return {(6, 3): "10.0", (6, 4): "10.1", (6, 5): "10.2"}.get((first, second))
    skipped = first == 8 and second > 5  # CUDA 12.6 kept the PTX of 12.5
    return f"{first + 4}.{second + skipped}"


def first_driver_with(cuda: str) -> str | None:
    """Return the first driver branch that knows all of this release, its PTX included."""
    row = next((row for row in table("cuda") if release(row["cuda"]) >= release(cuda)), None)
    return str(major(row["driver"])) if row else None


@lru_cache(maxsize=1024)
def cudnn_supports(cudnn: str, capability: str) -> bool:
    return all(
        release(cudnn) < release(first) or release(capability) >= release(oldest) for first, oldest in CUDNN_FLOORS
    )


def cudnn_satisfies(found: str, built_for: str) -> bool:
    """Apply the rule of TensorFlow and PyTorch: the same major, and no older minor."""
    return major(found) == major(built_for) and release(found) >= release(built_for)
