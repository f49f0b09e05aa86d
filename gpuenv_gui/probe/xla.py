"""The ptxas and libdevice that XLA, the compiler inside TensorFlow and JAX, will use."""

import os
import re
from collections.abc import Sequence

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import CompilerTools, Environment, Framework
from gpuenv_gui.model.versions import parts, release
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.probe.toolkits import tool_version


def find_tools(
    host: Host, preferred: str | None, roots: Sequence[str], wheel: str, oldest_ptxas: tuple[int, int] = (0, 0)
) -> tuple[CompilerTools, bool]:
    """Return the tools, and whether the ptxas under `wheel` would be the one chosen, if it were there."""
    first = [preferred] if preferred else []
    folders = [*(os.path.join(root, "bin") for root in first), *host.search_path()]
    folders += [os.path.join(root, "bin") for root in roots]
    libdevices = (os.path.join(root, "nvvm", "libdevice", "libdevice.10.bc") for root in (*first, *roots))
    libdevice = next(filter(disk.isfile, libdevices), None)
    wheel_reached = False
    name = "ptxas.exe" if host.system == "windows" else "ptxas"
    for ptxas in (os.path.join(folder, name) for folder in folders):
        wheel_reached |= disk.realpath(ptxas) == disk.realpath(os.path.join(wheel, "bin", name))
        version = tool_version(host, ptxas) if disk.isfile(ptxas) else None
        if version and release(version) >= oldest_ptxas:
            return CompilerTools(ptxas, version, libdevice), wheel_reached
    return CompilerTools(libdevice=libdevice), wheel_reached


def windows_toolkit(host: Host, cuda: str | None) -> str:
    """Return the folder where NVIDIA's installer puts this release."""
    return os.path.join(host.program_files, "NVIDIA GPU Computing Toolkit", "CUDA", f"v{cuda}")


def linux_roots(host: Host, environment: Environment, framework: Framework, own: Sequence[str] = ()) -> list[str]:
    """Return the folders that XLA tries by itself, in order. `own` are those beside the framework."""
    entry, version = entry_of(framework.name), parts(framework.version)
    roots = [str(host.system_path(folder)) for folder in ("/usr/local/cuda", "/opt/cuda")]
    if version >= entry.xla_searches_cuda_home_from and (home := host.environ.get("CUDA_HOME")):
        roots.insert(0, home)
    roots += own
    # conda-forge patched this in before XLA had it.
    installed = environment.distribution(framework.distribution)
    if version >= entry.xla_searches_prefix_from or (own and installed and installed.from_conda):
        # XLA goes up from its own file, so a venv that inherits conda's packages gets conda's prefix.
        roots.append(os.path.normpath(os.path.join(framework.site, "..", "..", "..")))
    return roots


def data_dir_flag(host: Host) -> str | None:
    """Return the folder that XLA_FLAGS names. A backslash is an escape only inside double quotes."""
    found = re.search(
        r"""--xla_gpu_cuda_data_dir=(?:"((?:\\.|[^"])*)"|'([^']*)'|(\S+))""", host.environ.get("XLA_FLAGS", "")
    )
    if found is None:
        return None
    return found[2] or found[3] or re.sub(r"\\(.)", r"\1", found[1] or "")
