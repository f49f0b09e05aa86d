"""PyG's extensions load each of their libraries in its `_cuda` form if they have that, and else as `_cpu`."""

from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, has_cuda, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        folder = Path(package.site, package.name)
        if package.name == "pyg_lib":  # its one library has moved from beside its folder into it
            return extensions(folder, "libpyg") or extensions(folder.parent, "libpyg")
        return extensions(folder, r"_\w+_cuda") or extensions(folder, r"_\w+_cpu")

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        package = replace(package, module=package.name, display_name="")  # each has versions of its own
        return with_build_kind(environment, package, is_for_cuda=any(map(has_cuda, package.binaries)))
