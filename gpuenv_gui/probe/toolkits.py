"""CUDA toolkits: where they are, what their files say, and which of them an extension build would use."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.binary import mapped
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import CudaHome, Origin, Toolkit
from gpuenv_gui.model.record import UnreadableRecord, decode
from gpuenv_gui.model.setting import setting_of
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.toolkit import HOME_VARIABLES, OFF_SWITCH, RECEIPT, TIE, Tie
from gpuenv_gui.model.versions import cuda_from_number, major, short
from gpuenv_gui.probe import unique
from gpuenv_gui.probe.host_compiler import toolkit_compiler
from gpuenv_gui.probe.library_folders import system_folders, user_folders
from gpuenv_gui.probe.programs import LARGEST_WRAPPER, program_version
from gpuenv_gui.probe.windows.nvidia_folders import dll_folders, installed_toolkits, toolkit_folders, usual_toolkits

_BANNER = b"Cuda compilation tools, release "
_RELEASE = r"\d{1,3}\.\d{1,3}"
_RUNTIME_DLL = r"(?i)cudart64_\d+\.dll"
_HOST_CONFIGS = ("include/crt/host_config.h", "include/host_config.h")
_HEADERS = ("cuda_runtime.h", "crt/host_config.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h")
PACKAGE = "_gpuenv_toolkit"
# Relative to site-packages.
STARTER, CODE, SETTINGS = f"{PACKAGE}.pth", f"{PACKAGE}/__init__.py", f"{PACKAGE}/settings.json"


def cuda_home(host: Host) -> CudaHome | None:
    variable = next((name for name in HOME_VARIABLES if host.environ.get(name)), None)
    return CudaHome(variable, host.environ[variable], disk.isdir(host.environ[variable])) if variable else None


def machine_toolkits(host: Host) -> tuple[Toolkit, ...]:
    """Return the machine's toolkits: first the one that typing `nvcc` runs, and last those without an nvcc."""
    on_path = host.which("nvcc")
    # A build chooses in PyTorch's order.
    if home := cuda_home(host):
        chosen = {real_key(home.value): home.variable}
    elif on_path:
        chosen = {real_key(_toolkit_root(on_path)): "PATH"}
    else:
        usual = host.unix_paths("/usr/local/cuda") or usual_toolkits(host)
        chosen = {real_key(usual[0]): "default"} if usual else {}
    candidates: list[tuple[Path, str | None]] = [(_toolkit_root(on_path), on_path)] if on_path else []
    candidates += [(root, nvcc_in(host, root)) for root in _candidate_roots(host)]
    distinct = unique(candidates, key=lambda candidate: real_key(candidate[0]))
    toolkits = (read_toolkit(host, root, nvcc, chosen.get(real_key(root))) for root, nvcc in distinct)
    return tuple(sorted(filter(None, toolkits), key=lambda toolkit: toolkit.nvcc is None))


def toolkits_in(host: Host, environment: Environment) -> tuple[Toolkit, ...]:
    """Return the environment's own toolkits, with any that a build would use first. `host` has it activated."""
    if not environment.prefix:
        return ()
    home = cuda_home(host)
    found: list[Toolkit | None] = []
    if environment.site and not host.environ.get(OFF_SWITCH) and (tie := read_tie(environment.site)):
        root = Path(tie.root)
        nvcc = nvcc_in(host, root)
        found.append(read_toolkit(host, root, nvcc, TIE) if nvcc else Toolkit(None, None, tie.root, chosen_by=TIE))
    if home and _is_own(home, environment):
        root = Path(home.value)
        named = read_toolkit(host, root, nvcc_in(host, root), home.variable)
        found.append(named or Toolkit(None, None, home.value, chosen_by=home.variable))
    if environment.kind == "conda":
        root = Path(environment.prefix, "Library" if host.system == "windows" else "")
        nvcc = nvcc_in(host, root)
        found.append(read_toolkit(host, root, nvcc, "PATH" if nvcc and not home else None))
    found += _wheel_toolkits(host, environment)
    return tuple(unique(filter(None, found), key=lambda toolkit: real_key(toolkit.root)))


def _is_own(home: CudaHome, environment: Environment) -> bool:
    inside = environment.kind != "system" and Path(home.value).is_relative_to(environment.prefix)
    return inside or setting_of(environment.settings, home.variable, home.value) is not None


def _wheel_toolkits(host: Host, environment: Environment) -> Iterator[Toolkit]:
    """Yield the toolkit of NVIDIA's nvcc wheel, which before CUDA 13 holds ptxas but no nvcc."""
    for wheel in environment.distributions:
        if re.fullmatch(r"nvidia-cuda-nvcc(-cu\d+)?", wheel.name):
            folder = f"cu{major(wheel.version)}" if major(wheel.version) >= 13 else "cuda_nvcc"
            root = Path(wheel.site, "nvidia", folder)
            if disk.isdir(root / "bin"):
                yield Toolkit(nvcc_in(host, root), short(wheel.version), str(root), "wheel")


def _toolkit_root(nvcc: str) -> Path:
    target = _real_nvcc(nvcc)
    # A link to ccache leads to no toolkit, and Debian's compiler has its headers in /usr.
    is_elsewhere = target.stem == "nvcc" and target.parent.parent.name != "nvidia-cuda-toolkit"
    folder = (target if is_elsewhere else Path(os.path.abspath(nvcc))).parent
    return Path(disk.realpath(folder)).parent if disk.islink(folder) else folder.parent  # as /bin is


def _real_nvcc(nvcc: str) -> Path:
    """Return the program that a link or a wrapper script hands over to."""
    with contextlib.suppress(OSError):
        if disk.getsize(nvcc) < LARGEST_WRAPPER:
            called = re.search(r"""^[^#\n]*?\bexec ["']?(/[^\s"']+/bin/nvcc)\b""", read_text(nvcc) or "", re.MULTILINE)
            if called and disk.isfile(called[1]):
                return Path(called[1])
    return Path(disk.realpath(nvcc) if disk.islink(nvcc) else os.path.abspath(nvcc))


def _candidate_roots(host: Host) -> Iterator[Path]:
    yield from (Path(host.environ[name]) for name in HOME_VARIABLES if host.environ.get(name))
    if host.system == "windows":
        yield from toolkit_folders(host)
        return
    for parent in (host.system_path("/usr/local"), host.system_path("/opt"), host.home):
        yield from children(parent, r"cuda(-?\d[\d.]*)?")
    yield from map(_toolkit_root, filter(disk.isfile, (os.path.join(folder, "nvcc") for folder in host.search_path())))
    yield host.system_path("/usr")
    for folder in [*user_folders(host), *system_folders(host, "libcudart.so")]:
        is_wheel = re.search("/(site|dist)-packages/", folder)
        if not is_wheel and children(folder, r"libcudart\.so.*"):
            yield Path(re.sub(r"(/targets/[^/]+)?/lib(64|/[^/]+-linux-gnu)?$", "", disk.realpath(folder)))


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


def missing_from_own_toolkit(host: Host, root: Path) -> str | None:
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


def read_tie(site: str) -> Tie | None:
    starter, code, settings = (read_text(os.path.join(site, name)) for name in (STARTER, CODE, SETTINGS))
    try:
        return decode(settings.encode("utf-8", "replace"), Tie) if starter and code and settings else None
    except UnreadableRecord:
        return None
