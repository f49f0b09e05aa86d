"""Offers a framework an environment of its own, where it can't be repaired in the one that it has."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.packages.fit import fitting_builds


def new_environments(machine: Machine, environment: Environment, frameworks: Collection[str]) -> list[NewEnvironment]:
    """Return an offer for each framework of which a build fits, in the installed release where that fits."""
    offers = []
    for framework in environment.frameworks:
        for version in (framework.version.partition("+")[0], None):
            if framework.name in frameworks and fitting_builds(machine, None, framework.name, version):
                offers.append(NewEnvironment(framework.name, version, _description(machine), environment.on_windows))
                break
    return offers


def for_clashes(machine: Machine, environment: Environment, obstacles: Iterable[Finding]) -> list[NewEnvironment]:
    clashing = {
        obstacle.framework for obstacle in obstacles if obstacle.code == "package-conflict" and obstacle.framework
    }
    return new_environments(machine, environment, clashing)


def with_offer(machine: Machine, environment: Environment, obstacle: Finding) -> Finding:
    for offer in for_clashes(machine, environment, [obstacle]):
        sentence = msg(
            "This command sets {framework} up in a new environment, and leaves this one as it is:",
            framework=offer.title,
        )
        return replace(obstacle, advice=paragraph([obstacle.advice, sentence]), actions=(offer.action,))
    return obstacle


def _description(machine: Machine) -> tuple[str, ...]:
    gpus = [gpu.name for gpu in machine.gpus if gpu.source == "described"]
    driver = machine.driver.version if machine.driver.source == "described" else None
    return (*(("--gpu", gpus[0]) if gpus else ()), *(("--driver", driver) if driver else ()))
