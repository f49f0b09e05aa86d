"""The rules of PyG's extensions."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.add_on_findings import cuda_tag, cuda_torch, without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, short
from gpuenv_gui.packages.entries import entry_of


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        torch = cuda_torch(subject.environment)
        if not (torch and torch.cuda):
            return
        actions = _reinstall(subject, package)
        advice = msg("Install the build that goes with this PyTorch, from PyG's own page.")
        if package.cuda_build is False:
            seen = msg("It has no extension with GPU code, as when pip compiles it without a CUDA toolkit.")
            # pyg-lib is mostly wanted for its samplers, which run on the CPU.
            yield without_cuda(subject, seen, advice, actions, "warning" if package.name == "pyg_lib" else "error")
        elif package.cuda and major(package.cuda) != major(torch.cuda) and package.name != "pyg_lib":
            # Their import refuses this, even where both CUDAs' libraries are there.
            names = {"package": package.distribution, "version": package.version, "framework": torch.title}
            title = msg("{package} {version} does not match {framework}", **names)
            cudas = {"theirs": package.cuda, "ours": torch.cuda}
            seen = msg("It was built for CUDA {theirs}, and PyTorch for CUDA {ours}.", **cudas)
            finding = subject.finding("package-conflict", "framework", title, advice, [seen], actions=actions)
            yield replace(finding, requirements=(package.distribution,))

    def reviewed(self, subject: Subject, package: GpuPackage, finding: Finding) -> Finding:
        return replace(finding, actions=_reinstall(subject, package)) if finding.code == "package-conflict" else finding


def _reinstall(subject: Subject, package: GpuPackage) -> tuple[RunPython, ...]:
    torch = cuda_torch(subject.environment)
    # The name goes into a command, and may come from a report.
    if torch is None or not re.fullmatch(entry_of("pyg").distributions, package.distribution):
        return ()
    page = f"https://data.pyg.org/whl/torch-{short(torch.version)}.0+{cuda_tag(torch.cuda or '')}.html"
    return (RunPython(f"-m pip install --force-reinstall --no-deps --no-index {package.distribution} -f {page}"),)
