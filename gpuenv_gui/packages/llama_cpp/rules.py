"""llama-cpp-python's own rules."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.add_on_findings import cuda_tag, cuda_torch, without_cuda
from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.cuda import compiler_targets
from gpuenv_gui.model.actions import Action, Run, RunPython
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.fit import capabilities, driver_knows

# Some of the CUDAs that its maker publishes wheels for, in our order of choice. Source: the README of 0.3.38.
_PUBLISHED = ("12.4", "13.0", "12.1", "11.8")
_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_OLDEST_GPU = (6, 0)
_REINSTALL = "-m pip install --force-reinstall --no-deps llama-cpp-python"


class Rules(PackageRules):
    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterator[Finding]:
        if package.cuda_build is not False:
            return
        seen = msg("None of its libraries has a backend for a GPU, so it runs on the CPU without saying so.")
        installed = subject.environment.distribution(package.distribution)
        action: Action
        if installed and installed.from_conda:
            remedy = msg("Install conda-forge's CUDA build of llama.cpp in this environment, and check again.")
            action = Run('conda install -c conda-forge "llama.cpp=*=cuda*"')
        elif cuda := _published_cuda(subject):
            remedy = msg("Install its maker's build for CUDA {cuda}, and check again.", cuda=cuda)
            action = RunPython(f"{_REINSTALL} --only-binary :all: --index-url {_INDEX}/{cuda_tag(cuda)}")
        else:
            remedy = msg("Install a CUDA toolkit that suits this GPU and driver, and compile it again with CUDA.")
            action = RunPython(f'{_REINSTALL} --no-cache-dir --config-settings "cmake.args=-DGGML_CUDA=on"')
        advice = paragraph([remedy, msg("The program must also ask for the GPU, with n_gpu_layers.")])
        # Some applications install a CUDA build under another name, and keep this one for their CPU mode.
        has_twin = any(found.name.startswith("llama-cpp-python-cuda") for found in subject.environment.distributions)
        yield without_cuda(subject, seen, advice, [action], "info" if has_twin else "error")


def _published_cuda(subject: Subject) -> str | None:
    """Return the CUDA of a wheel that suits the GPU and the driver, and if possible shares PyTorch's libraries."""
    gpus, torch = capabilities(subject.machine)[:1], cuda_torch(subject.environment)
    fitting = [
        cuda
        for cuda in _PUBLISHED
        if driver_knows(cuda, subject.machine)
        and all(release(gpu) >= _OLDEST_GPU and compiler_targets(cuda, gpu) for gpu in gpus)
    ]
    shared = [cuda for cuda in fitting if torch and major(cuda) == major(torch.cuda or "")]
    return next(iter(shared or fitting), None)
