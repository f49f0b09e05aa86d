"""Triton's own rules. It comes with PyTorch on Linux, so how much a fault matters depends on what uses it."""

import re
from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import check_oldest_gpu
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.drivers import family_of
from gpuenv_gui.model.actions import Action, Run, mention
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities
from gpuenv_gui.packages.python_files import FACTS, nuget_package

# By the distribution's family: the command, the C compiler with the C library's headers, and Python's headers.
_SYSTEM_PACKAGES = {
    "ubuntu": ("sudo apt-get install {}", "gcc libc6-dev", "python{}-dev"),
    "debian": ("sudo apt-get install {}", "gcc libc6-dev", "python{}-dev"),
    "fedora": ("sudo dnf install {}", "gcc", "python{}-devel"),
    "rhel": ("sudo dnf install {}", "gcc", "python{}-devel"),
}


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        faults = [*_compiler(subject, package.facts), *_python_files(subject, package.facts)]
        severity, matters = _importance(subject.environment, package)
        for title, seen, remedy, actions in faults:
            advice = paragraph([matters, remedy])
            yield subject.finding(
                "host-compiler-unsupported", "framework", title, advice, seen, severity=severity, actions=actions
            )
        yield from _check_gpu(subject, package, severity, matters)


_Fault = tuple[Text, list[Text], Text, list[Action]]


def _importance(environment: Environment, package: GpuPackage) -> tuple[Severity, Text]:
    dependents = Dependencies(environment).direct_dependents(package.distribution)
    pattern = entry_of(package.name).model_libraries
    vital = [found.name for found in environment.distributions if re.fullmatch(pattern, found.name)]
    if users := vital or [name for name in dependents if name != "torch"]:
        matters = msg("Code that is compiled while a program runs, by {packages}, can fail.", packages=", ".join(users))
        return "error" if vital else "warning", matters
    if not dependents and not _came_with_conda(environment, package):  # the user has installed it
        return "warning", msg("Its kernels will fail, and so will torch.compile.")
    if "used_by_torch" in package.facts:
        return "warning", msg("This PyTorch uses Triton for a few ordinary operations, and for torch.compile.")
    return "info", msg("Nothing needs doing unless you use torch.compile or other Triton kernels.")


def _came_with_conda(environment: Environment, package: GpuPackage) -> bool:
    """Tell whether conda's PyTorch may have brought it, which pip's records don't show."""
    installed = [environment.distribution(name) for name in ("torch", package.distribution)]
    return all(found and found.from_conda for found in installed)


def _compiler(subject: Subject, facts: dict[str, str]) -> Iterator[_Fault]:
    title = msg("{framework} can't find a C compiler", framework=subject.title)
    install = msg("Install gcc, with the C library's headers, from your distribution's packages.")
    if "named_compiler" in facts:
        seen = msg(
            "The setting CC is “{value}”, which is not a program that can be found.", value=facts["named_compiler"]
        )
        yield title, [seen], msg("Remove the setting {variable}, and check again.", variable="CC"), []
    elif "compiler" in facts and subject.environment.on_windows:
        seen = msg("This release has no compiler of its own, and there is no cl.exe on PATH.")
        remedy = msg(
            "Install a later release of triton-windows, which brings a compiler, or start the program from Visual "
            "Studio's x64 Native Tools Command Prompt."
        )
        yield title, [seen], remedy, []
    elif "compiler" in facts:
        seen = msg("CC is not set, and neither gcc nor clang is on PATH.")
        yield title, [seen], install, _system_install(subject, for_python=False)
    elif "off_path" in facts:
        seen = msg(
            "{path} is installed, but this program was started without its folder on PATH.", path=facts["off_path"]
        )
        yield title, [seen], msg("Put that folder on PATH, or name the compiler in the setting CC."), []
    elif "c_header" in facts:
        title = msg("{framework} can't find the C library's header files", framework=subject.title)
        yield title, [_absent(facts["c_header"])], install, _system_install(subject, for_python=False)


def _python_files(subject: Subject, facts: dict[str, str]) -> Iterator[_Fault]:
    missing = [facts[name] for name in FACTS if name in facts]
    if not missing:
        return
    title = msg("{framework} can't find the files for building Python extensions", framework=subject.title)
    version = subject.environment.python_version or ""
    actions: list[Action] = []
    if nuget_package(subject.environment):
        remedy = msg(
            "An embedded Python lacks them. Run “{fix}”, which adds them and can be undone.", fix=mention("fix")
        )
    elif subject.environment.on_windows:
        remedy = msg(
            "An embedded Python lacks them. Copy the folders “include” and “libs” (not “Lib”) from a full Python "
            "{version}, such as the one at nuget.org/packages/python, into the folder of python.exe.",
            version=short(version),
        )
    else:
        remedy = msg(
            "Install the development package of Python {version}, which has its headers.", version=short(version)
        )
        if re.search(r"/usr/include/[^/]+/Python\.h$", missing[0]):
            actions = _system_install(subject, for_python=True)
    yield title, list(map(_absent, missing)), remedy, actions


def _absent(path: str) -> Text:
    return msg("{folder} does not exist.", folder=path)


def _system_install(subject: Subject, *, for_python: bool) -> list[Action]:
    known = _SYSTEM_PACKAGES.get(family_of(subject.machine.os_release) or "")
    if known is None:
        return []
    command, compiler, headers = known
    wanted = headers.format(short(subject.environment.python_version or "")) if for_python else compiler
    return [Run(command, tuple(wanted.split()), on_windows=False)]


def _check_gpu(subject: Subject, package: GpuPackage, severity: Severity, matters: Text) -> Iterator[Finding]:
    # torch.compile refuses a GPU below 7.0, while simple kernels may still run there.
    yield from check_oldest_gpu(subject, "7.0", matters, "warning" if severity == "error" else "info")
    known = capabilities(subject.machine)
    if known and major(known[-1]) >= 10 and release(package.version) < (3, 3):
        title = msg(
            "The {gpu} is too new for {framework}", gpu=subject.machine.usable_gpus[0].name, framework=subject.title
        )
        advice = paragraph([matters, msg("This GPU needs Triton 3.3 or later, which goes with PyTorch 2.7 or later.")])
        yield subject.finding("gpu-too-new", "framework", title, advice, severity=severity)
