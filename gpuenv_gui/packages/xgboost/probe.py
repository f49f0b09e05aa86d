"""XGBoost is one library, with CUDA's runtime inside it."""

from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import has_cuda, own_folder, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        name = "xgboost.dll" if environment.on_windows else "libxgboost.so"
        of_conda = [Path(environment.prefix, folder) for folder in ("lib", "Library/bin", "Library/mingw-w64/bin")]
        return [
            str(folder / name) for folder in (own_folder(package) / "lib", *of_conda) if disk.isfile(folder / name)
        ][:1]

    def opened_by_name(self, package: GpuPackage, names: list[str]) -> list[str]:
        return []  # NCCL is only for training on several GPUs

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        return with_build_kind(environment, package, is_for_cuda=any(map(has_cuda, package.binaries)))
