"""vLLM needs its main extension. The others serve some models or some GPUs, and it goes on without them."""

from msgspec.structs import replace

from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.probe.add_on_files import extensions, has_cuda, own_folder, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return extensions(own_folder(package), "_C(_stable_libtorch)?", binaries)

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        # Later releases look for nvcc before they use FlashInfer, also for sampling, and else take other kernels.
        lookup = read_text(own_folder(package) / "utils/flashinfer.py") or ""
        sampler = read_text(own_folder(package) / "v1/sample/ops/topk_topp_sampler.py") or ""
        asks_first = '"nvcc"' in lookup and "not has_flashinfer()" in sampler
        if asks_first and not environment.distribution("flashinfer-cubin"):  # with that one, it does not look
            package = replace(package, facts={**package.facts, "skips_without_nvcc": "flashinfer-python"})
        return with_build_kind(environment, package, is_for_cuda=any(map(has_cuda, package.binaries)))
