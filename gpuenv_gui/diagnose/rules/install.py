"""Is the environment whole, and is the framework a build that can use a GPU?"""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.package_rules import rules_of
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import mention
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph, verbatim
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import fitting_builds
from gpuenv_gui.packages.frameworks import same_release
from gpuenv_gui.packages.incidental import pulled_in_by


def check_environment(environment: Environment) -> Iterator[Finding]:
    python = environment.python
    if environment.not_checked:
        title = msg("This Python could not be examined")
        advice = msg("If you use it, check that it starts from a terminal.")
        yield Finding("not-checked", "warning", "framework", title, advice, (environment.why_not_checked,), python)
    if environment.markers.get("pointer_bits") == "32":
        title = msg("This Python is a 32-bit program, and CUDA needs a 64-bit one")
        advice = msg("Install a 64-bit Python, and make a new environment with it.")
        severity: Severity = "error" if environment.frameworks else "warning"
        yield Finding("python-unsupported", severity, "framework", title, advice, python=python)
    if environment.unreadable:
        title = msg("Some installed packages could not be read")
        advice = msg("Check the permissions of these paths, or reinstall the packages that they belong to.")
        paths = tuple(map(verbatim, environment.unreadable))
        yield Finding("not-checked", "warning", "framework", title, advice, paths, python)
    if environment.unfinished_repair:
        title = msg("A repair of this environment did not finish")
        advice = msg("Unless it is still running, repair again or undo. Either one first puts the earlier files back.")
        yield Finding("install-damaged", "error", "cuda", title, advice, python=python)


def check_origin(subject: Subject) -> Iterator[Finding]:
    framework, environment = subject.framework, subject.environment
    distribution = environment.distribution(framework.distribution)
    python = short(environment.python_version or "")
    seen = [msg("It is imported from {path}.", path=framework.site)]
    if framework.built_for_python not in (None, python):
        title = msg(
            "{framework} was built for Python {built}, and this is Python {python}",
            framework=framework.title,
            built=framework.built_for_python,
            python=python,
        )
        advice = msg("Install it with this Python, and remove any other Python's folders from the setting PYTHONPATH.")
        yield subject.finding("python-unsupported", "framework", title, advice, seen)
    elif distribution and distribution.hides and distribution.hides.startswith(environment.site):
        title = msg("This environment's own copy of the framework is hidden by {framework}", framework=framework.title)
        seen.append(msg("It hides {path}.", path=distribution.hides))
        advice = msg("Uninstall the outside copy, remove its folder from PYTHONPATH, or set PYTHONNOUSERSITE=1.")
        yield subject.finding("environment-mismatch", "framework", title, advice, seen, severity="warning")


def check_build(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    name = framework.title
    if framework.damage:
        advice = msg("Repair this environment to reinstall it.")
        again = {framework.distribution: same_release(framework)}
        if entry_of(framework.name).parts:
            again |= {companion.name: f"{companion.name}=={companion.version}" for companion in framework.companions}
        title, seen = msg("{framework} is damaged", framework=name), framework.damage
        yield subject.finding(
            "install-damaged", "framework", title, advice, [seen], requirements=again.values(), reinstall=again
        )
    elif packages := pulled_in_by(subject.environment, framework):
        title = msg("{framework} uses only the CPU, and came with another package", framework=name)
        seen = msg("It is required by {packages}.", packages=", ".join(packages))
        advice = msg(
            "Nothing needs doing unless you want it on the GPU too. In that case, uninstall {package}; "
            "“{recommend}” names the build to install instead.",
            package=framework.distribution,
            recommend=mention("recommend", framework.name),
        )
        yield subject.finding("cpu-only-build", "framework", title, advice, [seen], severity="info")
    elif framework.cuda_build is False:
        yield _without_cuda(subject)
    elif framework.not_checked:
        title = msg("{framework} was not checked", framework=name)
        advice = msg("It may work or not: {reason}.", reason=framework.not_checked)
        yield subject.finding("not-checked", "framework", title, advice, severity="warning")


def _without_cuda(subject: Subject) -> Finding:
    framework, machine = subject.framework, subject.machine
    entry = entry_of(framework.name)
    in_its_files = msg("The build information of the package {package} names no CUDA.", package=framework.distribution)
    seen = [entry.without_cuda_evidence or in_its_files]
    if machine.os == "windows" and not entry.uses_gpu_on_windows(framework.version):
        return _not_on_windows(subject, seen)
    if fitting_builds(machine, short(subject.environment.python_version or ""), framework.name):
        advice = msg("It can only use the CPU. Repair this environment to replace it with a build that fits your GPU.")
    else:
        advice = msg(
            "It can only use the CPU. “{recommend}” tells what a GPU build needs.",
            recommend=mention("recommend", framework.name),
        )
    title = msg("{framework} is a build without CUDA", framework=framework.title)
    return subject.finding("cpu-only-build", "framework", title, advice, seen)


def _not_on_windows(subject: Subject, seen: list[Text]) -> Finding:
    """Return the finding, which offers only what would fit this GPU and driver."""
    framework, machine = subject.framework, subject.machine
    native = rules_of(framework.name).way_on_windows(machine)
    ways, actions = ([native[0]], native[1]) if native else ([], [])
    if fitting_builds(replace(machine, os="wsl"), None, framework.name) or not actions:
        ways.append(
            msg(
                "For a current release, use Linux inside Windows: run “wsl --install” as administrator, restart, open "
                "Ubuntu, and there run “gpuenv recommend {name}”. WSL 2 uses the driver that Windows has, so never "
                "install one inside it.",
                name=framework.name,
            )
        )
    title = msg("{framework} can't use a GPU on native Windows", framework=framework.title)
    return subject.finding("platform-unsupported", "framework", title, paragraph(ways), seen, actions=actions)
