"""DeepSpeed's own rules. Whether its operations can be compiled is judged with PyTorch's toolkit."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.add_on_findings import cuda_torch
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.rules.toolkit import check_toolkit
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.diagnose.toolkit_fit import chosen_toolkit
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        torch, toolkit = cuda_torch(subject.environment), chosen_toolkit(subject.machine, subject.environment)
        if torch is None or "import_runs" not in package.facts or (toolkit and toolkit.nvcc):
            return
        title = msg("{framework} can't be imported without the CUDA compiler (nvcc)", framework=subject.title)
        why = msg("This release runs nvcc as it is imported, even if nothing is to be compiled.")
        for cause in check_toolkit(replace(subject, framework=torch)):
            finding = subject.finding("compiler-tools-missing", "cuda", title, cause.advice, [why, *cause.evidence])
            yield replace(finding, actions=cause.actions)
