"""Before its first kernel, Triton compiles a Python extension with a C compiler. This finds what that needs."""

import os
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe.add_on_files import extensions, own_folder
from gpuenv_gui.probe.package_probe import AddOnProbe
from gpuenv_gui.probe.python_files import has_header, missing_python_files

_BUILDERS = ("runtime/build.py", "common/build.py", "compiler.py")  # from 2.3, in 2.1 and 2.2, and in 2.0


class Probe(AddOnProbe):
    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str]:
        # It links to nothing of CUDA's and is huge, but on Windows it needs a recent Visual C++ runtime.
        return extensions(own_folder(package) / "_C", "libtriton") if environment.on_windows else []

    def opened_by_name(self, package: GpuPackage, names: list[str]) -> list[str]:
        return []  # it names cuBLAS for its own benchmarks

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        folder, package = own_folder(package), replace(package, cuda_build=True)
        source = next(filter(None, (read_text(folder / name) for name in _BUILDERS)), "")
        if '"CC"' not in source:
            return replace(package, not_checked=msg("its files do not say how it finds a C compiler"))
        facts = _compiler_fault(host, folder, source) | missing_python_files(host, environment)
        if _serves_plain_torch(host, environment, package):
            facts["used_by_torch"] = "yes"
        return replace(package, facts=facts)


def _compiler_fault(host: Host, folder: Path, source: str) -> dict[str, str]:
    if (named := host.environ.get("CC")) is not None:
        # It takes the whole value for a program's name, so "ccache gcc" fails too.
        return {} if named and host.which(named) else {"named_compiler": named}
    if host.system == "windows":
        in_developer_prompt = "env_only=True" in source and host.environ.get("VCINSTALLDIR")
        is_found = in_developer_prompt or disk.isfile(folder / "runtime/tcc/tcc.exe")
        return {} if is_found or any(map(host.which, ("cl", "gcc", "clang"))) else {"compiler": "missing"}
    compiler = host.which("gcc") or host.which("clang")
    if compiler is None:
        return {"compiler": "missing"}
    if Path(disk.realpath(os.path.dirname(compiler))) != Path(disk.realpath(host.system_path("/usr/bin"))):
        return {}
    # A login puts /usr/bin on PATH. If this program was started without it, then so may the user's own be.
    started = host.with_variables(host.inherited, ())
    if started.search_path() and not (started.which("gcc") or started.which("clang")):
        return {"off_path": compiler}
    # Debian's gcc only recommends the C library's headers, so slim images lack them.
    header = host.system_path("/usr/include/stdlib.h")
    return {} if has_header(host, header) else {"c_header": str(header)}


def _serves_plain_torch(host: Host, environment: Environment, package: GpuPackage) -> bool:
    """Tell whether PyTorch hands some ordinary operations to it, as 2.14 does outer products, without torch.compile."""
    if host.environ.get("TORCH_DISABLE_NATIVE_JIT") == "1" or release(package.version) < (3, 6):
        return False
    sites = [found.site for found in environment.frameworks if found.name == "torch" and found.cuda_build]
    operations = [folder for site in sites for folder in children(Path(site, "torch/_native/ops"))]
    return any(disk.isfile(folder / "triton_impl.py") for folder in operations)
