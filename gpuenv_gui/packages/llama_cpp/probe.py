"""llama-cpp-python uses the GPU only if it was compiled with a backend for one, which by default it is not."""

import os
import re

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
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return _libraries(package, "llama|ggml-cuda")[::-1]

    def before_loading(self, host: Host, environment: Environment, package: GpuPackage, loader: Loader) -> None:
        if host.system == "windows":
            # It opens its DLL with the plain search, so the folders that it adds count only as they are on PATH.
            loader.search.path_folders.insert(0, os.path.dirname(package.binaries[0]))
            loader.search.python_order = "plain"

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        if variable := next(filter(host.environ.get, ("LLAMA_CPP_LIB_PATH", "LLAMA_CPP_LIB")), None):
            reason = msg("the setting {variable} gives it another library", variable=variable)
            return replace(package, cuda_build=None, cuda=None, libraries=(), system_faults=(), not_checked=reason)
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
    """Return its libraries of these names, which before 0.2.80 lay in its own folder."""
    found = (children(own_folder(package) / folder, rf"(lib)?({stem})\.(so|dll)") for folder in ("lib", "."))
    return sorted(map(str, next(filter(None, found), [])), key=lambda path: "ggml" not in os.path.basename(path))
