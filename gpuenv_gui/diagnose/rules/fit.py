"""Does the framework's build fit this driver and this GPU?"""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.diagnose.gpu_code import fit_of, has_only_ptx
from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge import cuda
from gpuenv_gui.model.actions import Subcommand
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Gpu, Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Framework
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import parts, short
from gpuenv_gui.packages.alternatives import Alternative, advice_from, alternatives
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities, driver_knows, fitting_builds, gpu_fit, known_bad, nearest_builds
from gpuenv_gui.packages.recipes import recipe_for


class _Code(Record, frozen=True):
    """What is known of the GPU code in an installed build."""

    build: Framework  # with the CUDA release and the targets that the tables add to what its files say
    cuda: str
    source: Literal["files", "table", "estimate", "none"]


def check_driver_age(subject: Subject) -> Iterator[Finding]:
    machine, framework = subject.machine, subject.framework
    driver = machine.driver
    if not (framework.cuda and driver.cuda and driver.works):
        return
    seen = [
        msg("The driver supports CUDA up to {cuda}.", cuda=driver.cuda),
        msg("{framework} was built for CUDA {cuda}.", framework=subject.title, cuda=framework.cuda),
    ]
    code = _code(subject, framework.cuda)
    if not cuda.driver_runs(framework.cuda, driver.cuda, driver.version, machine.os):
        guidance = driver_guidance(machine, framework.cuda)
    elif _only_ptx_that_the_driver_lacks(machine, code):
        guidance = driver_guidance(machine, framework.cuda, for_ptx=True)
        seen.append(msg("It has no ready-made code for this GPU, and only a driver as new as its CUDA can make any."))
    else:
        return
    ways = [way for way in _other_builds(subject, machine) if "driver" not in way.changes][:1]
    title = msg("The NVIDIA driver is too old for {framework}", framework=subject.title)
    instead = [msg("Or keep the driver and change the framework.")] if ways and guidance.possible else []
    advice = paragraph([guidance.advice, *instead, *advice_from(ways, framework.version)])
    yield subject.finding(
        "driver-too-old", "driver", title, advice, seen, actions=guidance.actions or _recommendations(subject, ways)
    )


def check_gpu_age(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    if not framework.cuda:
        return
    code = _code(subject, framework.cuda)
    fits = {gpu.name: (gpu, _fit(code, gpu)) for gpu in subject.machine.usable_gpus}
    for gpu, fit in fits.values():
        another_works = any(other != gpu and its_fit in ("native", "ptx-only") for other, its_fit in fits.values())
        if fit is None and not (framework.not_checked or framework.damage):
            title = msg(
                "Whether {framework} has code for the {gpu} was not checked", framework=subject.title, gpu=gpu.name
            )
            advice = msg("Run the GPU test to find out.")
            yield subject.finding("not-checked", "framework", title, advice, severity="warning")
        elif gpu.capability and fit not in (None, "native"):
            yield _misfit(subject, code, gpu, gpu.capability, another_works)


def _code(subject: Subject, built_for: str) -> _Code:
    framework = subject.framework
    build = known_build(framework.name, framework.version, built_for)
    if build and len(parts(built_for)) == 1:
        built_for = build.cuda
    framework = replace(framework, cuda=built_for)
    if framework.architectures:
        return _Code(framework, built_for, "files")
    platform = build.on(subject.machine) if build else None
    if platform is None:
        return _Code(framework, built_for, "none")
    framework = replace(framework, architectures=platform.architectures)
    return _Code(framework, built_for, "estimate" if platform.estimated else "table")


def _fit(code: _Code, gpu: Gpu) -> cuda.CodeFit | None:
    if gpu.capability is None:
        return None
    fit = fit_of(code.build, gpu.capability)
    # That its CUDA can target a GPU does not mean that a build we don't know of does.
    undecided = fit == "native" or (fit == "ptx-only" and len(parts(code.cuda)) == 1)
    return None if code.source == "none" and undecided else fit


def _only_ptx_that_the_driver_lacks(machine: Machine, code: _Code) -> bool:
    gpus = [gpu.capability for gpu in machine.usable_gpus]
    is_known = code.source in ("files", "table") and None not in gpus
    return is_known and has_only_ptx(code.build, gpus) and not driver_knows(code.cuda, machine)


def _misfit(subject: Subject, code: _Code, gpu: Gpu, capability: str, another_works: bool) -> Finding:
    framework = subject.framework
    fit = _fit(code, gpu)
    reported = known_bad(framework.name, framework.version, code.cuda, capability) == fit
    certain = reported or code.source != "estimate" or cuda.release_fit(code.cuda, capability) == fit == "gpu-too-old"
    seen = [msg("The GPU has compute capability {capability}.", capability=capability), _what_it_holds(code)]
    if reported:
        seen.append(msg("Such builds are known to fail on GPUs of this generation."))
    names = {"framework": subject.title, "gpu": gpu.name}
    if not certain:
        title = msg("{framework} may have no code for the {gpu}", **names)
        advice = msg("Run the GPU test to find out.")
    elif fit == "ptx-only":
        title = msg("{framework} has no ready-made code for the {gpu}", **names)
        advice = msg("The driver will try to translate it, which is slow at first and may fail. Run the GPU test.")
    elif fit == "gpu-too-old":
        title = msg("The {gpu} is too old for {framework}", **names)
        advice = msg("Use an earlier release, or a build for an older CUDA, that still supports this GPU.")
    elif capability in cuda.JETSONS:
        title = msg("{framework} has no code for the {gpu}", **names)
        advice = msg("A Jetson needs code of its own: use the build that NVIDIA provides for your JetPack release.")
    else:
        title = msg("The {gpu} is too new for {framework}", **names)
        advice = msg("Use a build that has code for this GPU. Installing CUDA or cuDNN does not add it.")
    # Where the other GPUs work, a build is only worth naming if it keeps them working.
    machine = subject.machine if another_works else replace(subject.machine, gpus=(gpu,))
    needed = [capability, *capabilities(machine)[:1]]
    ways = [
        way
        for way in _other_builds(subject, machine)
        if all(gpu_fit(way.build, way.machine, wanted) == "native" for wanted in needed)
    ][:1]
    remarks = [] if ways or another_works else [msg("Our tables have no build with ready-made code for it here.")]
    remarks += entry_of(framework.name).ways_to_keep(framework.version, capability)
    return subject.finding(
        "gpu-too-old" if fit == "gpu-too-old" else "gpu-too-new",
        "framework",
        title,
        paragraph([advice, *advice_from(ways, framework.version), *remarks]),
        seen,
        severity="warning" if fit == "ptx-only" or another_works or not certain else "error",
        actions=_recommendations(subject, ways),
    )


def _what_it_holds(code: _Code) -> Text:
    targets = ", ".join(code.build.architectures)
    if not targets:
        return msg("The build was made with CUDA {cuda}, which has no code for it.", cuda=code.cuda)
    if code.source == "files":
        return msg("The build holds code for {targets}.", targets=targets)
    if code.source == "table":
        return msg("The published build of this release holds code for {targets}.", targets=targets)
    return msg("As far as we know, the published build of this release holds code for {targets}.", targets=targets)


def _other_builds(subject: Subject, machine: Machine) -> Iterator[Alternative]:
    """Yield builds of the installed version, since extensions are built against it, then of its series, then any."""
    framework, python = subject.framework, subject.environment.python_version
    installed = known_build(framework.name, framework.version, framework.cuda)
    for version in (framework.version.partition("+")[0], short(framework.version), None):
        builds = fitting_builds(machine, python, framework.name, version)
        if version is None and subject.environment.python:  # as a repair would choose
            nearest = nearest_builds(machine, python, framework.name, framework.version)
            others = (build for build in nearest if build != installed)
            builds = sorted(others, key=lambda build: _lacks_wheels(build, machine, python))
        for build in builds[:1]:
            if build != installed:
                yield Alternative(build, machine, python, frozenset())
    yield from (way for way in alternatives(machine, python, framework.name, None) if way.build != installed)


def _lacks_wheels(build: Build, machine: Machine, python: str | None) -> bool:
    recipe = recipe_for(build, machine, python, ())
    return bool(recipe.conda or recipe.needs_toolkit)


def _recommendations(subject: Subject, ways: list[Alternative]) -> list[Subcommand]:
    machine, python = subject.machine, subject.environment.python
    options: list[str] = []
    if not python:  # a machine that a log describes
        described = {
            "--gpu": next(iter(capabilities(machine)), None),
            "--driver": machine.driver.version,
            "--os": machine.os if machine.os != "linux" else None,
        }
        options = [word for option, value in described.items() if value for word in (option, value)]
    wanted = [f"{way.build.framework}=={way.build.version}" for way in ways if not way.changes]
    return [Subcommand("recommend", build, tuple(options), python or None, machine.os == "windows") for build in wanted]
