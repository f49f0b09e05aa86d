"""Why no build fits, and what would."""

from collections.abc import Iterator, Sequence

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.drivers import branches_for
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding, LinkName
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.alternatives import Alternative, advice_from, needed_driver
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import (
    Obstacle,
    candidates,
    capabilities,
    driver_against_gpu,
    driver_cuda,
    gpu_fit,
    known_bad,
    obstacles,
)
from gpuenv_gui.plan.wanted import Wanted

# Hardest to change first. The build that is nearest to fitting is the one whose obstacles come latest.
_ORDER: tuple[Obstacle, ...] = ("platform", "gpu", "glibc", "driver", "python")

_Cause = tuple[str, LinkName, Text, list[Text]]  # a finding's code, link, title and evidence


def why_nothing_fits(
    machine: Machine, python: str | None, wanted: Wanted, ways: Sequence[Alternative]
) -> Iterator[Finding]:
    """Yield a finding for each obstacle. The first carries the ways out."""
    advice = paragraph([*advice_from(ways, wanted.version), *_beyond_the_tables(machine, wanted, ways)])
    builds = candidates(wanted.framework, wanted.version)
    if not builds:
        yield _unknown_release(wanted, advice)
        return
    build = min(reversed(builds), key=lambda build: [kind in obstacles(build, machine, python) for kind in _ORDER])
    found = obstacles(build, machine, python)
    if "gpu" in found:  # no other change would help, so none is reported
        found = {"gpu"}
    explain = {"platform": _platform, "gpu": _gpu, "glibc": _glibc, "driver": _driver, "python": _python}
    causes = [explain[kind](machine, python, wanted, build) for kind in _ORDER if kind in found]
    if wanted.version is None and _dropped_windows(build) and any(way.changes == {"wsl"} for way in ways):
        causes.append(_platform(machine, python, Wanted(wanted.framework), build))
    for code, link, title, seen in causes:
        yield Finding(code, "error", link, title, advice, tuple(seen), framework=wanted.framework)
        advice = msg("The choices given above take this into account.")


def _beyond_the_tables(machine: Machine, wanted: Wanted, ways: Sequence[Alternative]) -> Iterator[Text]:
    newest = capabilities(machine)[0]
    yield from entry_of(wanted.framework).other_sources(wanted.version or "", newest)
    if ways:
        return
    yield msg("No other release, Python or driver in our tables would help.")
    if newest in cuda.JETSONS:
        yield msg("A Jetson needs code of its own: use the build that NVIDIA provides for your JetPack release.")
    elif major(newest) >= 10:
        yield msg("Use a build from source or one of NVIDIA's containers, another framework, or the CPU.")
    else:
        yield msg("Use another framework or another computer, or run your code on the CPU.")


def _unknown_release(wanted: Wanted, advice: Text) -> Finding:
    builds = builds_of(wanted.framework)
    seen = [msg("They cover the releases from {first} to {last}.", first=builds[0].version, last=builds[-1].version)]
    if series := candidates(wanted.framework, short(wanted.version or "")):
        known = ", ".join(f"{build.version} (CUDA {build.cuda})" for build in series)
        seen.append(msg("In this series they have {known}.", known=known))
    title = msg("Our tables have no GPU build of {wanted}", wanted=wanted.title)
    return Finding("not-checked", "warning", "framework", title, advice, tuple(seen), framework=wanted.framework)


def _dropped_windows(build: Build) -> bool:
    return build.windows is not None and builds_of(build.framework)[-1].windows is None


def _platform(machine: Machine, python: str | None, wanted: Wanted, build: Build) -> _Cause:
    name = FRAMEWORK_TITLES[wanted.framework]
    last = next(
        (candidate for candidate in reversed(candidates(wanted.framework, None)) if candidate.on(machine)), None
    )
    if machine.os == "other":
        title = msg("This operating system has no CUDA")
    elif machine.processor.lower() not in ("x86_64", "amd64"):
        title = msg(
            "We know of no GPU build of {wanted} for {processor}", wanted=wanted.title, processor=machine.processor
        )
    elif last and wanted.version is None:
        title = msg(
            "Releases of {name} after {last} can't use a GPU on native Windows", name=name, last=short(last.version)
        )
    else:
        title = msg("{wanted} can't use a GPU on native Windows", wanted=wanted.title)
    seen = [msg("The newest GPU build for this system is {build}.", build=last.title)] if last else []
    return "platform-unsupported", "framework", title, seen


def _gpu(machine: Machine, python: str | None, wanted: Wanted, build: Build) -> _Cause:
    capability = capabilities(machine)[0]
    names = {"gpu": gpu_name(machine, capability), "wanted": wanted.title}
    seen = [msg("The GPU has compute capability {capability}.", capability=capability)]
    platform = build.on(machine)
    if platform and platform.architectures:
        seen.append(
            msg("{build} holds code for {targets}.", build=build.title, targets=", ".join(platform.architectures))
        )
    seen.append(msg("{framework} was built for CUDA {cuda}.", framework=build.title, cuda=build.cuda))
    if build.cudnn and not cuda.cudnn_supports(build.cudnn, capability):
        seen.append(msg("It needs cuDNN {cudnn}, which no longer supports this GPU.", cudnn=build.cudnn))
    if known_bad(build.framework, build.version, build.cuda, capability):
        seen.append(msg("Such builds are known to fail on GPUs of this generation."))
    if capability in cuda.JETSONS:
        return "platform-unsupported", "framework", msg("{wanted} has no build for the {gpu}", **names), seen
    if gpu_fit(build, machine, capability) == "gpu-too-old":
        return "gpu-too-old", "framework", msg("The {gpu} is too old for {wanted}", **names), seen
    return "gpu-too-new", "framework", msg("The {gpu} is too new for {wanted}", **names), seen


def _driver(machine: Machine, python: str | None, wanted: Wanted, build: Build) -> _Cause:
    capability = capabilities(machine)[0]
    first, last = branches_for([capability])
    gpu, verdict = gpu_name(machine, capability), driver_against_gpu(machine, capability)
    seen = [msg("The driver supports CUDA up to {cuda}.", cuda=driver_cuda(machine))]
    if verdict == "too-new":
        seen.append(msg("This GPU's drivers end with the {last} series.", last=last))
        return "gpu-too-old", "driver", msg("This driver no longer runs the {gpu}", gpu=gpu), seen
    if verdict == "too-old":
        seen.append(msg("This GPU's drivers start with the {first} series.", first=first))
        return "driver-too-old", "driver", msg("This driver is too old to run the {gpu} at all", gpu=gpu), seen
    needs = {"build": build.title, "cuda": build.cuda, "driver": needed_driver(build, machine)}
    seen.append(msg("{build} was built for CUDA {cuda}, and needs {driver}.", **needs))
    return "driver-too-old", "driver", msg("The NVIDIA driver is too old for {framework}", framework=wanted.title), seen


def _glibc(machine: Machine, python: str | None, wanted: Wanted, build: Build) -> _Cause:
    platform = build.on(machine)
    seen = [
        msg("This system has glibc {version}.", version=machine.glibc),
        msg("{build} needs glibc {version}.", build=build.title, version=platform and platform.glibc),
    ]
    title = msg("This Linux's C library (glibc) is too old for {wanted}", wanted=wanted.title)
    return "system-dependency-missing", "framework", title, seen


def _python(machine: Machine, python: str | None, wanted: Wanted, build: Build) -> _Cause:
    others = obstacles(build, machine, None)
    usable = [
        candidate
        for candidate in candidates(wanted.framework, wanted.version)
        if obstacles(candidate, machine, None) <= others
    ]
    ranges = [platform.python for candidate in usable if (platform := candidate.on(machine))]
    first, last = (
        min((pythons.first for pythons in ranges), key=release),
        max((pythons.last for pythons in ranges), key=release),
    )
    seen = [msg("The builds that come closest are for Python {first} to {last}.", first=first, last=last)]
    names = {"wanted": wanted.title, "python": short(python or "")}
    return "python-unsupported", "framework", msg("{wanted} has no GPU build for Python {python} here", **names), seen


def gpu_name(machine: Machine, capability: str) -> str:
    return next(gpu.name for gpu in machine.gpus if gpu.capability == capability)
