"""xFormers needs `_C` alone. Its other extensions are for some GPUs only, and from 0.0.35 it may have none."""

from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, has_cuda, own_folder, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe
from gpuenv_gui.probe.settings_files import dig, read_json, text_at


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return extensions(own_folder(package), "_C", binaries)

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        installed = environment.distribution(package.distribution)
        if not package.binaries and installed and any(line.startswith("mslk") for line in installed.requires):
            # PyPI's mslk is an empty placeholder.
            has_kernels = disk.isdir(Path(package.site, "mslk")) or _has_real_mslk(environment)
            return replace(package, cuda_build=True, facts={} if has_kernels else {"lacks": "mslk"})
        build = read_json(own_folder(package) / "cpp_lib.json")
        if isinstance(number := dig(build, "version", "cuda"), int):
            package = replace(package, cuda=f"{number // 100}.{number % 100}")
        if torch := text_at(build, "version", "torch"):
            package = replace(package, facts={"built_for": torch})
        return with_build_kind(environment, package, is_for_cuda=any(map(has_cuda, package.binaries)))


def _has_real_mslk(environment: Environment) -> bool:
    return any(found.name.startswith("mslk") and found.version != "0.0.0" for found in environment.distributions)
