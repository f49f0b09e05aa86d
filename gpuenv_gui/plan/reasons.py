"""Why a build was chosen, and what to know before installing it."""

from collections.abc import Iterator

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.model.actions import mention
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding, LinkName, Severity
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.alternatives import needed_driver, suggested_python
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import candidates, capabilities, driver_cuda, driver_knows, gpu_fit, obstacles, served
from gpuenv_gui.packages.recipes import Recipe
from gpuenv_gui.plan.blocked import gpu_name
from gpuenv_gui.plan.wanted import Wanted

_GLIBC_OF_ANY_LINUX = (2, 17)


def reasons(build: Build, machine: Machine, python: str | None, wanted: Wanted) -> Iterator[Text]:
    platform = build.on(machine)
    assert platform is not None
    for capability in served(build, machine):
        names = {"gpu": gpu_name(machine, capability), "capability": capability}
        if gpu_fit(build, machine, capability) != "native":
            continue
        if platform.estimated or not platform.architectures:
            yield msg("As far as we know, it has code for the {gpu} (compute capability {capability}).", **names)
        else:
            yield msg("It has code for the {gpu} (compute capability {capability}).", **names)
    if reported := driver_cuda(machine):
        yield msg("The driver, which reports CUDA {cuda}, runs it.", cuda=reported)
    pythons = {"first": platform.python.first, "last": platform.python.last}
    if python and not build.judged_as:
        yield msg("It is published for Python {python}.", python=python)
    elif not python:
        yield msg(
            "Use Python {python}. It supports {first} to {last}.", python=suggested_python(build, machine), **pythons
        )
    if platform.glibc and not machine.glibc and release(platform.glibc) > _GLIBC_OF_ANY_LINUX:
        yield msg("It needs a Linux with glibc {version} or newer.", version=platform.glibc)
    if not build.has_companions_for(python) and (left_out := entry_of(build.framework).companions_left_out):
        yield left_out
    yield from _why_not_newer(build, machine, python, wanted)


def _why_not_newer(build: Build, machine: Machine, python: str | None, wanted: Wanted) -> Iterator[Text]:
    builds = candidates(wanted.framework, wanted.version)
    if not builds or builds[-1].version == build.version:
        return
    newest = [candidate for candidate in builds if candidate.version == builds[-1].version]
    found = min(
        (obstacles(candidate, machine, python) for candidate in newest),
        key=lambda kinds: ("platform" in kinds, len(kinds)),
    )
    name = newest[0].title
    words = {
        "platform": msg("The newest, {build}, has no GPU build for this system.", build=name),
        "gpu": msg("The newest, {build}, has no code for this GPU.", build=name),
        "driver": msg("The newest, {build}, needs a newer driver.", build=name),
        "glibc": msg("The newest, {build}, needs a newer Linux.", build=name),
        "python": msg("The newest, {build}, has no wheel for this Python.", build=name),
    }
    yield from (text for kind, text in words.items() if kind in found)
    if not found and newest[0].defect:
        yield msg("The newest, {build}, has a fault in its packaging.", build=name)
    elif not found:
        yield msg("The newest, {build}, lacks ready-made code for a GPU here.", build=name)


def caveats(build: Build, recipe: Recipe, machine: Machine) -> Iterator[Finding]:
    for code, severity, link, title, advice in (*_gpus(build, machine), *_rest(build, recipe, machine)):
        yield Finding(code, severity, link, title, advice, framework=build.framework)


_Caveat = tuple[str, Severity, LinkName, Text, Text]


def _gpus(build: Build, machine: Machine) -> Iterator[_Caveat]:
    for name in dict.fromkeys(gpu.name for gpu in machine.usable_gpus if gpu.capability is None):
        title = msg("Whether {framework} has code for the {gpu} was not checked", framework=build.title, gpu=name)
        yield "not-checked", "warning", "gpu", title, msg("Run the GPU test to find out.")
    for capability in capabilities(machine):
        fit = gpu_fit(build, machine, capability)
        names = {"framework": build.title, "gpu": gpu_name(machine, capability)}
        if capability not in served(build, machine):
            title = msg("{framework} will not run on the {gpu}", **names)
            advice = msg("No build serves all of these GPUs here. Name the others in CUDA_VISIBLE_DEVICES.")
            newest = capability == capabilities(machine)[0]
            too_old = fit == "gpu-too-old" or (fit == "native" and not newest)
            yield "gpu-too-old" if too_old else "gpu-too-new", "warning", "gpu", title, advice
        elif fit == "ptx-only":
            title = msg("{framework} has no ready-made code for the {gpu}", **names)
            advice = msg("The driver will try to translate it, which is slow at first and may fail. Run the GPU test.")
            yield "gpu-too-new", "warning", "framework", title, advice


def _rest(build: Build, recipe: Recipe, machine: Machine) -> Iterator[_Caveat]:
    names = {"build": build.title, "cuda": build.cuda}
    if driver_cuda(machine) is None:
        advice = msg("This build needs {driver}. To check yours, give --driver.", driver=needed_driver(build, machine))
        yield "not-checked", "warning", "driver", msg("No driver is known, so none was checked"), advice
    elif not driver_knows(build.cuda, machine):
        title = msg("The driver's CUDA number is lower than this build's, which is fine")
        advice = msg(
            "A driver runs later CUDA releases of the same major version. Should a program report an unsupported "
            "PTX version, update the driver to {driver} or newer.",
            driver=cuda.first_driver_with(build.cuda),
        )
        yield "cuda-versions-explained", "info", "driver", title, advice
    if build.defect:
        title = msg("{build} has a fault in its packaging", **names)
        if build.defect == "extra":
            advice = msg(
                "Its own CUDA list fails on {cause}, so the packages are named one by one.", cause=build.defect_cause
            )
        else:
            advice = msg("It does not find {cause} once installed. Other releases do.", cause=build.defect_cause)
        yield "framework-bug", "info" if build.defect == "extra" else "warning", "framework", title, advice
    if recipe.needs_toolkit:
        title = msg("{build} needs the toolkit of CUDA {cuda}", **names)
        advice = msg("Install it from developer.nvidia.com, without the driver that comes with it.")
        if build.cudnn:
            advice = msg("{advice} Install cuDNN {cudnn} for it too.", advice=advice, cudnn=build.cudnn)
        yield "cuda-library-missing", "warning", "cuda", title, advice
    elif recipe.conda:
        title = msg("{build} needs CUDA {cuda}, which pip can't supply for it", **names)
        advice = msg(
            "Use a conda environment, and take it from conda-forge. Then run “{check}”.", check=mention("check")
        )
        yield "cuda-library-missing", "info", "cuda", title, advice
    elif recipe.needs_hook:
        title = msg("{build} does not find NVIDIA's packages by itself", **names)
        advice = msg("After installing, run “{fix}”, which adds a start-up hook that loads them.", fix=mention("fix"))
        yield "cuda-library-missing", "info", "cuda", title, entry_of(build.framework).preloading_advice(build, advice)
