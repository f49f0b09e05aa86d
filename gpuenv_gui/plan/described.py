"""A machine or a Python that is not at hand: described in words, or as the resolver and markers see it."""

import re
import unicodedata

from msgspec.structs import replace

from gpuenv_gui.knowledge.cuda import JETSONS, cuda_of_driver
from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.knowledge.gpus import capability_of, is_from_other_maker, models_named, processor_with
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import AmbiguousGpu, BadInput
from gpuenv_gui.model.machine import ApiStatus, Driver, Gpu, Machine, System
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release

_LONGEST_NAME = 200


def describe(machine: Machine, gpu: str | None, driver: str | None) -> Machine:
    """Return the machine, with whichever of the two is given in place of its own."""
    machine = with_parts(machine, gpu, driver)
    if gpu is not None and not machine.driver.works:
        raise BadInput(msg("This computer has no working driver to plan for: give --driver as well as --gpu."))
    return machine


def with_parts(machine: Machine, gpu: str | None, driver: str | None) -> Machine:
    """Put the GPU and the driver that are given in the machine, which may be left without a driver."""
    if gpu is not None:
        machine = replace(machine, gpus=(_gpu(_tidy(gpu)),))
    if driver is not None:
        machine = replace(machine, driver=_driver(_tidy(driver)))
    if driver is not None and not machine.gpus:
        raise BadInput(msg("This computer has no GPU to plan for: give --gpu as well as --driver."))
    return machine


def other_machine(system: System, gpu: str, driver: str | None) -> Machine:
    """Return a machine of which nothing else is known. A GPU from another maker leaves it without any."""
    if is_from_other_maker(gpu):
        return Machine(system)
    machine = with_parts(Machine(system), gpu, driver)
    on_jetson = machine.gpus[0].capability in JETSONS
    return replace(machine, processor=processor_with(gpu) or ("aarch64" if on_jetson else machine.processor))


def on_system(machine: Machine, system: System) -> Machine:
    """Return the same hardware under another system. Only Windows and its WSL share a driver."""
    shared = {machine.os, system} == {"windows", "wsl"}
    return Machine(system, machine.gpus, machine.driver if shared else Driver(), processor=machine.processor)


def is_windows_number(driver: str) -> bool:
    return nvidia_version(_tidy(driver)) is not None


def _tidy(typed: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", typed).split())


def _gpu(name: str) -> Gpu:
    if len(name) > _LONGEST_NAME:
        raise BadInput(msg("A GPU's name can have at most {limit} characters.", limit=_LONGEST_NAME))
    if found := re.fullmatch(r"([1-9]\d?)\.(\d)|sm_?([1-9]\d?)(\d)", name, re.ASCII | re.IGNORECASE):
        number = ".".join(filter(None, found.groups()))
        return Gpu(f"NVIDIA GPU ({number})", "described", number)
    if capability := capability_of(name):
        return Gpu(name, "described", capability)
    if models := models_named(name):
        raise AmbiguousGpu(name, tuple(sorted(models, key=lambda model: release(models[model]), reverse=True)))
    if is_from_other_maker(name):
        raise BadInput(msg("“{name}” is not an NVIDIA GPU, and CUDA runs on no other.", name=name))
    raise BadInput(
        msg("The GPU “{name}” is not in our tables: give its compute capability instead, such as 8.6.", name=name)
    )


def _driver(typed: str) -> Driver:
    version = typed.lower().removeprefix("r").removeprefix("v")
    version = nvidia_version(version) or version
    if not re.fullmatch(r"[1-9]\d\d(\.\d{1,3}){0,2}", version, re.ASCII):
        raise BadInput(msg("“{version}” is not a driver version such as 535.183.01.", version=typed))
    cuda = cuda_of_driver(version)
    if cuda is None:
        raise BadInput(
            msg("Driver {version} is older than any that a framework in our tables runs on.", version=version)
        )
    # A bare branch such as 525 stands for its current release, which is not below any floor in that branch.
    exact = version if "." in version else None
    return Driver(exact, cuda, "described", nvml=ApiStatus("ok"), cuda_api=ApiStatus("ok"))


def target_on(machine: Machine, python_version: str) -> Target:
    processor = "aarch64" if is_arm(machine) else "x86_64"
    return Target("windows" if machine.os == "windows" else "linux", python_version, processor, machine.glibc)


def is_arm(machine: Machine) -> bool:
    return machine.processor.lower() in ("aarch64", "arm64")


def markers_of(target: Target) -> dict[str, str]:
    windows = target.system == "windows"
    return {
        "python_version": ".".join(target.python_version.split(".")[:2]),
        "python_full_version": target.python_version,
        "sys_platform": "win32" if windows else "linux",
        "platform_system": "Windows" if windows else "Linux",
        "os_name": "nt" if windows else "posix",
        "platform_machine": "AMD64" if windows else target.processor,
    }
