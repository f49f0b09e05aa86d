"""FlashAttention's one extension lies beside its folder, and not in it."""

from pathlib import Path

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return extensions(Path(package.site), "flash_attn(_2)?_cuda")[:1]

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        return with_build_kind(environment, package, is_for_cuda=bool(package.binaries))
