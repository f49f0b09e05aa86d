"""XGBoost's own rules. It is mostly used on the CPU, which a GPU or a driver that it can't use does not hinder."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.add_on_findings import without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg, paragraph


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        if package.cuda_build is False:
            advice = msg("Nothing needs doing unless you want it to use the GPU. PyPI's package xgboost has CUDA.")
            yield without_cuda(subject, msg("Its library holds no GPU code."), advice, severity="info")

    def reviewed(self, subject: Subject, package: GpuPackage, finding: Finding) -> Finding:
        if finding.code not in ("driver-too-old", "gpu-too-old", "gpu-too-new"):
            return finding
        advice = paragraph([msg('This matters only if you train with device="cuda".'), finding.advice])
        is_the_only_user = len(subject.environment.gpu_users) == 1
        return replace(finding, advice=advice, severity="warning" if is_the_only_user else "info")
