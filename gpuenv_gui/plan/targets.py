"""A Python that is not at hand, as the resolver and requirements' markers see it."""

from gpuenv_gui.model.download import Target
from gpuenv_gui.model.snapshot import Machine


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
