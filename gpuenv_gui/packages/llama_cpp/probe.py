"""llama-cpp-python uses the GPU only if it was compiled with a backend for one, which by default it is not."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.add_on_files import has_cuda, linked_names, own_folder, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe

# In the name of a backend's own library, or of one that an older, single library links to.
_OTHER_BACKEND = re.compile("vulkan|opencl|clblast|sycl|kompute|hip|musa|cann|webgpu", re.IGNORECASE)


class Probe(AddOnProbe):
    def prepare(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        """Note the folder of its libraries, which early releases keep in their own, and conda in the environment's."""
        of_conda = ["Library/bin", "lib"] if environment.kind == "conda" else []
        folders = [
            own_folder(package) / "lib",
            own_folder(package),
            *(Path(environment.prefix, name) for name in of_conda),
        ]
        if named := host.environ.get("LLAMA_CPP_LIB_PATH") or os.path.dirname(host.environ.get("LLAMA_CPP_LIB", "")):
            folders = [Path(named)]
        folder = next((folder for folder in folders if children(folder, r"(lib)?llama\.(so|dll)")), None)
        return replace(package, facts={"folder": str(folder)}) if folder else package

    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return [*_libraries(package, "llama"), *_libraries(package, "ggml-cuda")]

    def before_loading(self, host: Host, environment: Environment, package: GpuPackage, loader: Loader) -> None:
        if host.system == "windows":
            # It opens its DLL with the plain search, so the folders that it adds count only as they are on PATH.
            loader.search.path_folders.insert(0, os.path.dirname(package.binaries[0]))
            loader.search.python_order = "plain"

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        if not package.binaries:
            return replace(package, cuda_build=None, not_checked=msg("its files are not where its record is"))
        files = _libraries(package, r"llama|ggml[\w-]*")
        names = " ".join(name for path in files for name in (os.path.basename(path), *linked_names(path)))
        is_for_cuda = bool(package.libraries) or "ggml-cuda" in names or any(map(has_cuda, files))
        if not is_for_cuda and (backend := _OTHER_BACKEND.search(names)):
            reason = msg("it uses the GPU through {backend}, and not CUDA", backend=backend[0].lower())
            return replace(package, cuda_build=None, not_checked=reason)
        return with_build_kind(environment, package, is_for_cuda=is_for_cuda)


def _libraries(package: GpuPackage, stem: str) -> list[str]:
    folder = package.facts.get("folder")
    return [str(path) for path in children(folder, rf"(lib)?({stem})\.(so|dll)")] if folder else []
