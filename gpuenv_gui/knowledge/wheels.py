"""NVIDIA's wheels for a CUDA release, where a framework's metadata names none."""

from gpuenv_gui.knowledge.components import components
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.versions import major, release


class CudaWheel(Record, frozen=True):
    package: str
    component: str
    specifier: str
    lowest: str  # the oldest version that the specifier allows


def default_wheel(component: str, cuda: str, cudnn: str | None = None) -> CudaWheel | None:
    """None where PyPI has no such wheel."""
    versions = [
        row["lowest"]
        for row in table("wheels")
        if row["component"] == component and major(row["cuda"]) == major(cuda) and release(row["cuda"]) <= release(cuda)
    ]
    if component == "cudnn":
        versions = [
            max(version, cudnn, key=release) for version in versions if cudnn and major(version) == major(cudnn)
        ]
    if not versions:
        return None
    lowest, known = versions[0], components()[component]
    suffix = "" if known.shares_folder and major(cuda) >= 13 else f"-cu{major(cuda)}"
    return CudaWheel(known.package + suffix, component, f">={lowest},<{major(lowest) + 1}", lowest)
