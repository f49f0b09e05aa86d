"""Has a GPU package code for this GPU, and can the driver run its CUDA?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge import cuda
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.packages.fit import capabilities, driver_knows

_RUNS = ("native", "ptx-only")


def check_gpu(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    gpus = {gpu.name: gpu.capability for gpu in subject.machine.usable_gpus if gpu.capability}
    fits = {name: _fit(package, capability) for name, capability in gpus.items()}
    another_works = any(fit in _RUNS for fit in fits.values())
    for gpu, fit in fits.items():
        if fit in (None, "native"):
            continue
        names = {"framework": package.title, "gpu": gpu}
        severity: Severity = "warning" if another_works else "error"
        if fit == "ptx-only":
            # Packages ship PTX in order to serve later GPUs, and their few kernels are translated in moments.
            severity = "info"
            title = msg("{framework} has no ready-made code for the {gpu}", **names)
            advice = msg("The driver translates it at its first use, which takes a while.")
        elif fit == "gpu-too-old":
            title = msg("The {gpu} is too old for {framework}", **names)
            advice = msg("Use an earlier release, or a build for an older CUDA, that still supports this GPU.")
        else:
            title = msg("The {gpu} is too new for {framework}", **names)
            advice = msg("Use a build that has code for this GPU. Installing CUDA or cuDNN does not add it.")
        if package.architectures:
            holds = msg("The build holds code for {targets}.", targets=", ".join(package.architectures))
        else:
            holds = msg("The build was made with CUDA {cuda}, which has no code for it.", cuda=package.cuda)
        seen = [msg("The GPU has compute capability {capability}.", capability=gpus[gpu]), holds]
        code = "gpu-too-old" if fit == "gpu-too-old" else "gpu-too-new"
        another = [package.distribution]
        yield subject.finding(code, "framework", title, advice, seen, severity=severity, requirements=another)


def check_driver(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    machine, driver = subject.machine, subject.machine.driver
    if not (package.cuda and driver.cuda and driver.works):
        return
    seen = [
        msg("The driver supports CUDA up to {cuda}.", cuda=driver.cuda),
        msg("{framework} was built for CUDA {cuda}.", framework=package.title, cuda=package.cuda),
    ]
    fits = {_fit(package, capability) for capability in capabilities(machine)}
    if not cuda.driver_runs(package.cuda, driver.cuda, driver.version, machine.os):
        guidance = driver_guidance(machine, package.cuda)
    elif "ptx-only" in fits and "native" not in fits and not driver_knows(package.cuda, machine):
        guidance = driver_guidance(machine, package.cuda, for_ptx=True)
        seen.append(msg("It has no ready-made code for this GPU, and only a driver as new as its CUDA can make any."))
    else:
        return
    title = msg("The NVIDIA driver is too old for {framework}", framework=package.title)
    instead = msg(
        "Or keep the driver, and install a build of {package} for CUDA {cuda} or earlier.",
        package=package.distribution,
        cuda=driver.cuda,
    )
    advice = paragraph([guidance.advice, instead])
    yield subject.finding(
        "driver-too-old", "driver", title, advice, seen, actions=guidance.actions, requirements=[package.distribution]
    )


def _fit(package: GpuPackage, capability: str) -> cuda.CodeFit | None:
    """Return None where its files don't tell, as for a package that compiles its kernels while it runs."""
    if package.architectures:
        return cuda.code_fit(package.architectures, capability, package.cuda)
    if package.cuda and package.binaries and cuda.release_fit(package.cuda, capability) == "gpu-too-old":
        return "gpu-too-old"
    return None
