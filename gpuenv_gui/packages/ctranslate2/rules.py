"""CTranslate2's own rules."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.add_on_findings import without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        if package.cuda_build is not False:
            return
        seen = msg("Its library holds no GPU code.")
        if subject.machine.processor == "x86_64":
            advice = msg("Install PyPI's wheel of it, which has CUDA, and check again.")
            again = RunPython("-m pip install --force-reinstall --no-deps ctranslate2")
            yield replace(without_cuda(subject, seen, advice, [again]), requirements=(package.distribution,))
        else:
            yield without_cuda(
                subject, seen, msg("Its wheels for this processor lack CUDA. Compile it with WITH_CUDA=ON.")
            )
