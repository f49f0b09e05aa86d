"""NVIDIA's redistributable archives: which releases there are, and which of their components a build needs."""

from gpuenv_gui.knowledge.drivers import JETSON_CAPABILITIES
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.versions import major, parts, release, short

NVIDIA = "https://developer.download.nvidia.com/compute/cuda/redist/"
NVIDIA_IN_CHINA = "https://developer.download.nvidia.cn/compute/cuda/redist/"
INSTALLERS_PAGE = "developer.nvidia.com/cuda-toolkit-archive"

# Each under every name that it has had. Nothing else is ever taken from a manifest, which also lists the driver.
# PyTorch's own headers include those of cuBLAS, cuSPARSE and cuSOLVER.
REQUIRED = (("cuda_cudart",), ("cuda_nvcc",), ("cccl", "cuda_cccl"), ("libcublas",), ("libcusparse",), ("libcusolver",))
REQUIRED_FROM_13 = (("cuda_crt",), ("libnvvm",))
WHERE_OFFERED = (
    "libcurand",
    "libcufft",
    "libnvjitlink",
    "libnvptxcompiler",
    "cuda_culibos",
    "cuda_nvrtc",
    "cuda_nvtx",
    "cuda_nvml_dev",
    "cuda_profiler_api",
    "cuda_cuobjdump",
)


def releases() -> list[str]:
    """Return the CUDA releases that have archives, oldest first."""
    return [short(row["label"]) for row in table("toolkits")]


def release_for(cuda: str) -> str | None:
    """Return this release or, if it has no archives, the next of its major.

    One that is newer than the table is taken to have them.
    """
    known = releases()
    if release(cuda) > release(known[-1]):
        return short(cuda)
    return next(
        (version for version in known if major(version) == major(cuda) and release(version) >= release(cuda)), None
    )


def labels(cuda: str) -> list[str]:
    """Return the labels of a release's updates, latest first: a mirror may lack the latest."""
    row = _row(cuda)
    latest = parts(row["label"])[2] if row else 3
    return [f"{short(cuda)}.{update}" for update in range(latest, -1, -1)]


def newest_gcc(cuda: str) -> int | None:
    row = _row(cuda)
    return int(row["newest_gcc"]) if row else None


def platform_of(machine: Machine) -> str | None:
    """Return the machine's platform as a manifest names it."""
    if machine.os == "windows":
        return {"x86_64": "windows-x86_64", "aarch64": "windows-arm64"}.get(machine.processor)
    if machine.os == "other" or any(gpu.capability in JETSON_CAPABILITIES for gpu in machine.gpus):
        return None
    return {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa", "ppc64le": "linux-ppc64le"}.get(machine.processor)


def _row(cuda: str) -> dict[str, str] | None:
    return next((row for row in table("toolkits") if release(row["label"]) == release(cuda)), None)
