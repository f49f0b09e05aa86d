"""What one CUDA toolkit's files say about it."""

import json
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children, read_text, real_key
from gpuenv_gui.loader.binary import mapped
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import Origin, Toolkit
from gpuenv_gui.model.toolkit import RECEIPT
from gpuenv_gui.model.versions import cuda_from_number, short
from gpuenv_gui.probe.host_compiler import toolkit_compiler
from gpuenv_gui.probe.programs import program_version
from gpuenv_gui.probe.windows.nvidia_folders import dll_folders, installed_toolkits

_BANNER = b"Cuda compilation tools, release "
_RELEASE = r"\d{1,3}\.\d{1,3}"
_RUNTIME_DLL = r"(?i)cudart64_\d+\.dll"
_HOST_CONFIGS = ("include/crt/host_config.h", "include/host_config.h")
_HEADERS = ("cuda_runtime.h", "crt/host_config.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h")


def tool_version(host: Host, program: str) -> str | None:
    """Return the CUDA release of nvcc or ptxas."""
    return program_version(host, program, _release_in_banner, rf"release ({_RELEASE})")


def _release_in_banner(program: str) -> str | None:
    # The text that --version prints is in the last third of the file, so it is looked for from the end.
    with mapped(program) as data:
        at = len(data)
        while (at := data.rfind(_BANNER, 0, at)) >= 0:
            if found := re.match(_RELEASE.encode(), data[at + len(_BANNER) : at + len(_BANNER) + 7]):
                return found[0].decode()
    return None


def nvcc_in(host: Host, root: Path) -> str | None:
    program = root / "bin" / ("nvcc.exe" if host.system == "windows" else "nvcc")
    return str(program) if disk.isfile(program) else None


def read_toolkit(host: Host, root: Path, nvcc: str | None, chosen_by: str | None = None) -> Toolkit | None:
    """Describe the toolkit in this folder, or return None if it holds none."""
    # Beside an nvcc, the headers and libraries can be of another release.
    version = _recorded_version(root, nvcc) or (tool_version(host, nvcc) if nvcc else _runtime_version(root))
    if not (nvcc or version):
        return None
    toolkit = Toolkit(nvcc, version, str(root), origin_of(host, root, version), chosen_by)
    return _with_compilers(host, root, toolkit) if nvcc else toolkit


def subfolders(root: Path, *names: str) -> list[Path]:
    """Return the paths of these names, such as `include`, at the top and under each of `targets`."""
    return [parent / name for parent in (root, *children(root / "targets")) for name in names]


def _library_folders(root: Path) -> list[Path]:
    return [*subfolders(root, "lib64", "lib"), *children(root / "lib", ".*-linux-gnu")]


def missing_part(root: Path) -> str | None:
    """Return a missing file that building a PyTorch extension needs. conda and apt also offer nvcc on its own."""
    includes = [*subfolders(root, "include"), root / "include/targets/x64", root / "include/cuda"]
    for header in _HEADERS:
        if not any(disk.isfile(folder / header) for folder in includes):
            return header
    libraries = [*_library_folders(root), root / "lib/x64", root / "lib/arm64"]
    runtime = "cudart.lib" if disk.isfile(root / "bin/nvcc.exe") else "libcudart.so"
    return None if any(disk.isfile(folder / runtime) for folder in libraries) else runtime


def missing_from_ours(host: Host, root: Path) -> str | None:
    """Return a file that is missing from a toolkit unpacked from NVIDIA's archives, whose layout is known."""
    suffix = ".exe" if host.system == "windows" else ""
    programs = (f"{name}{suffix}" for name in ("bin/nvcc", "bin/ptxas", "nvvm/bin/cicc"))
    return next((name for name in programs if not disk.isfile(root / name)), None) or missing_part(root)


def origin_of(host: Host, root: Path, version: str | None = None) -> Origin:
    if disk.isfile(root / RECEIPT):
        return "gpuenv"
    if {"site-packages", "dist-packages"} & set(root.parts):
        return "wheel"
    if disk.isdir(_conda_records(root)):
        return "conda"
    if host.system == "windows":
        return "installer" if real_key(root) in map(real_key, installed_toolkits(host)) else "unknown"
    if children(root / "bin", "(cuda-uninstaller|uninstall_cuda).*"):
        return "runfile"
    real = disk.realpath(root)
    # NVIDIA's apt and dnf packages register their folder as an alternative.
    registered = [host.system_path("/usr"), *children(host.system_path("/etc/alternatives"), "cuda.*")]
    listed = host.system_path(f"/var/lib/dpkg/info/cuda-cudart-{(version or '').replace('.', '-')}.list")
    from_apt = disk.isfile(listed) and real == disk.realpath(host.system_path(f"/usr/local/cuda-{version}"))
    return "package" if from_apt or real in map(disk.realpath, registered) else "unknown"


def _conda_records(root: Path) -> Path:
    # On Windows conda keeps all but Python in the folder Library.
    return (root.parent if root.name == "Library" else root) / "conda-meta"


def _recorded_version(root: Path, nvcc: str | None) -> str | None:
    packages = "cuda-nvcc(?:-tools)?" if nvcc else "cudatoolkit|cuda-cudart"
    for record in children(_conda_records(root)):
        if found := re.match(rf"(?:{packages})-({_RELEASE})", record.name):
            return found[1]
    try:
        components = json.loads(read_text(root / "version.json") or "")
        recorded = (components.get("cuda") or components["cuda_cudart"])["version"]
        if re.match(_RELEASE, recorded):
            return short(recorded)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    found = re.search(rf"CUDA Version ({_RELEASE})", read_text(root / "version.txt") or "")
    return found[1] if found else None


def _runtime_version(root: Path) -> str | None:
    for folder in _library_folders(root):
        for file in reversed(children(folder, "libcudart.*")):
            if found := re.match(rf"libcudart\.so\.({_RELEASE})\.\d", file.name):
                return found[1]
    for file in (child for folder in dll_folders(root) for child in reversed(children(folder, _RUNTIME_DLL))):
        resource = file_version(str(file))  # from CUDA 11 the file's name no longer tells the minor release
        if resource and (found := re.search(rf"CUDA ({_RELEASE})", resource.product)):
            return found[1]
    for folder in subfolders(root, "include"):
        if found := re.search(r"#define CUDART_VERSION\s+(\d{4,5})\b", read_text(folder / "cuda_runtime_api.h") or ""):
            return cuda_from_number(int(found[1]))
    return None


def _with_compilers(host: Host, root: Path, toolkit: Toolkit) -> Toolkit:
    """Add the toolkit's own C++ compiler, and the versions outside which its host_config.h refuses one."""
    headers = "\n".join(read_text(path) or "" for path in subfolders(root, *_HOST_CONFIGS))
    if gcc := re.search(r"^#if __GNUC__ > (\d{1,3})\s+#error", headers, re.MULTILINE):
        toolkit = replace(toolkit, newest_gcc=int(gcc[1]))
    msvc = re.search(r"^#if _MSC_VER < (\d{4}) \|\| _MSC_VER >(=?) (\d{4})\s+#error", headers, re.MULTILINE)
    if msvc and host.system == "windows":
        toolkit = replace(toolkit, msvc_range=(int(msvc[1]), int(msvc[3]) - bool(msvc[2])))
    return replace(toolkit, compiler=toolkit_compiler(host, root))
