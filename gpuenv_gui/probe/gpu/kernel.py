"""The driver's side in Linux: the kernel module and what can keep it from working, or what Windows lends to WSL."""

import contextlib
import os
import re
import stat
import sys
from pathlib import Path
from typing import NamedTuple

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text, read_utf8
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.drivers import is_driver_package
from gpuenv_gui.model.machine import ClosedNode, GraphicsSwitch, Kernel, Wsl
from gpuenv_gui.probe.library_folders import system_folders, user_folders

# Debian and older Ubuntu rename the file. The kernel's own nvidiafb and nvidia-wmi-ec-backlight are other drivers.
_MODULE = re.compile(r"^(?:\S*/)?nvidia(?:[-_](?:current|open|tesla|legacy|\d+(?:xx)?))*\.ko[.\w]*:", re.MULTILINE)
_BLOCKING = re.compile(
    r"^[ \t]*(?:blacklist[ \t]+nvidia|alias[ \t]+nvidia[ \t]+off|install[ \t]+nvidia[ \t]+\S*/(?:false|true))"
    r"[ \t]*(?:#.*)?$",
    re.MULTILINE,
)
_MODPROBE_FOLDERS = ("/etc/modprobe.d", "/run/modprobe.d", "/usr/lib/modprobe.d", "/lib/modprobe.d")
_RELEASE, _RUNFILE_UNINSTALLER = "/proc/sys/kernel/osrelease", "/usr/bin/nvidia-uninstall"
_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


class LoadedModule(NamedTuple):
    version: str
    file: str
    is_open: bool | None


def loaded_module(host: Host) -> LoadedModule | None:
    if host.system != "linux":
        return None
    banner, version = host.system_path("/proc/driver/nvidia/version"), host.system_path("/sys/module/nvidia/version")
    if found := re.search(r"(Open )?Kernel Module.*?\s(\d+(?:\.\d+)+)\s", read_text(banner) or ""):
        return LoadedModule(found[2], str(banner), bool(found[1]))
    if re.fullmatch(r"\d+(?:\.\d+)+", text := _read_value(version)):
        return LoadedModule(text, str(version), None)
    return None


def probe_kernel(host: Host) -> Kernel:
    if host.system != "linux":
        return Kernel()
    release = _read_value(host.system_path(_RELEASE)) or None
    kernels = children(host.system_path("/lib/modules")) or children(host.system_path("/usr/lib/modules"))
    indexed = [folder for folder in kernels if disk.isfile(folder / "modules.dep")]
    loaded = loaded_module(host)
    modules = None if loaded else _installed_modules(indexed)
    blocked_by = None if loaded else _blocked_by(host)
    listed = disk.isdir(host.system_path("/sys/module/nvidia"))
    return Kernel(
        release=release,
        removed=bool(release and indexed) and all(folder.name != release for folder in indexed),
        module_file=loaded.file if loaded else None,
        # Only some distributions show in a file's name that it is the open module.
        open_module=loaded.is_open if loaded else "open" in (modules or {}).get(release or "", "") or None,
        uvm_loaded=disk.isdir(host.system_path("/sys/module/nvidia_uvm")) if listed else None,
        modules_for=None if modules is None else tuple(modules),
        blocked_by=blocked_by,
        switched_off=_hardware_switch(host) or (None if loaded else _software_switch(host, blocked_by)),
        closed_nodes=_closed_nodes(host),
        secure_boot=_secure_boot(host),
        runfile=disk.isfile(host.system_path(_RUNFILE_UNINSTALLER)),
    )


def _read_value(path: Path) -> str:
    return (read_text(path) or "").strip()


def _installed_modules(kernels: list[Path]) -> dict[str, str] | None:
    """Return the module's file for each kernel that has one, or None if that can't be read."""
    modules = {}
    for folder in kernels:
        index = read_text(folder / "modules.dep")
        if index is None:
            return None
        if found := _MODULE.search(index):
            modules[folder.name] = found.group()
    return modules if kernels else None


def _blocked_by(host: Host) -> str | None:
    command_line = host.system_path("/proc/cmdline")
    for names in re.findall(r"(?:^|\s)(?:modprobe\.|module_)blacklist=(\S+)", read_text(command_line) or ""):
        if "nvidia" in names.split(","):
            return str(command_line)
    files: dict[str, Path] = {}
    for folder in _MODPROBE_FOLDERS:
        for file in children(host.system_path(folder)):
            files.setdefault(file.name, file)  # a file replaces those of its name in later folders
    read = (file for file in files.values() if file.suffix == ".conf")
    return next((str(file) for file in read if _BLOCKING.search(read_text(file) or "")), None)


def _hardware_switch(host: Host) -> GraphicsSwitch | None:
    asus = host.system_path("/sys/devices/platform/asus-nb-wmi/dgpu_disable")
    if _read_value(asus) == "1":
        return GraphicsSwitch("asus", str(asus))
    bbswitch = host.system_path("/proc/acpi/bbswitch")
    return GraphicsSwitch("bbswitch", str(bbswitch)) if _read_value(bbswitch).endswith("OFF") else None


def _software_switch(host: Host, blocked_by: str | None) -> GraphicsSwitch | None:
    if blocked_by:
        signature = f"{os.path.basename(blocked_by)} {read_text(blocked_by)}".lower()
        if "system76-power" in signature:
            return GraphicsSwitch("system76-power", blocked_by)
        if "envycontrol" in signature:
            return GraphicsSwitch("envycontrol", blocked_by)
    prime = host.system_path("/etc/prime-discrete")
    return GraphicsSwitch("prime-select", str(prime)) if _read_value(prime) == "off" else None


def _secure_boot(host: Host) -> str | None:
    """Return the file which shows that only signed modules load. Arch loads unsigned ones even under Secure Boot."""
    enforced = host.system_path("/sys/module/module/parameters/sig_enforce")
    lockdown, variable = host.system_path("/sys/kernel/security/lockdown"), host.system_path(_SECURE_BOOT)
    if _read_value(enforced) == "Y":
        return str(enforced)
    if mode := re.search(r"\[(\w+)\]", _read_value(lockdown)):
        return None if mode[1] == "none" else str(lockdown)
    with contextlib.suppress(OSError):
        if variable.is_file() and variable.read_bytes()[4:] == b"\x01":  # after four bytes of attributes
            return str(variable)
    return None


def _closed_nodes(host: Host) -> tuple[ClosedNode, ...]:
    nodes = children(host.system_path("/dev"), r"nvidia(ctl|-uvm|\d+)")
    closed = (node for node in nodes if disk.exists(node) and not disk.access(node, os.R_OK | os.W_OK))
    return tuple(ClosedNode(str(node), _group_with_access(node)) for node in closed)


def _group_with_access(node: Path) -> str | None:
    if sys.platform != "win32":
        import grp

        with contextlib.suppress(OSError, KeyError):
            status = node.stat()
            if status.st_gid != 0 and status.st_mode & stat.S_IRGRP and status.st_mode & stat.S_IWGRP:
                return grp.getgrgid(status.st_gid).gr_name
    return None


def probe_wsl(host: Host) -> Wsl | None:
    if host.system != "wsl":
        return None
    # WSL 1 has no kernel, and calls itself 4.4.0-19041-Microsoft; WSL 2's end in microsoft-standard-WSL2.
    release = _read_value(host.system_path(_RELEASE))
    lent = host.system_path("/usr/lib/wsl/lib/libcuda.so.1")
    linux_library = _linux_library(host)
    return Wsl(
        version=1 if re.fullmatch(r"[34]\.4\.\d+(-\d+)?-Microsoft", release) else 2,
        distribution=host.environ.get("WSL_DISTRO_NAME"),
        has_device=disk.exists(host.system_path("/dev/dxg")),
        library=str(lent) if disk.isfile(lent) else None,
        linux_library=linux_library,
        packages=_driver_packages(host) if linux_library else (),
        runfile=disk.isfile(host.system_path(_RUNFILE_UNINSTALLER)),
    )


def _linux_library(host: Host) -> str | None:
    """Return a libcuda that leads to a file named for a driver's version, as Windows' and the toolkit's stub don't."""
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
