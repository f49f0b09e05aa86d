"""What Windows lends to WSL for the GPU, and any Linux driver that has been installed beside it."""

import os
import re

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, read_text, read_utf8
from gpuenv_gui.knowledge.drivers import is_driver_package
from gpuenv_gui.model.machine import Wsl
from gpuenv_gui.probe.library_folders import system_folders, user_folders


def probe_wsl(host: Host) -> Wsl | None:
    if host.system != "wsl":
        return None
    # WSL 1 has no kernel, and calls itself 4.4.0-19041-Microsoft; WSL 2's end in microsoft-standard-WSL2.
    release = (read_text(host.system_path("/proc/sys/kernel/osrelease")) or "").strip()
    lent = host.system_path("/usr/lib/wsl/lib/libcuda.so.1")
    linux_library = _linux_library(host)
    return Wsl(
        version=1 if re.fullmatch(r"[34]\.4\.\d+(-\d+)?-Microsoft", release) else 2,
        distribution=host.environ.get("WSL_DISTRO_NAME"),
        has_device=disk.exists(host.system_path("/dev/dxg")),
        library=str(lent) if disk.isfile(lent) else None,
        linux_library=linux_library,
        packages=_driver_packages(host) if linux_library else (),
        runfile=disk.isfile(host.system_path("/usr/bin/nvidia-uninstall")),
    )


def _linux_library(host: Host) -> str | None:
    """It leads to a file named after the driver's version. Windows' library and the toolkit's stub have none."""
    for folder in [*user_folders(host), *system_folders(host, "libcuda.so")]:
        path = os.path.join(folder, "libcuda.so.1")
        real = disk.realpath(path)
        if re.search(r"\.so\.\d{3,}\.[\d.]+$", real) and disk.isfile(real) and not re.search("/(compat|wsl)/", real):
            return path
    return None


def _driver_packages(host: Host) -> tuple[str, ...]:
    status = read_utf8(host.system_path("/var/lib/dpkg/status")) or ""
    installed = re.findall(r"^Package: (\S+)\n(?:.+\n)*?Status: \w+ ok installed$", status, re.MULTILINE)
    return tuple(sorted(set(filter(is_driver_package, installed))))
