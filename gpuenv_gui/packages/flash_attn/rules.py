"""FlashAttention's own rules."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import check_oldest_gpu, without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        advice = msg("Uninstall it, and let the program use PyTorch's own attention (often called sdpa).")
        too_old = list(check_oldest_gpu(subject, "8.0" if major(package.version) >= 2 else "7.5", advice))
        yield from too_old
        if package.cuda_build is False and not too_old:
            seen = msg("Its extension is missing, as after an install with FLASH_ATTENTION_SKIP_CUDA_BUILD.")
            advice = msg(
                "Install the wheel for your PyTorch, CUDA and Python from {address}, or uninstall it.",
                address="github.com/Dao-AILab/flash-attention/releases",
            )
            if subject.environment.on_windows:  # its makers publish no wheels for Windows
                advice = msg("Install a build that was made for your PyTorch, CUDA and Python, or uninstall it.")
            yield without_cuda(subject, seen, advice)
