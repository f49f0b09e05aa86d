"""Choosing a framework's build for this computer, or for one that is described."""

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.machine import System
from gpuenv_gui.plan import described
from gpuenv_gui.plan.recommendation import Recommendation, choose
from gpuenv_gui.plan.wanted import parse_python_version, parse_wanted
from gpuenv_gui.probe.scan import named_environment, scan


def recommend(
    host: Host,
    name: str,
    *,
    gpu: str | None = None,
    driver: str | None = None,
    system: System | None = None,
    python: str | None = None,
    python_version: str | None = None,
) -> Recommendation:
    """Choose the newest build that fits.

    What is given stands in for this machine's own. A GPU with a driver or another system is another machine.
    """
    wanted = parse_wanted(name)
    version = parse_python_version(python_version) if python_version is not None else None
    if system is None and driver and described.is_windows_number(driver) and host.system != "wsl":
        system = "windows"
    other_system = system not in (None, host.system)
    # Before any scan, so that a mistyped name is answered at once.
    other = described.other_machine(system or host.system, gpu, driver) if gpu is not None else None
    if other and (driver is not None or other_system or host.system == "other" or not other.gpus):
        machine = replace(other, os="linux") if other.os == "other" else other
        environment = named_environment(host, python) if python is not None else None
    else:
        snapshot = scan(host, python)
        machine = described.on_system(snapshot.machine, system) if system and other_system else snapshot.machine
        machine = described.with_parts(machine, gpu, driver)
        if other and other.processor != "x86_64":
            machine = replace(machine, processor=other.processor)
        environment = next(iter(snapshot.environments), None) if python is not None or not other_system else None
    if environment and (version or not environment.python_version):
        environment = None
    scanned = gpu is None and driver is None and not other_system
    result = choose(machine, wanted, environment.python_version if environment else version, scanned=scanned)
    return replace(result, environment=None if other_system else environment)
