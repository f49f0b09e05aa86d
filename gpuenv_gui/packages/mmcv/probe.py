"""MMCV's operations are all in `_ext`, which mmcv-lite leaves out, as mmcv did before version 2."""

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, has_cuda, own_folder, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return extensions(own_folder(package), "_ext", binaries)

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        return with_build_kind(environment, package, is_for_cuda=any(map(has_cuda, package.binaries)))
