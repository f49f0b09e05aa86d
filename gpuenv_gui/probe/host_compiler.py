"""The C++ compiler that nvcc would call: gcc, or Visual Studio's from 2017 on."""

import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.elf import section_or_all
from gpuenv_gui.model.machine import HostCompiler
from gpuenv_gui.model.versions import parts
from gpuenv_gui.probe.programs import program_version
from gpuenv_gui.probe.settings_files import read_json, read_settings, text_at


def host_compiler(host: Host) -> HostCompiler | None:
    if host.system == "windows":
        found = [_msvc_on_path(host), *installed_compilers(host)]
        return _named_by_user(host) or next(filter(None, found), HostCompiler(None))
    if host.system not in ("linux", "wsl"):
        return None
    program = host.which("gcc")
    return _named_by_user(host) or (_gcc_at(host, program) if program else HostCompiler(None))


def toolkit_compiler(host: Host, root: Path) -> HostCompiler | None:
    """Return the gcc beside nvcc, which it tries first. Debian keeps a fitting one there, and so does conda."""
    if host.system == "windows":
        return None
    programs = [root / "lib/nvidia-cuda-toolkit/bin/gcc"]
    if disk.realpath(root) != disk.realpath(host.system_path("/usr")):
        programs += children(root / "bin", r"\w+-conda-linux-gnu-gcc")
        programs.append(root / "bin/gcc")
    program = next(filter(disk.isfile, programs), None)
    return _named_by_user(host) or (_gcc_at(host, str(program)) if program else None)


def _named_by_user(host: Host) -> HostCompiler | None:
    """Return the compiler that variables name, without a version if it is unclear which, or whether nvcc will mind."""
    named = host.environ.get("CC") or host.environ.get("NVCC_CCBIN")
    flags = " ".join(host.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))
    if re.search("-ccbin|--compiler-bindir|-allow-unsupported-compiler", flags):
        return HostCompiler(named or ("cl.exe" if host.system == "windows" else "gcc"))
    if host.system == "windows":  # nvcc takes no other compiler there, whatever CC says
        return HostCompiler(host.environ["NVCC_CCBIN"]) if host.environ.get("NVCC_CCBIN") else None
    if not named:
        return None
    program = host.which(named)
    return _gcc_at(host, program) if program else HostCompiler(named)


def _gcc_at(host: Host, program: str) -> HostCompiler:
    return HostCompiler(program, program_version(host, program, _gcc_version, r"\A\S+ \(.*?\) (\d+\.\d+\.\d+)"))


def _gcc_version(program: str) -> str | None:
    """Find the text that gcc prints as its version, which Red Hat and Arch follow with a date. clang has none."""
    texts = section_or_all(program, b".rodata")
    if b"GCC_EXEC_PREFIX" not in texts:
        return None
    found = re.search(rb"\0((?:[4-9]|[1-9]\d)\.\d\.\d)(?: \d{8}[^\0]*)?\0", texts)
    return found[1].decode() if found else None


def _msvc_on_path(host: Host) -> HostCompiler | None:
    """Return the cl.exe on PATH, as in a developer's command prompt."""
    program = host.which("cl.exe")
    if program is None:
        return None
    toolset = re.search(r"\\MSVC\\(14\.\d+\.\d+)\\", program, re.IGNORECASE)
    return HostCompiler(program, msvc=toolset[1] if toolset else None)


def installed_compilers(host: Host) -> tuple[HostCompiler, ...]:
    """Return Visual Studio's toolsets, first the one that setuptools takes: the newest installation's default."""
    installations = {real_key(folder): folder for folder in _visual_studios(host)}
    by_age = sorted(
        filter(None, map(_toolsets, installations.values())), key=lambda toolsets: _msvc_version(toolsets[0])
    )
    return tuple(compiler for toolsets in reversed(by_age) for compiler in toolsets)


def _visual_studios(host: Host) -> list[Path]:
    """Return Visual Studio's folders, from the installer's records that vswhere reads and from the usual places."""
    records = children(host.program_data / "Microsoft/VisualStudio/Packages/_Instances")
    recorded = (text_at(read_json(record / "state.json"), "installationPath") for record in records)
    parents = (folder / "Microsoft Visual Studio" for folder in (host.program_files, host.program_files_x86))
    usual = [edition for parent in parents for year in children(parent) for edition in children(year)]
    return [*map(Path, filter(None, recorded)), *usual]


def _toolsets(installation: Path) -> list[HostCompiler]:
    default = (read_settings(installation / "VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt") or "").strip()
    compilers = [
        HostCompiler(str(program), msvc=folder.name)
        for folder in children(installation / "VC/Tools/MSVC")
        if re.fullmatch(r"14\.\d+\.\d+", folder.name) and disk.isfile(program := folder / "bin/Hostx64/x64/cl.exe")
    ]
    return sorted(compilers, key=lambda compiler: (compiler.msvc == default, _msvc_version(compiler)), reverse=True)


def _msvc_version(compiler: HostCompiler) -> tuple[int, ...]:
    return parts(compiler.msvc or "")
