"""Findings and advice that several add-ons' rules have in common."""

from collections.abc import Iterable, Iterator

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK


def cuda_torch(environment: Environment) -> Framework | None:
    """Return the environment's PyTorch, if that is a CUDA build."""
    return next((found for found in environment.frameworks if found.name == EXTENDED_FRAMEWORK and found.cuda), None)


def cuda_tag(cuda: str) -> str:
    """Return cu124 for 12.4, as makers' indexes name their builds."""
    return "cu{:d}{:d}".format(*release(cuda))


def without_cuda(
    subject: Subject, seen: Text, advice: Text, actions: Iterable[Action] = (), severity: Severity = "error"
) -> Finding:
    title = msg("{framework} is a build without CUDA", framework=subject.title)
    return subject.finding("cpu-only-build", "framework", title, advice, [seen], severity=severity, actions=actions)


def check_oldest_gpu(subject: Subject, oldest: str, advice: Text, severity: Severity = "error") -> Iterator[Finding]:
    """Report it if every GPU is older than the compute capability `oldest`. The build's own GPU code outranks this."""
    gpus = subject.machine.usable_gpus
    are_too_old = [gpu.capability and release(gpu.capability) < release(oldest) for gpu in gpus]
    if gpus and all(are_too_old) and not subject.framework.architectures:
        title = msg("The {gpu} is too old for {framework}", gpu=gpus[0].name, framework=subject.title)
        seen = [
            msg("The GPU has compute capability {capability}.", capability=gpus[0].capability),
            msg("This release needs {capability} or higher.", capability=oldest),
        ]
        yield subject.finding("gpu-too-old", "framework", title, advice, seen, severity=severity)
