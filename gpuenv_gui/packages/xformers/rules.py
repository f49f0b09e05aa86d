"""xFormers' own rules."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.add_on_findings import cuda_tag, cuda_torch, without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Framework, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import dotted


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        torch = cuda_torch(subject.environment)
        if torch is None:
            return
        if package.cuda_build is False:
            seen = msg("It has no extension with GPU code, as when pip compiles it without a CUDA toolkit.")
            advice = msg("Install the build that goes with this PyTorch, from PyTorch's index.")
            yield without_cuda(subject, seen, advice, [_install("xformers", torch)])
        elif "lacks" in package.facts:
            # A plain install from PyPI is like this, and the programs that bring it fall back on PyTorch's attention.
            title = msg("{framework} has no attention kernels", framework=subject.title)
            seen = msg("They are in the package mslk, which is missing or is PyPI's empty placeholder.")
            advice = msg("If your program asks for xFormers' attention, install mslk from PyTorch's index.")
            actions = [_install("mslk", torch)]
            yield subject.finding(
                "package-conflict", "framework", title, advice, [seen], severity="info", actions=actions
            )

    def reviewed(self, subject: Subject, package: GpuPackage, finding: Finding) -> Finding:
        torch = cuda_torch(subject.environment)
        if finding.code != "package-conflict" or torch is None:
            return finding
        built_for = package.facts.get("built_for")
        seen = [msg("It was built for PyTorch {version}.", version=built_for)] if built_for else []
        return replace(finding, evidence=(*seen, *finding.evidence), actions=(_install("xformers", torch),))


def _install(name: str, torch: Framework) -> RunPython:
    """Return the command, which names the installed PyTorch so that pip keeps it."""
    index = f"https://download.pytorch.org/whl/{cuda_tag(torch.cuda or '')}"
    return RunPython(f"-m pip install --upgrade {name} torch=={dotted(torch.version)} --index-url {index}")
