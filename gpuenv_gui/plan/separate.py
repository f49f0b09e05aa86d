"""Offers a new environment, with the user's packages, where a repair can't be made in the present one."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.fit import fitting_builds

_OF_THE_BUILD = ("cpu-only-build", "gpu-too-new", "gpu-too-old", "driver-too-old")


def new_environments(machine: Machine, environment: Environment, frameworks: Collection[str]) -> list[NewEnvironment]:
    """Return an offer for each framework of which a build fits, in the installed release where that fits.

    Without a framework among them, each other GPU package gets one, for the application that needs it.
    """
    wanted: list[tuple[str, str | None]] = []
    for framework in (framework for framework in environment.frameworks if framework.name in frameworks):
        versions = (framework.version.partition("+")[0], None)
        fitting = [version for version in versions if fitting_builds(machine, None, framework.name, version)]
        wanted += [(framework.name, version) for version in fitting[:1]]
    if not any(framework.name in frameworks for framework in environment.frameworks):
        wanted += [(package.distribution, None) for package in environment.packages if package.name in frameworks]
    options, old = _description(machine), environment.python or None
    return [NewEnvironment(name, version, options, environment.on_windows, old) for name, version in wanted]


def for_clashes(machine: Machine, environment: Environment, obstacles: Iterable[Finding]) -> list[NewEnvironment]:
    stuck = {obstacle.framework or "" for obstacle in obstacles if _needs_one(machine, environment, obstacle)}
    return new_environments(machine, environment, stuck)


def with_offer(machine: Machine, environment: Environment, obstacle: Finding) -> Finding:
    for offer in for_clashes(machine, environment, [obstacle]):
        sentence = msg(
            "This command sets {framework} up in a new environment with your other packages, and leaves this one as "
            "it is:",
            framework=offer.title,
        )
        if offer.action not in obstacle.actions:
            return replace(obstacle, advice=paragraph([obstacle.advice, sentence]), actions=(offer.action,))
    return obstacle


def _needs_one(machine: Machine, environment: Environment, obstacle: Finding) -> bool:
    """Tell whether the obstacle is a clash, or this environment's Python."""
    if obstacle.code in ("package-conflict", "python-unsupported"):
        return True
    if obstacle.code not in _OF_THE_BUILD or obstacle.package or not obstacle.framework:
        return False
    return not fitting_builds(machine, short(environment.python_version or ""), obstacle.framework)


def _description(machine: Machine) -> tuple[str, ...]:
    gpus = [gpu.name for gpu in machine.gpus if gpu.source == "described"]
    driver = machine.driver.version if machine.driver.source == "described" else None
    return (*(("--gpu", gpus[0]) if gpus else ()), *(("--driver", driver) if driver else ()))
