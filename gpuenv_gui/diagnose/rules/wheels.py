"""Are NVIDIA's wheels whole, and does the framework look where they are?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.advice import link_of, wheel_advice
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import SELF_CONTAINED, split_cuda_suffix
from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.snapshot import Library
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.packages.frameworks import cuda_wheels_of

# Their files have the same names for every CUDA, and differ in what they link to.
_TIED_TO_ONE_CUDA = ("cudnn", "cusolver")
# Only a program that uses several GPUs calls these.
_FOR_SEVERAL_GPUS = ("nccl", "nvshmem")


def check_overwritten_wheels(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    for wheel in cuda_wheels_of(framework, subject.environment):
        installed = subject.environment.distribution(wheel.package)
        libraries = [library for library in framework.libraries if library.component == wheel.component]
        # Twins may share only files that are not loaded, as CUPTI's do.
        untouched = all(library.owner == wheel.package for library in libraries)
        if installed is None or installed.overwritten_by is None or untouched:
            continue
        names = {"framework": framework.title, "package": wheel.package, "other": installed.overwritten_by}
        version = installed.version
        seen = [
            msg("pip still lists {package} {version}, but the files are those of {other}.", version=version, **names)
        ]
        severity = _harm_of_overwriting(subject, libraries, installed.overwritten_by)
        if severity == "info":
            title = msg("{framework} uses the files of {other} in place of {package}", **names)
            advice = msg(
                "They have every function that it calls, so nothing needs to be done. Uninstalling either package "
                "deletes the files of both."
            )
            yield subject.finding("package-conflict", "cuda", title, advice, seen, severity=severity)
        else:
            title = msg("{other} has overwritten {package}, which {framework} needs", **names)
            advice = wheel_advice(subject, msg("They are for different releases of CUDA, but own the same files."))
            link = link_of(wheel.component)
            yield subject.finding("package-conflict", link, title, advice, seen, [wheel.component], severity)


def _harm_of_overwriting(subject: Subject, libraries: list[Library], twin: str) -> Severity:
    """Judge by the files that are loaded now, which are those of `twin`."""
    component = libraries[0].component
    if component in _TIED_TO_ONE_CUDA or any(library.lacks_symbols_for for library in libraries):
        return "error"
    # Which functions a DLL lacks is not read.
    if component not in SELF_CONTAINED or subject.environment.on_windows:
        return "warning"
    if any(library.state != "found" for library in libraries):
        return "error"
    if _runs_here(subject, int(split_cuda_suffix(twin)[1] or 0)):
        return "info"
    return "warning" if component in _FOR_SEVERAL_GPUS and len(subject.machine.gpus) < 2 else "error"


def _runs_here(subject: Subject, cuda_major: int) -> bool:
    """Return whether the driver and the GPUs can run a library of this major release of CUDA."""
    driver = subject.machine.driver.cuda
    driver_fits = driver is None or major(driver) >= cuda_major
    latest = f"{cuda_major}.999"
    return driver_fits and all(compiler_targets(latest, gpu) for gpu in subject.capabilities)


def check_damaged_wheels(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    for wheel in cuda_wheels_of(framework, subject.environment):
        installed = subject.environment.distribution(wheel.package)
        libraries = [library for library in framework.libraries if library.component == wheel.component]
        lost = [library for library in libraries if library.state == "missing" and not library.unreachable_copy]
        # Another rule speaks for a damaged file that is loaded, and a copy from elsewhere makes the wheel idle.
        spoken_for = not lost and any(
            library.state == "damaged" or (library.state == "found" and library.owner is None) for library in libraries
        )
        if installed and installed.damaged and not (installed.overwritten_by or spoken_for):
            title = msg("The package {package} has missing or damaged files", package=wheel.package)
            advice = wheel_advice(subject, msg("Whatever uses them will fail."))
            seen = [
                msg("It is installed, but its {name} is gone or can't be read.", name=library.name) for library in lost
            ]
            severity: Severity = "error" if lost else "warning"
            link = link_of(wheel.component)
            yield subject.finding("install-damaged", link, title, advice, seen, [wheel.component], severity)


def explain_unsearched_wheels(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    build = known_build(framework.name, framework.version, framework.cuda)
    if build and build.defect == "search" and any(library.unreachable_copy for library in framework.libraries):
        title = msg(
            "{framework} is known not to find its own {library}", framework=framework.title, library=build.defect_cause
        )
        advice = msg("Reinstalling will not help. A repair works around it, and so does the next release.")
        yield subject.finding("framework-bug", "framework", title, advice, severity="info")
