"""TensorRT's own rules. It makes its kernels as it builds an engine, so its binaries don't tell its GPUs."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import check_oldest_gpu
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release

# From each of these releases on, the oldest compute capability.
_OLDEST_GPU = {"10.5": "7.5", "10.0": "7.0", "8.6": "6.0"}


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        first = next((first for first in _OLDEST_GPU if release(package.version) >= release(first)), None)
        if first:
            advice = msg("Use an earlier release, or a build for an older CUDA, that still supports this GPU.")
            yield from check_oldest_gpu(subject, _OLDEST_GPU[first], advice)
