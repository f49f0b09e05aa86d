"""numba-cuda's own rules."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import cuda_torch
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.fit import capabilities, driver_knows


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        if missing := package.facts.get("missing", "").split():
            title = msg("{framework} can't find the tools that compile its GPU code", framework=subject.title)
            seen = [msg("{name} is in none of the folders that are searched.", name=name) for name in missing]
            cuda = _cuda_major(subject)
            advice = msg("Install it with its extra for CUDA {cuda}, which brings them.", cuda=cuda)
            actions = [RunPython(f'-m pip install "numba-cuda[cu{cuda:d}]"')]
            severity: Severity = "warning" if package.required_by else "error"  # what brought it may never call it
            yield subject.finding("compiler-tools-missing", "cuda", title, advice, seen, (), severity, actions)


def _cuda_major(subject: Subject) -> int:
    """Return PyTorch's CUDA, whose wheels it would share, or else the newest that the driver and the GPUs run."""
    if torch := cuda_torch(subject.environment):
        return max(12, major(torch.cuda or ""))
    suits_gpus = all(compiler_targets("13.0", gpu) for gpu in capabilities(subject.machine))
    return 13 if suits_gpus and driver_knows("13.0", subject.machine) else 12
