"""TensorRT's own rules. It makes its kernels as it builds an engine, so its binaries don't tell its GPUs."""

import re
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
        yield from _check_parts(subject, package)
        first = next((first for first in _OLDEST_GPU if release(package.version) >= release(first)), None)
        if first:
            advice = msg("Use an earlier release, or a build for an older CUDA, that still supports this GPU.")
            yield from check_oldest_gpu(subject, _OLDEST_GPU[first], advice)


def _check_parts(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    missing = [
        fault.name
        for fault in package.system_faults
        if not fault.path and re.match("(lib)?nv(inf|onnx|pars)", fault.name)
    ]
    if "lacks" in package.facts:
        missing.append("tensorrt_bindings")
    if missing:
        title = msg("{framework} is only partly installed", framework=subject.title)
        seen = [msg("{name} is in none of the folders that are searched.", name=name) for name in missing]
        advice = msg(
            "Install {needed}, which brings its libraries and its bindings in one release.",
            needed=f"{re.sub('-bindings$', '', package.distribution)}=={package.version}",
        )
        yield subject.finding("system-dependency-missing", "framework", title, advice, seen)
