"""Choosing what to install for this computer, or for one that is described."""

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.model.machine import Machine, System
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.versions import short
from gpuenv_gui.operations.applications import solve
from gpuenv_gui.plan import described
from gpuenv_gui.plan.recommendation import Recommendation, choose
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions
from gpuenv_gui.plan.wanted import Wanted, parse_python_version, parse_wanted
from gpuenv_gui.probe.base_pythons import base_pythons
from gpuenv_gui.probe.scan import named_environment, scan


class Circumstances(Record, frozen=True):
    """The computer and the Python to choose for."""

    machine: Machine
    python_version: str | None
    environment: Environment | None  # the one whose Python that is, if it is on this system
    scanned: bool  # the GPU and the driver are this machine's own
    is_here: bool  # its Pythons are this machine's

    def choose(self, wanted: Wanted) -> Recommendation:
        result = choose(self.machine, wanted, self.python_version, scanned=self.scanned)
        return replace(result, environment=self.environment)


def recommend(host: Host, name: str) -> Recommendation:
    """Choose a framework's newest build that fits this machine."""
    wanted = parse_wanted(name)
    return circumstances(host).choose(wanted)


def recommend_package(
    host: Host, package: Project, given: Circumstances, options: IndexOptions, *, is_python_fixed: bool
) -> list[EnvironmentPlan]:
    """Return what `setup` would install. This asks the index."""
    pythons = tuple(base_pythons(host)) if given.is_here else ()
    python = short(given.python_version) if given.python_version and is_python_fixed else None
    conditions = SetupConditions(given.machine, pythons, python)
    return solve(host, package, conditions, configured_constraints(host, "", options), options, scanned=given.scanned)


def circumstances(
    host: Host,
    *,
    gpu: str | None = None,
    driver: str | None = None,
    system: System | None = None,
    python: str | None = None,
    python_version: str | None = None,
) -> Circumstances:
    """Let what is given stand in for this machine's own. A GPU with a driver or another system is another machine."""
    version = parse_python_version(python_version) if python_version is not None else None
    if system is None and driver and described.is_windows_number(driver) and host.system != "wsl":
        system = "windows"
    other_system = system not in (None, host.system)
    # Before any scan, so that a mistyped name is answered at once.
    other = described.other_machine(system or host.system, gpu, driver) if gpu is not None else None
    is_another = other and (driver is not None or other_system or host.system == "other" or not other.gpus)
    if other and is_another:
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
    return Circumstances(
        machine,
        environment.python_version if environment else version,
        None if other_system else environment,
        scanned,
        is_here=not (is_another or other_system) and not (other and other.processor != "x86_64"),
    )
