"""The driver versions that run a machine's GPUs, and a CUDA release."""

from typing import NamedTuple

from gpuenv_gui.diagnose.gpu_code import has_only_ptx
from gpuenv_gui.knowledge.cuda import compiler_targets, cuda_of_driver, driver_floor, first_driver_with
from gpuenv_gui.knowledge.drivers import branches_for, modules_for
from gpuenv_gui.model.machine import Gpu, Machine, System
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Framework, GpuPackage, Snapshot
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.fit import capabilities


class DriverRange(Record, frozen=True):
    first: str | None
    last: int | None  # a branch; None where the newest fits
    modules: frozenset[str]
    known: bool  # whether the tables have the GPUs and the CUDA release
    left_out: tuple[Gpu, ...] = ()


class CudaNeed(NamedTuple):
    """A CUDA release that the driver must run, or with `for_ptx` must be able to compile for."""

    cuda: str | None = None
    for_ptx: bool = False


def highest_need(snapshot: Snapshot) -> CudaNeed:
    """Return the need of the installed GPU package that takes the newest driver, among those that a driver can meet."""
    machine = snapshot.machine
    newest = max(machine.usable_gpus, key=lambda gpu: release(gpu.capability or ""), default=None)
    needs = {
        CudaNeed(framework.cuda, has_only_ptx(framework, capabilities(machine)))
        for environment in snapshot.environments
        for framework in environment.gpu_users
        if framework.cuda
        and _sets_the_need(framework)
        and not (newest and rules_out(newest, framework.cuda, machine.os))
    }
    return max(needs, key=lambda need: (parts(_floor(machine, *need) or ""), need), default=CudaNeed())


def _sets_the_need(user: Framework) -> bool:
    return not (isinstance(user, GpuPackage) and (user.is_auxiliary or user.need == "optional"))


def _floor(machine: Machine, cuda: str | None, for_ptx: bool) -> str | None:
    if cuda is None:
        return None
    return first_driver_with(cuda) if for_ptx else driver_floor(cuda, machine.os)


def driver_range(machine: Machine, cuda: str | None, *, for_ptx: bool = False) -> DriverRange:
    """Return the drivers that run the GPUs and `cuda`. Where none runs every GPU, the oldest GPUs are given up."""
    gpus = [gpu for gpu in machine.gpus if not is_reserved(gpu)]
    kept = sorted((gpu for gpu in gpus if gpu.capability), key=lambda gpu: release(gpu.capability or ""))
    floor = _floor(machine, cuda, for_ptx)
    known = bool(kept) and len(kept) == len(gpus) and (cuda is None or floor is not None)
    left_out: list[Gpu] = []
    while True:
        served = [gpu.capability or "" for gpu in kept]
        oldest, last = branches_for(served)
        first = max((str(version) for version in (oldest, floor) if version), key=parts, default=None)
        modules = modules_for(served if machine.os == "linux" else ())
        if len(kept) < 2 or (modules and (first is None or last is None or major(first) <= last)):
            return DriverRange(first, last, frozenset(modules), known, tuple(left_out))
        left_out.append(kept.pop(0))


def rules_out(gpu: Gpu, cuda: str, system: System) -> bool:
    """Return whether this GPU's last driver, or CUDA's support for it, ended before that release."""
    _, last = branches_for([gpu.capability] if gpu.capability else [])
    if gpu.capability is None or last is None:
        return False
    newest = cuda_of_driver(str(last)) or cuda
    if major(cuda) > major(newest) or major(driver_floor(cuda, system) or "") > last:
        return True
    return not compiler_targets(cuda, gpu.capability) and major(cuda) >= major(newest)


def is_reserved(gpu: Gpu) -> bool:
    """Return whether the GPU is set aside for a virtual machine."""
    return gpu.pci is not None and (gpu.pci.kernel_driver or "").endswith(
        ("vfio-pci", "vfio_pci", "pci-stub", "pciback")
    )
