"""TensorRT comes as up to four distributions. The one with the bindings stands for them all."""

import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions
from gpuenv_gui.probe.package_probe import AddOnProbe
from gpuenv_gui.probe.packages import recorded_files

_BINDINGS = r"tensorrt(_bindings)?/tensorrt\.([\w-]+\.)?(so|pyd),"


class Probe(AddOnProbe):
    def prepare(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage | None:
        installed = environment.distribution(package.distribution)
        if installed and any(recorded_files(Path(installed.site, installed.info), _BINDINGS)):
            return package
        # The libraries alone serve ONNX Runtime. Without bindings, the distribution that imports them is broken.
        is_front = "tensorrt_bindings" in (read_text(Path(package.site, "tensorrt/__init__.py")) or "")
        has_bindings = any(re.fullmatch(r"tensorrt.*-bindings", found.name) for found in environment.distributions)
        if is_front and not has_bindings and not package.distribution.endswith("-libs"):
            return replace(package, facts={"lacks": "bindings"})
        return None

    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        folder = "tensorrt_bindings" if package.distribution.endswith("-bindings") else "tensorrt"
        return extensions(Path(package.site, folder), "tensorrt")

    def before_loading(self, host: Host, environment: Environment, package: GpuPackage, loader: Loader) -> None:
        """Load what importing tensorrt_libs does: the NVIDIA wheels that it names, and then all its own libraries."""
        own, is_windows = Path(package.site, "tensorrt_libs"), host.system == "windows"
        source = read_text(own / "__init__.py") or ""
        wheels = ("cuda_runtime", "cuda_nvrtc", "cublas", "cudnn")
        folders = [
            Path(package.site, "nvidia", name, "bin" if is_windows else "lib") for name in wheels if name in source
        ]
        if is_windows and not source:  # the bindings from NVIDIA's archive search PATH themselves
            loader.search.added_folders += loader.search.path_folders
        for folder in (*folders, own):
            for path in children(folder, r"(?!.*builder_resource).*\.(dll|so[\d.]*)"):
                loader.preload(str(path), "framework")

    def opened_by_name(self, package: GpuPackage, names: list[str]) -> list[str]:
        return []  # cuBLAS and cuDNN are optional sources of kernels

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        variant = re.search(r"-cu(\d\d)", package.distribution)
        return replace(package, cuda_build=True, cuda=variant[1] if variant else package.cuda, architectures=())
