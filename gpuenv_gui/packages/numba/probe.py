"""Numba alone is nearly always there for the CPU. numba-cuda is for the GPU, and needs NVVM and libdevice."""

from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.package_probe import AddOnProbe
from gpuenv_gui.probe.packages import wheel_sites

_NVVM = r"libnvvm\.so[\d.]*|nvvm64_[\d_]+\.dll"
_LIBRARY_FOLDERS = ("nvvm/lib64", "nvvm/bin", "nvvm/bin/x64", "lib", "bin", "bin/x86_64")


class Probe(AddOnProbe):
    def prepare(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage | None:
        return replace(package, display_name="") if package.distribution == "numba-cuda" else None

    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return []

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        # Releases differ in the order of these places, so a copy in any of them counts.
        roots = [
            Path(site, "nvidia", name) for site in wheel_sites(environment, package) for name in ("cuda_nvcc", "cu13")
        ]
        roots += [Path(environment.prefix), Path(environment.prefix, "Library")]
        roots += filter(None, map(host.folder, ("CUDA_HOME", "CUDA_PATH")))
        roots += host.unix_paths("/usr/local/cuda", "/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit")
        libraries = [root / folder for root in roots for folder in _LIBRARY_FOLDERS]
        libraries += map(Path, host.search_path("PATH" if host.system == "windows" else "LD_LIBRARY_PATH"))
        bitcode = [root / folder for root in roots for folder in ("nvvm/libdevice", "libdevice", "lib", "bin")]
        found = {
            "NVVM": any(children(folder, _NVVM) for folder in libraries) or "libnvvm.so.4" in host.linker_cache,
            "libdevice": any(children(folder, r"libdevice\.10\.bc") for folder in bitcode),
        }
        return replace(package, cuda_build=True, facts={"missing": " ".join(name for name in found if not found[name])})
