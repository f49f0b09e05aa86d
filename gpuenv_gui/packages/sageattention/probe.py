"""SageAttention 2 needs `_fused`, and goes on without the kernels of other GPUs. Version 1 has no binaries."""

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, own_folder
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return extensions(own_folder(package), "_fused", binaries)

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        return replace(package, cuda_build=True)
