"""CUDA toolkits: where they are, what their files say, and which of them an extension build would use."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children, read_text, real_key
from gpuenv_gui.model.machine import CudaHome, Toolkit
from gpuenv_gui.model.setting import setting_of
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.toolkit import HOME_VARIABLES, OFF_SWITCH, TIE
from gpuenv_gui.model.versions import major, short
from gpuenv_gui.probe import unique
from gpuenv_gui.probe.library_folders import system_folders, user_folders
from gpuenv_gui.probe.programs import LARGEST_WRAPPER
from gpuenv_gui.probe.toolkit_files import nvcc_in, read_toolkit
from gpuenv_gui.probe.toolkit_hook import read_tie
from gpuenv_gui.probe.windows.nvidia_folders import toolkit_folders, usual_toolkits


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
