"""vLLM's own rules."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import check_oldest_gpu, without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import Run
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        yield from check_oldest_gpu(subject, "7.0", msg("Use a program that supports this GPU, such as llama.cpp."))
        if package.cuda_build is not False:
            return
        seen = msg("It has no extension with GPU code, as when pip compiles it without a CUDA toolkit.")
        if subject.environment.on_windows:
            title = msg("{framework} does not run on native Windows", framework=subject.title)
            advice = msg(
                "Use Linux inside Windows: install WSL as administrator, restart, open Ubuntu, and install vLLM "
                "there. WSL 2 uses the driver that Windows has, so never install one inside it."
            )
            actions = [Run("wsl --install", on_windows=True)]
            yield subject.finding("platform-unsupported", "framework", title, advice, [seen], actions=actions)
        else:
            yield without_cuda(
                subject, seen, msg("Install PyPI's wheel of it in a new environment: that one has CUDA.")
            )
