"""MMCV's own rules."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.model.versions import major

_IMPORT_ITS_OPERATIONS = ("mmdet", "mmdet3d", "mmrotate", "mmyolo")


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        if package.cuda_build is not False:
            return
        advice = msg(
            "Uninstall it, and install the wheel of {package} for your PyTorch and CUDA from {address}. Where there "
            "is none, compile it with a CUDA toolkit.",
            package="mmcv" if major(package.version) >= 2 else "mmcv-full",
            address="download.openmmlab.com/mmcv/dist",
        )
        if package.binaries:
            seen = msg("It has no extension with GPU code, as when pip compiles it without a CUDA toolkit.")
            yield without_cuda(subject, seen, advice)
            return
        seen = msg("This is the light variant, which leaves out mmcv.ops.")
        if any(map(subject.environment.distribution, _IMPORT_ITS_OPERATIONS)):
            yield without_cuda(subject, seen, advice)
        else:
            harmless = msg("Nothing needs doing unless a program says “No module named 'mmcv._ext'”.")
            yield without_cuda(subject, seen, paragraph([harmless, advice]), severity="info")
