"""bitsandbytes ships a library for each CUDA, and loads the one for PyTorch's."""

import re

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader import fatbin
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.probe.add_on_files import own_folder, with_build_kind
from gpuenv_gui.probe.package_probe import AddOnProbe


class Probe(AddOnProbe):
    def prepare(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        shipped = _shipped(environment, package)
        facts = {"shipped": " ".join(sorted(shipped, key=release))}
        torch = next((found.cuda for found in environment.frameworks if found.name == "torch"), None)
        if torch is None:  # it then loads its library for the CPU
            return replace(package, facts=facts)
        if override := host.environ.get("BNB_CUDA_VERSION"):
            facts["override"] = override
            chosen = next((cuda for cuda in shipped if cuda.replace(".", "") == override), None)
        elif "_find_cuda_libs" in (read_text(own_folder(package) / "cextension.py") or ""):
            chosen = _nearest(list(shipped), torch)
        else:
            chosen = short(torch)
        if chosen in shipped:
            return replace(package, facts={**facts, "library": shipped[chosen], "cuda": chosen})
        return replace(package, facts={**facts, "lacks": short(torch)})

    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        return [package.facts["library"]] if "library" in package.facts else []

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        if release(package.version) < (0, 40) and not environment.on_windows:
            reason = msg("releases before 0.40 choose their library by a search of their own")
            return replace(package, cuda=None, libraries=(), facts={}, not_checked=reason)
        for path in package.binaries:
            package = replace(package, cuda=package.facts.get("cuda"))
            # Until 0.45 a twin of each library served the GPUs below 7.5.
            if disk.isfile(twin := re.sub(r"(\.\w+)$", r"_nocublaslt\1", path)):
                targets = (*fatbin.architectures(twin), *package.architectures)
                package = replace(package, architectures=tuple(dict.fromkeys(targets)))
        return with_build_kind(environment, package, is_for_cuda=bool(package.facts.get("shipped")))


def _shipped(environment: Environment, package: GpuPackage) -> dict[str, str]:
    """Return its libraries for this system, by their CUDA."""
    pattern = rf"libbitsandbytes_cuda(\d+)(\d)\.{'dll' if environment.on_windows else 'so'}"
    return {re.sub(pattern, r"\1.\2", path.name): str(path) for path in children(own_folder(package), pattern)}


def _nearest(shipped: list[str], wanted: str) -> str | None:
    """Return the choice of later releases: within the major, the newest that is not newer, or else the oldest."""
    same_major = sorted((cuda for cuda in shipped if major(cuda) == major(wanted)), key=release)
    not_newer = [cuda for cuda in same_major if release(cuda) <= release(wanted)]
    return next(iter(not_newer[::-1] or same_major), None)
