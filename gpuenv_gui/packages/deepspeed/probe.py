"""DeepSpeed compiles its operations when they are first used, unless they were built with it."""

from msgspec.structs import replace

from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, own_folder
from gpuenv_gui.probe.package_probe import AddOnProbe

_NO_DETECTION = "DS_IGNORE_CUDA_DETECTION"


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        # Every operation is optional. Its usual optimiser stands for them, since all are built together.
        return extensions(own_folder(package) / "ops/adam", "fused_adam_op")

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        # From 0.14.1 into 0.19, the import asks every operation whether it could be built, and those run nvcc.
        start = read_text(own_folder(package) / "git_version_info.py") or ""
        builder = read_text(own_folder(package) / "ops/op_builder/transformer_inference.py") or ""
        is_switched_off = _NO_DETECTION in builder and host.environ.get(_NO_DETECTION)
        runs_nvcc = ".is_compatible()" in start and "installed_cuda_version()" in builder and not is_switched_off
        return replace(package, cuda_build=True, facts={"import_runs": "nvcc"} if runs_nvcc else {})
