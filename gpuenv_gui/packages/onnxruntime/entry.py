"""ONNX Runtime's entry. It finds NVIDIA's wheels only when told to, or once PyTorch has loaded them."""

from gpuenv_gui.model.build import Build
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.entries import LogPatterns, Package

FIRST_WITH_PRELOADING = (1, 21)


class Entry(Package):
    description = msg("Runs models that are trained already.")
    distributions = r"onnxruntime(-gpu)?"
    typed_names = r"(onnxruntime|onnx|ort)(gpu)?"
    cpu_distribution = "onnxruntime"
    ecosystem = r"onnxruntime-.*"
    logs = LogPatterns(
        names=r"onnx ?runtime(?:[-_](?:gpu|directml))?",
        aliases={"onnx runtime": "onnxruntime?"},
        ambiguous_name=cpu_distribution,
        signs={r"[\\/:\[]onnxruntime|ExecutionProvider|ONNXRuntimeError": 7, r"onnx ?runtime": 2},
    )
    one_build_address = r"onnxruntime-cuda-\d+"
    components = ("cudart", "cublas", "cufft", "curand", "nvrtc")
    hook_trigger = "onnxruntime.capi"

    def preloading_advice(self, build: Build, hook_advice: Text) -> Text:
        if not build.extras:
            return hook_advice
        return msg("{hook} Or call onnxruntime.preload_dlls() first in your program.", hook=hook_advice)

    def needs_preloading(self, framework: Framework) -> bool:
        # Where the check finds every library, preloading would put other copies in the place of those a program gets.
        return not framework.libraries or bool(_missing_libraries(framework))

    def test_arguments(self, environment: Environment, framework: Framework) -> list[str]:
        torch = next((other for other in environment.frameworks if other.name == "torch"), None)
        of_torch = {library.name: library.path for library in torch.libraries if library.path} if torch else {}
        if not self.needs_preloading(framework):
            # On Windows the check may count on the DLLs that PyTorch has loaded, and then says so.
            by_path = {library.path for library in framework.libraries if library.found_by == "framework"}
            return ["--no-preloading"] if by_path.isdisjoint(of_torch.values()) else ["--torch-first"]
        can_preload = release(framework.version) >= FIRST_WITH_PRELOADING
        torch_has_all = of_torch and _missing_libraries(framework) <= of_torch.keys()
        return ["--torch-first"] if torch_has_all and not can_preload else []


def _missing_libraries(framework: Framework) -> set[str]:
    return {library.name for library in framework.libraries if library.state == "missing"}
