"""ONNX Runtime's own rules: it can use libraries that the program has loaded first."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.rules.libraries import evidence_of
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Library
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.onnxruntime.entry import FIRST_WITH_PRELOADING


class Rules(PackageRules):
    def check_libraries(self, subject: Subject) -> Iterator[Finding]:
        """Yield a note if ONNX Runtime uses the DLLs that PyTorch has loaded, as it may on Windows."""
        framework = subject.framework
        if not subject.environment.on_windows:
            return
        of_torch = {
            library.path
            for other in subject.environment.frameworks
            if other.name == "torch"
            for library in other.libraries
        }
        borrowed = [
            library for library in framework.libraries if library.found_by == "framework" and library.path in of_torch
        ]
        if borrowed:
            title = msg("{framework} uses PyTorch's CUDA libraries", framework=framework.title)
            advice = msg("Your program must import torch before it opens a model. Otherwise it silently uses the CPU.")
            seen = evidence_of(library for library in borrowed if not library.is_part)
            yield subject.finding("cuda-library-missing", "cuda", title, advice, seen, severity="info")

    def finding_for_missing(self, subject: Subject, missing: list[Library]) -> Finding | None:
        """Return a warning if the libraries are installed, and the program has a way to load them first."""
        framework = subject.framework
        if not all(library.unreachable_copy for library in missing):
            return None
        torch = next((other for other in subject.environment.frameworks if other.name == "torch"), None)
        if release(framework.version) >= FIRST_WITH_PRELOADING:
            way = msg("first calls onnxruntime.preload_dlls()")
        elif torch and {library.name for library in missing} <= {library.name for library in torch.libraries}:
            way = msg("imports torch first")
        else:
            return None
        title = msg("{framework} does not find its CUDA libraries by itself", framework=framework.title)
        advice = msg("It silently uses the CPU unless your program {way}. A repair makes that unnecessary.", way=way)
        components = [library.component for library in missing]
        return subject.finding(
            "cuda-library-missing", "cuda", title, advice, evidence_of(missing), components, "warning"
        )
