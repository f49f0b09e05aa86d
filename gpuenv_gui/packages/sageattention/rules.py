"""SageAttention's own rules. Every release imports Triton, and none declares that."""

import re
from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import check_oldest_gpu
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.entries import entry_of


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        environment = subject.environment
        # Its makers ask for 8.0, but version 1 and some builds of version 2 run on 7.5.
        advice = msg("Uninstall it, and let the program use PyTorch's own attention (often called sdpa).")
        yield from check_oldest_gpu(subject, "7.5", advice)
        if not any(re.fullmatch(entry_of("triton").distributions, found.name) for found in environment.distributions):
            name = "triton-windows" if environment.on_windows else "triton"
            title = msg("{framework} needs Triton, which is not installed", framework=subject.title)
            advice = msg("Install the release of {package} that goes with your PyTorch.", package=name)
            install = RunPython(f"-m pip install {name}{_series(environment)}")
            yield subject.finding("package-conflict", "framework", title, advice, actions=[install])


def _series(environment: Environment) -> str:
    """Return a specifier for the Triton that PyTorch asks for on Linux, which its Windows wheels state too."""
    torch = environment.distribution("torch")
    found = re.search(
        r"^(?:pytorch-)?triton ?\(?[=~]=(\d+\.\d+)", "\n".join(torch.requires if torch else ()), re.M | re.A
    )
    return f"~={found[1]}.0" if found else ""
