"""Tells a PyTorch without CUDA by what an index says of it, before it is downloaded."""

from collections.abc import Collection

from gpuenv_gui.model.errors import CpuBuildFailure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.torch.entry import COMPANIONS

FRAMEWORK = "torch"
_FAMILY = (FRAMEWORK, *COMPANIONS)
_WITHOUT_CUDA = ("cpu", "xpu", "rocm")
_CUDA_ON_ARM_FROM = (2, 11)
_NEEDS_NVIDIAS_WHEELS_FROM = (1, 13)


def labelled_without_cuda(wheels: Collection[Wheel], environment: Environment) -> list[Wheel]:
    """Return those with a label such as +cpu. It outranks a plain version, so any extra index would win with it."""
    torch = environment.distribution("torch")
    if torch and _label(torch.version).startswith(_WITHOUT_CUDA) and all(wheel.name != "torch" for wheel in wheels):
        return []  # it stays, and its companions have to match it
    return [wheel for wheel in wheels if wheel.name in _FAMILY and _label(wheel.version).startswith(_WITHOUT_CUDA)]


def limits_against(wheel: Wheel) -> list[str]:
    """Return constraints that rule out this build, and the release's other builds without CUDA."""
    version = wheel.version.partition("+")[0]
    return [f"{wheel.name}!={version}+{label}" for label in dict.fromkeys((_label(wheel.version), "cpu", "xpu"))]


def is_plain_cpu_build(wheel: Wheel) -> bool:
    """Return whether it has neither a label nor CUDA, like PyPI's for Windows and its older ones for Arm."""
    if wheel.name != "torch" or _label(wheel.version):
        return False
    return "-win_" in wheel.filename or ("aarch64" in wheel.filename and release(wheel.version) < _CUDA_ON_ARM_FROM)


def lacks_nvidias_wheels(wheel: Wheel, packages: Collection[str]) -> bool:
    """Return whether it lacks the NVIDIA dependencies of PyPI's CUDA builds, and so is someone else's."""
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
