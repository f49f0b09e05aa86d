"""The C++ compiler that nvcc would call."""

import os
import re
from pathlib import Path

from gpuenv_gui.host.system import Host, children
from gpuenv_gui.model.machine import HostCompiler
from gpuenv_gui.probe.windows.visual_studio import compiler_on_path, installed_compilers

TIME_LIMIT = 10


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
    if os.path.realpath(root) != os.path.realpath(host.system_path("/usr")):
        programs += children(root / "bin", r"\w+-conda-linux-gnu-gcc")
        programs.append(root / "bin/gcc")
    program = next((each for each in programs if os.path.isfile(each)), None)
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
    banner = host.run([program, "--version"], TIME_LIMIT).stdout.partition("\n")[0]
    found = re.match(r"\S+ \(.*?\) (\d+\.\d+\.\d+)", banner)
    return HostCompiler(program, found[1] if found else None)
