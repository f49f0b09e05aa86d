"""CTranslate2 opens cuBLAS by name at its first use of the GPU. Up to 4.6.2 it also links to cuDNN's main file."""

import os
import re

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import own_folder, with_build_kind
from gpuenv_gui.probe.loading import files_matching
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def before_loading(self, host: Host, environment: Environment, package: GpuPackage, loader: Loader) -> None:
        if host.system != "windows":
            return
        for path in files_matching(own_folder(package) / "*.dll"):
            loader.preload(path, "framework")
        if toolkit := host.environ.get("CUDA_PATH"):  # it passes this to SetDllDirectory
            loader.search.path_folders[:0] = [os.path.join(toolkit, "bin"), os.path.join(toolkit, "bin", "x64")]

    def opened_by_name(self, package: GpuPackage, names: list[str]) -> list[str]:
        # NCCL is only for a model that is split over GPUs. It names cuDNN only where it links to it anyway.
        return [name for name in names if "cublas" in name]

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        # It only convolves, and cuDNN opens each part at its first use. Applications often bundle just those parts.
        unused = [part for part in package.libraries if part.state == "missing" and re.search("_train|_adv", part.name)]
        package = replace(package, libraries=tuple(library for library in package.libraries if library not in unused))
        return with_build_kind(environment, package, is_for_cuda=bool(package.libraries or package.architectures))
