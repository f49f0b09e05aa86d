"""Whether an environment needs a CUDA toolkit, and which."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gpuenv_gui.diagnose.toolkit_fit import chosen_toolkit, compiling_packages, suits, untargeted
from gpuenv_gui.knowledge import toolkits
from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.machine import Machine, Toolkit
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.toolkit import ToolkitPlan
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.entries import entry_of


def parse_release(typed: str) -> str:
    found = re.fullmatch(r"(?:cuda[ -]?|v)?(\d{1,2}\.\d)(?:\.\d{1,3})?", typed.strip(), re.ASCII | re.IGNORECASE)
    if not found:
        raise BadInput(msg("“{text}” is not a CUDA release such as 12.4.", text=typed))
    return short(found[1])


def choose_toolkit(
    machine: Machine,
    environment: Environment,
    asked: str | None,
    stored: Sequence[Toolkit],
    lacking: Mapping[str, str | None],
) -> ToolkitPlan:
    """Decide which toolkit the environment's builds should use. `asked` is a release to have exactly.

    `lacking` gives a file that is missing from each toolkit, by its folder, and beside the nvcc on PATH, by its path.
    """
    # The framework that extensions are compiled against.
    builder = next(
        (framework for framework in environment.frameworks if entry_of(framework.name).builds_extensions), None
    )
    built_for = builder.cuda if builder else None
    cuda = asked or built_for
    if cuda is None:
        return _not_needed(machine, environment, builder)
    if builder and built_for and asked:
        _require_accepted(machine, builder, built_for, asked)

    def fits(toolkit: Toolkit) -> bool:
        exact = not asked or short(toolkit.version or "") == asked
        return exact and suits(machine, cuda, toolkit) and not lacking.get(toolkit.root)

    chosen = chosen_toolkit(machine, environment)
    if chosen and fits(chosen) and not _unseen(chosen, lacking):
        reason = msg(
            "Builds in this environment use {path}, from CUDA {version}, which fits. No other toolkit is needed.",
            path=chosen.nvcc,
            version=chosen.version,
        )
        warnings = tuple(_host_compiler_warnings(machine, chosen.version or cuda, chosen))
        return ToolkitPlan(environment, "fits", (reason,), chosen.version, chosen.root, warnings)
    reasons = (*_why_needed(environment, builder), _what_is_there(chosen, lacking))
    # conda's works only while its own environment is active, and a wheel's has no libraries to link with.
    usable = [
        toolkit
        for toolkit in (*stored, *machine.toolkits)
        if toolkit.origin not in ("conda", "wheel") and fits(toolkit)
    ]
    if usable:
        best = min(usable, key=lambda toolkit: release(toolkit.version or "") != release(cuda))
        warnings = tuple(_host_compiler_warnings(machine, best.version or cuda, best))
        return ToolkitPlan(environment, "tie", reasons, best.version, best.root, warnings)
    offered = _offered(machine, cuda, exactly=bool(asked))
    if offered != short(cuda):
        reasons += (
            msg("NVIDIA has no archives of CUDA {cuda}. {other} works in its place.", cuda=cuda, other=offered),
        )
    return ToolkitPlan(environment, "install", reasons, offered, None, tuple(_host_compiler_warnings(machine, offered)))


def _not_needed(machine: Machine, environment: Environment, builder: Framework | None) -> ToolkitPlan:
    if builder and builder.cuda_build is not False:
        raise Failure(
            msg(
                "It can't be told which CUDA {framework} was built for: check the environment first.",
                framework=builder.title,
            )
        )
    other = next((framework for framework in environment.frameworks if framework.cuda), None)
    if other and other.cuda:
        reason = msg(
            "{framework} runs without nvcc, so no toolkit is needed. If it lacks CUDA files, a repair installs them.",
            framework=other.title,
        )
        return ToolkitPlan(environment, "not-needed", (reason,), _suiting(machine, other.cuda))
    if builder:
        reason = msg(
            "{framework} is a build without CUDA, which no toolkit changes. A repair installs the CUDA build.",
            framework=builder.title,
        )
    else:
        reason = msg(
            "No framework in this environment uses CUDA, so no toolkit is needed. Install the framework first."
        )
    return ToolkitPlan(environment, "not-needed", (reason,))


def _suiting(machine: Machine, cuda: str) -> str | None:
    """Return the toolkit release for a build.

    For a major release alone, that is the newest that the driver knows, or else the oldest for the GPU.
    """
    if "." in cuda:
        return toolkits.release_for(cuda)
    family = [version for version in toolkits.releases() if major(version) == major(cuda)]
    gpus = [gpu.capability for gpu in machine.usable_gpus if gpu.capability]
    family = [version for version in family if all(compiler_targets(version, gpu) for gpu in gpus)] or family
    known = [version for version in family if release(version) <= release(machine.driver.cuda or version)]
    return known[-1] if known else next(iter(family), None)


def _require_accepted(machine: Machine, builder: Framework, built_for: str, asked: str) -> None:
    names = {"framework": builder.title, "cuda": built_for, "asked": asked}
    if major(asked) != major(built_for):
        raise BadInput(msg("{framework} was built for CUDA {cuda}, and refuses to compile with CUDA {asked}.", **names))
    if capability := untargeted(machine, built_for, asked):
        text = msg(
            "CUDA {asked} can't compile for this GPU (compute capability {capability}). CUDA {cuda} can.",
            capability=capability,
            **names,
        )
        raise BadInput(text)


def _offered(machine: Machine, cuda: str, *, exactly: bool) -> str:
    if toolkits.platform_of(machine) is None:
        raise Failure(msg("A toolkit can't be installed on this kind of computer. On a Jetson, JetPack provides it."))
    offered = toolkits.release_for(cuda)
    if offered is None or (exactly and offered != cuda):
        text = msg(
            "NVIDIA has no archives of CUDA {cuda}, only of {releases}. Its older installers are at {page}: install "
            "the toolkit without its driver, then try again.",
            cuda=cuda,
            releases=", ".join(toolkits.releases()),
            page=toolkits.INSTALLERS_PAGE,
        )
        raise Failure(text)
    return offered


def _why_needed(environment: Environment, builder: Framework | None) -> Iterator[Text]:
    if packages := compiling_packages(environment):
        yield msg("nvcc is needed by {packages}, to compile code while a program runs.", packages=", ".join(packages))
    elif builder:
        yield msg(
            "{framework} itself runs without a toolkit. You need one only to compile a CUDA extension, such as "
            "flash-attn.",
            framework=builder.title,
        )
    if builder and builder.cuda:
        yield msg("{framework} was built for CUDA {cuda}.", framework=builder.title, cuda=builder.cuda)


def _unseen(chosen: Toolkit, lacking: Mapping[str, str | None]) -> str | None:
    return lacking.get(chosen.nvcc or "") if chosen.chosen_by == "PATH" else None


def _what_is_there(chosen: Toolkit | None, lacking: Mapping[str, str | None]) -> Text:
    if chosen is None or chosen.nvcc is None:
        return msg("A build finds no nvcc now.")
    if chosen.version is None:
        return msg("A build now takes {path}, which does not tell its version.", path=chosen.nvcc)
    names = {"path": chosen.nvcc, "version": chosen.version}
    if part := lacking.get(chosen.root) or _unseen(chosen, lacking):
        return msg("A build now takes {path}, from CUDA {version}, and finds no {file} with it.", file=part, **names)
    return msg("A build now takes {path}, from CUDA {version}.", **names)


def _host_compiler_warnings(machine: Machine, cuda: str, toolkit: Toolkit | None = None) -> Iterator[Text]:
    """Yield what is wrong with the C++ compiler, which is worth knowing before gigabytes are downloaded."""
    compiler = (toolkit.compiler if toolkit else None) or machine.compiler
    newest = (toolkit.newest_gcc if toolkit else None) or toolkits.newest_gcc(cuda)
    if compiler and compiler.path is None and machine.os == "windows":
        yield msg(
            "nvcc also needs a C++ compiler, and none was found. Install Microsoft's Build Tools for Visual Studio, "
            "with “Desktop development with C++”."
        )
    elif compiler and compiler.path is None:
        yield msg("nvcc also needs gcc and g++, which were not found. Install them from your distribution's packages.")
    elif compiler and compiler.gcc and newest and major(compiler.gcc) > newest:
        yield msg(
            "CUDA {cuda} accepts gcc up to {newest}, and yours is {version}. Install gcc and g++ {newest}, and name "
            "them in the settings CC and CXX.",
            cuda=cuda,
            newest=newest,
            version=compiler.gcc,
        )
