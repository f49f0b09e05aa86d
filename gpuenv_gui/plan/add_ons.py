"""The settings of a build from source, and the words in which a plan tells of its add-ons."""

import math
from collections.abc import Iterator, Sequence

from gpuenv_gui.knowledge import toolkits
from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.add_ons import AddOn
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Step
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities, driver_knows

_USUAL_TARGETS = ("12.0", "10.0", "9.0", "8.9", "8.6", "8.0", "7.5", "7.0", "6.1", "5.0", "3.5")
_MEMORY_IF_UNKNOWN = 4 << 30


def jobs_for(name: str, memory: int | None, processors: int) -> int:
    """Return how many files to compile at a time: a build that outgrows the memory freezes the desktop."""
    return max(min(processors, (memory or _MEMORY_IF_UNKNOWN) // (entry_of(name).gigabytes_per_job << 30)), 1)


def architectures(machine: Machine, cudas: Sequence[str]) -> list[str]:
    """Return what to compile for, as in 8.6. A GPU that one of these CUDAs predates gets an older one's PTX."""
    found = []
    for gpu in capabilities(machine):
        older = (f"{target}+PTX" for target in _USUAL_TARGETS if release(target) < release(gpu))
        known = (target for target in (gpu, *older) if all(compiler_targets(cuda, target) for cuda in cudas))
        found.append(next(known, None))
    return list(dict.fromkeys(filter(None, found)))


def release_for_builds(machine: Machine, environment: Environment) -> str | None:
    """Return the toolkit to ask for, or None if the framework that extensions are compiled against decides.

    Otherwise it must know the GPU and suit the driver, and had better be installed, or be of a framework's CUDA.
    """
    if any(entry_of(framework.name).builds_extensions for framework in environment.frameworks):
        return None
    installed = [short(toolkit.version) for toolkit in machine.toolkits if toolkit.version and toolkit.nvcc]
    majors = [major(framework.cuda) for framework in environment.frameworks if framework.cuda]

    def merit(cuda: str) -> tuple[object, ...]:
        knows_gpu = all(compiler_targets(cuda, gpu) for gpu in capabilities(machine))
        return driver_knows(cuda, machine), knows_gpu, major(cuda) in majors, cuda in installed, release(cuda)

    return max(toolkits.releases(), key=merit)


def unfit_gpu(name: str, version: str, machine: Machine) -> Text | None:
    """Say why no build of the package can run here, if that is known."""
    oldest, best = entry_of(name).oldest_gpu(version), next(iter(capabilities(machine)), None)
    if not (oldest and best and release(best) < release(oldest)):
        return None
    return msg(
        "It needs a GPU of compute capability {oldest} or later, and this one has {best}.", oldest=oldest, best=best
    )


def step_for(add_on: AddOn) -> Iterator[Step]:
    if prebuilt := add_on.prebuilt:
        names = {"name": add_on.name, "version": prebuilt.wheel.version, "publisher": prebuilt.publisher}
        title = msg("Add {name} {version}, ready-made by its maker, {publisher}", **names)
        if prebuilt.is_third_party:
            title = msg("Add {name} {version}, ready-made by {publisher}, a third party that you trust", **names)
        yield Step("install", title, prebuilt.wheel)
    elif add_on.folder:
        yield Step("build", msg("Add the project in {folder}, in editable mode", folder=add_on.folder))
    elif add_on.archive:
        yield Step("build", msg("Build {name} from its source code, and add it", name=add_on.name))


def warning_for(add_on: AddOn, jobs: int) -> Iterator[Text]:
    names = {"name": add_on.name, "cause": add_on.obstacle}
    if add_on.obstacle and (add_on.archive or add_on.folder):
        yield msg("{name} will probably fail to build, though the rest will be set up. {cause}", **names)
    elif add_on.obstacle:
        yield msg("{name} is left out, though the rest will be set up. {cause}", **names)
    elif add_on.facts.minutes:
        yield msg(
            "{name} has to be compiled here. Allow {time}, during which this computer is busy.",
            name=add_on.name,
            time=_duration(add_on.facts.minutes / jobs),
        )


def _duration(minutes: float) -> Text:
    if minutes < 55:
        return msg("about {minutes} minutes", minutes=5 * math.ceil(minutes / 5))
    return nmsg("about {count} hour", "about {count} hours", round(minutes / 60))
