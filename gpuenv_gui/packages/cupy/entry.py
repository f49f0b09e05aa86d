"""CuPy's entry."""

from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.entries import LogPatterns, Package


class Entry(Package):
    description = msg("NumPy's arrays, on the GPU.")
    distributions = r"cupy(-cuda\w+)?"
    typed_names = r"cupy(cuda\d+x?)?"
    ecosystem = r"cupy-.*"
    refuses_two_variants = True
    logs = LogPatterns(
        names=r"cupy(?:[-_]cuda\d+x?)?",
        signs={r"[\\/]cupy(?:_backends)?[\\/]|cupy_backends|cupy\.[a-z]": 7, r"cupy": 2},
        cuda=(r"cupy[-_]cuda(1\d)x",),
    )
    often_built_from_source = True
    components = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc")
    compile_components = ("cudart",)
    uses_cudnn = False
    finds_wheels_from = (14, 0)
    hook_trigger = "cupy._environment"

    def can_use_wheels(self, build: Build, machine: Machine) -> bool:
        # The package for CUDA 11.1 is tied to that release's compiler, and on Windows CuPy does not search PATH.
        return machine.os != "windows" and build.package.endswith("x")
