"""Offers a framework an environment of its own, where it can't be mended in the one that it has."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gpuenv_gui.knowledge.fit import fitting_builds
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.snapshot import Environment, Machine
from gpuenv_gui.model.text import msg, paragraph


def new_environments(machine: Machine, environment: Environment, frameworks: Collection[str]) -> list[NewEnvironment]:
    """In the installed release where that fits. One of which no build fits gets no offer."""
    offers = []
    for framework in environment.frameworks:
        if framework.name in frameworks:
            versions = (framework.version.partition("+")[0], None)
            fitting = [version for version in versions if fitting_builds(machine, None, framework.name, version)]
            offers += [
                NewEnvironment(framework.name, each, _description(machine), environment.on_windows)
                for each in fitting[:1]
            ]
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
