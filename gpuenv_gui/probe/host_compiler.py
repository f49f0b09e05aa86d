"""The C++ compiler that nvcc would call."""

import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.loader.elf import section_or_all
from gpuenv_gui.model.machine import HostCompiler
from gpuenv_gui.probe.programs import program_version
from gpuenv_gui.probe.windows.visual_studio import compiler_on_path, installed_compilers


def host_compiler(host: Host) -> HostCompiler | None:
    if host.system == "windows":
        found = [compiler_on_path(host), *installed_compilers(host)]
        return _named_by_user(host) or next(filter(None, found), HostCompiler(None))
    if host.system not in ("linux", "wsl"):
        return None
    program = host.which("gcc")
    return _named_by_user(host) or (_compiler_at(host, program) if program else HostCompiler(None))


def toolkit_compiler(host: Host, root: Path) -> HostCompiler | None:
    """nvcc looks beside itself first. Debian keeps a fitting gcc for it, and conda's activation names its own."""
    if host.system == "windows":
        return None
    programs = [root / "lib/nvidia-cuda-toolkit/bin/gcc"]
    if disk.realpath(root) != disk.realpath(host.system_path("/usr")):
        programs += children(root / "bin", r"\w+-conda-linux-gnu-gcc")
        programs.append(root / "bin/gcc")
    program = next((each for each in programs if disk.isfile(each)), None)
    return _named_by_user(host) or (_compiler_at(host, str(program)) if program else None)


def _named_by_user(host: Host) -> HostCompiler | None:
    """Without a version where it can't be told which compiler is meant, or whether nvcc will mind."""
    named = host.environ.get("CC") or host.environ.get("NVCC_CCBIN")
    flags = " ".join(host.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))
    if re.search("-ccbin|--compiler-bindir|-allow-unsupported-compiler", flags):
        return HostCompiler(named or ("cl.exe" if host.system == "windows" else "gcc"))
    if host.system == "windows":  # nvcc takes no other compiler there, whatever CC says
        return HostCompiler(host.environ["NVCC_CCBIN"]) if host.environ.get("NVCC_CCBIN") else None
    if not named:
        return None
    program = host.which(named)
    return _compiler_at(host, program) if program else HostCompiler(named)


def _compiler_at(host: Host, program: str) -> HostCompiler:
    return HostCompiler(program, program_version(host, program, _gcc_version, r"\A\S+ \(.*?\) (\d+\.\d+\.\d+)"))


def _gcc_version(program: str) -> str | None:
    """Find the text that gcc prints as its version, which Red Hat and Arch follow with a date. clang has none."""
    texts = section_or_all(program, b".rodata")
    if b"GCC_EXEC_PREFIX" not in texts:
        return None
    found = re.search(rb"\0((?:[4-9]|[1-9]\d)\.\d\.\d)(?: \d{8}[^\0]*)?\0", texts)
    return found[1].decode() if found else None
