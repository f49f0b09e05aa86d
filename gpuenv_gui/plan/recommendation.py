"""The build to install on a machine, or why there is none."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.ranking import ranked
from gpuenv_gui.diagnose.rules.driver import check_driver
from gpuenv_gui.diagnose.rules.driver_range import CudaNeed
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.machine import Machine, System
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major, short
from gpuenv_gui.packages.alternatives import Alternative, alternatives, suggested_python
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities, fitting_builds
from gpuenv_gui.packages.recipes import Recipe, recipe_for
from gpuenv_gui.plan.blocked import why_nothing_fits
from gpuenv_gui.plan.reasons import caveats, reasons
from gpuenv_gui.plan.wanted import Wanted


class Recommendation(Record, frozen=True):
    wanted: Wanted
    machine: Machine
    python_version: str | None  # the one given or found, or else the one chosen
    findings: tuple[Finding, ...]
    build: Build | None = None  # None when nothing fits the machine as it is
    recipe: Recipe | None = None
    reasons: tuple[Text, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    environment: Environment | None = None  # the one whose Python was used


def choose(machine: Machine, wanted: Wanted, python: str | None, *, scanned: bool = False) -> Recommendation:
    """Return the build to install, or why there is none.

    `scanned` means that the GPU and driver are a real machine's, so that its faults stand in the way too.
    """
    python = short(python) if python else None
    builds = fitting_builds(machine, python, wanted.framework, wanted.version)
    need = CudaNeed(builds[0].cuda) if builds else None
    faults = without_notes(check_driver(machine, need)) if scanned else []
    if not capabilities(machine):
        return Recommendation(wanted, machine, python, ranked([*faults, *_no_known_gpu(machine, faults, scanned)]))
    if not builds:
        ways = tuple(alternatives(machine, python, wanted.framework, wanted.version))
        findings = ranked([*faults, *why_nothing_fits(machine, python, wanted, ways)])
        return Recommendation(wanted, machine, python, findings, alternatives=ways)
    build = builds[0]
    chosen = python or suggested_python(build, machine)
    if not machine.driver.works and any(fault.severity == "error" for fault in faults):
        way = Alternative(build, machine, chosen, frozenset({"driver"}))
        first, *rest = ranked(faults)
        first = replace(first, advice=paragraph([first.advice, way.sentence]))
        return Recommendation(wanted, machine, python, (first, *rest), alternatives=(way,))
    recipe = recipe_for(build, machine, chosen, entry_of(build.framework).companions)
    findings = ranked([*faults, *_unlisted(build), *caveats(build, recipe, machine)])
    return Recommendation(
        wanted, machine, chosen, findings, build, recipe, tuple(reasons(build, machine, python, wanted))
    )


def _unlisted(build: Build) -> Iterator[Finding]:
    if build.judged_as:
        title = msg("{framework} is newer than our tables", framework=build.title)
        advice = msg(
            "It is taken to need what {version} needs, as a patch release nearly always does. Whether it has been "
            "published was not checked.",
            version=build.judged_as,
        )
        yield Finding("not-checked", "info", "framework", title, advice, framework=build.framework)


def _no_known_gpu(machine: Machine, faults: list[Finding], scanned: bool) -> Iterator[Finding]:
    if machine.gpus or (scanned and not any(fault.severity == "error" for fault in faults)):
        title = msg("Which GPU this computer has could not be told")
        advice = msg("Name its model or its compute capability with --gpu.")
        yield Finding("not-checked", "warning", "gpu", title, advice)
    elif not scanned:
        title = msg("There is no NVIDIA GPU to choose a build for")
        advice = msg("CUDA runs only on NVIDIA's GPUs. Name one with --gpu, or use the framework's build for the CPU.")
        yield Finding("no-nvidia-gpu", "error", "gpu", title, advice)


def install_commands(build: Build, recipe: Recipe, system: System, environment: Environment | None) -> list[str]:
    """Return the commands that install a recipe in this environment, or without one in whichever is active."""
    if environment and (environment.kind == "system" or (recipe.conda and environment.kind != "conda")):
        environment = None
    python = environment.python if environment else "python"
    commands = []
    if recipe.conda:
        prefix = ["--prefix", environment.prefix] if environment else []
        commands.append(["conda", "install", *prefix, "--channel", "conda-forge", *recipe.conda])
    if environment and not environment.distribution("pip"):
        commands.append([python, "-m", "ensurepip"])
    source = ["--find-links", recipe.find_links] if recipe.find_links else []
    if recipe.index_url:
        # The makers' indexes also carry the dependencies, but only those of their recent releases.
        complete = build.brings_libraries and major(build.version) >= 2
        source += ["--index-url" if complete else "--extra-index-url", recipe.index_url]
    commands.append([python, "-m", "pip", "install", *recipe.requirements, *source])
    return [command_line(words, system == "windows") for words in commands]
