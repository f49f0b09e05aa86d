"""Tells a PyTorch without CUDA by what an index says of it, before it is downloaded."""

from collections.abc import Collection, Iterable, Mapping

from gpuenv_gui.model.errors import CpuBuildFailure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.torch.entry import COMPANIONS

_FAMILY = ("torch", *COMPANIONS)
_WITHOUT_CUDA = ("cpu", "xpu", "rocm")
_CUDA_ON_ARM_FROM = (2, 11)
_NEEDS_NVIDIAS_WHEELS_FROM = (1, 13)


def labelled_without_cuda(wheels: Iterable[Wheel], staying: Mapping[str, str]) -> list[Wheel]:
    """Such a label outranks a plain version, so any extra index that has one would win with it."""
    if _label(staying.get("torch", "")).startswith(_WITHOUT_CUDA):  # its companions have to match it
        return []
    return [wheel for wheel in wheels if wheel.name in _FAMILY and _label(wheel.version).startswith(_WITHOUT_CUDA)]


def limits_against(wheel: Wheel) -> list[str]:
    version = wheel.version.partition("+")[0]
    return [f"{wheel.name}!={version}+{label}" for label in dict.fromkeys((_label(wheel.version), "cpu", "xpu"))]


def is_plain_cpu_build(wheel: Wheel) -> bool:
    """As PyPI's are for Windows, and were for Arm."""
    if wheel.name != "torch" or _label(wheel.version):
        return False
    return "-win_" in wheel.filename or ("aarch64" in wheel.filename and release(wheel.version) < _CUDA_ON_ARM_FROM)


def lacks_nvidias_wheels(wheel: Wheel, packages: Collection[str]) -> bool:
    """PyPI's CUDA builds depend on them, so one that does not is someone else's under the same name."""
    plain = wheel.name == "torch" and not _label(wheel.version)
    return plain and release(wheel.version) >= _NEEDS_NVIDIAS_WHEELS_FROM and not any(map(is_cuda_package, packages))


def only_cpu_build(wheel: Wheel) -> CpuBuildFailure:
    text = msg(
        "The requirements lead to {name} {version}, a build that can't use an NVIDIA GPU, so nothing was changed: "
        "ask for a CUDA build of it, and take any index of CPU builds out of the requirements and pip's settings.",
        name=wheel.name,
        version=wheel.version,
    )
    return CpuBuildFailure(text, wheel.version)


def _label(version: str) -> str:
    return version.partition("+")[2]
