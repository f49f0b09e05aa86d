"""When nothing fits a machine as it is: the smallest changes after which something does."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

from msgspec.structs import replace

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.drivers import branches_for
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Driver, Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import parts, release
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import OLDEST_CUDA_IN_WSL, fitting_builds, gpu_fit, served
from gpuenv_gui.packages.recipes import recipe_for

# Other packages take a while to publish wheels for a new Python, so a later one is named only where it must be.
_SETTLED_PYTHON = "3.13"
_MOST = 4


class Alternative(Record, frozen=True):
    build: Build
    machine: Machine  # as it would be
    python_version: str | None  # likewise
    changes: frozenset[str]  # of "version", "python", "driver", "wsl" and "glibc"

    @property
    def sentence(self) -> Text:
        platform = self.build.on(self.machine)
        conditions = {
            "wsl": msg("WSL 2 (Linux inside Windows)"),
            "python": msg("Python {version}", version=self.python_version),
            "driver": needed_driver(self.build, self.machine),
            "glibc": msg("a Linux or container that has glibc {version} or newer", version=platform and platform.glibc),
        }
        names = {"build": self.build.title, "cuda": self.build.cuda}
        if not (needs := [text for change, text in conditions.items() if change in self.changes]):
            return msg("{build}, built for CUDA {cuda}, fits without any other change.", **names)
        both = reduce(lambda first, second: msg("{first} and {second}", first=first, second=second), needs)
        return msg("With {conditions}, {build} (built for CUDA {cuda}) fits.", conditions=both, **names)


def alternatives(machine: Machine, python: str | None, framework: str, version: str | None) -> list[Alternative]:
    """Return the ways out, fewest changes first. None needs all of an earlier one's changes and more."""
    open_to_change = {
        "python": python is not None,
        "driver": machine.driver.works,
        "version": version is not None,
        "wsl": machine.os == "windows",
        "glibc": machine.glibc is not None,
    }
    possible = [change for change, is_open in open_to_change.items() if is_open]
    found: list[Alternative] = []
    for count in range(1, len(possible) + 1):
        for changes in map(frozenset, combinations(possible, count)):
            if not any(earlier.changes < changes for earlier in found):
                found += _after(changes, machine, python, framework, version)
    return found[:_MOST]


def advice_from(ways: Sequence[Alternative], installed_or_asked: str | None) -> list[Text]:
    sentences = [way.sentence for way in ways]
    if ways and installed_or_asked:
        entry = entry_of(ways[0].build.framework)
        sentences += entry.porting_advice(installed_or_asked, [way.build.version for way in ways])
    return sentences


def suggested_python(build: Build, machine: Machine) -> str | None:
    platform = build.on(machine)
    if platform is None:
        return None
    newest = min(platform.python.last, (build.companion_python or platform.python).last, _SETTLED_PYTHON, key=release)
    return max(newest, platform.python.first, key=release)


def driver_range(build: Build, machine: Machine) -> tuple[str, int | None]:
    """Return the oldest driver that runs this build on the GPUs that it serves, and the last branch if there is one."""
    gpus = served(build, replace(machine, driver=Driver()))
    first, last = branches_for(gpus)
    floors = [cuda.driver_floor(build.cuda, machine.os), str(first or 0)]
    if any(gpu_fit(build, machine, capability) == "ptx-only" for capability in gpus):
        floors.append(cuda.first_driver_with(build.cuda))
    if machine.os == "wsl":
        floors.append(cuda.first_driver_with(OLDEST_CUDA_IN_WSL))
    return max(filter(None, floors), key=parts), last


def needed_driver(build: Build, machine: Machine) -> Text:
    first, last = driver_range(build, machine)
    if last is None:
        return msg("NVIDIA driver {first} or newer", first=first)
    return msg("an NVIDIA driver from {first} up to the {last} series", first=first, last=last)


def _after(
    changes: frozenset[str], machine: Machine, python: str | None, framework: str, version: str | None
) -> Iterator[Alternative]:
    machine = replace(
        machine,
        driver=Driver() if "driver" in changes else machine.driver,
        os="wsl" if "wsl" in changes else machine.os,
        glibc=None if "glibc" in changes else machine.glibc,
    )
    python = None if "python" in changes else python
    builds = fitting_builds(machine, python, framework, None if "version" in changes else version)
    nearest = _nearest(builds, machine, version) if version and "version" in changes else []
    same_series = [build for build in nearest if release(build.version) == release(version or "")]
    for build in dict.fromkeys(same_series + builds[:1] + nearest):
        yield Alternative(build, machine, python or suggested_python(build, machine), changes)


def _nearest(builds: list[Build], machine: Machine, version: str) -> list[Build]:
    """Return the best build of the first release from this one on that needs only pip, for code that can't move far."""
    later = [build for build in builds if release(build.version) >= release(version) and build.defect is None]
    for build in sorted(later, key=lambda build: release(build.version)):
        recipe = recipe_for(build, machine, None)
        if not (recipe.conda or recipe.needs_toolkit):
            return [build]
    return []
