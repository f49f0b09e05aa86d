"""Everything that does not depend on a Python environment."""

import contextlib
import os
import platform
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.model.machine import Machine, OsRelease
from gpuenv_gui.probe.cluster import cluster_scheduler, job_scheduler
from gpuenv_gui.probe.cudnn_copies import machine_cudnn_copies
from gpuenv_gui.probe.driver import probe_driver
from gpuenv_gui.probe.gpus import display_devices, with_adapters, with_unlisted
from gpuenv_gui.probe.host_compiler import host_compiler
from gpuenv_gui.probe.kernel import probe_kernel
from gpuenv_gui.probe.toolkits import cuda_home, machine_toolkits
from gpuenv_gui.probe.windows.adapters import display_adapters, running_version
from gpuenv_gui.probe.windows.settings import windows_settings
from gpuenv_gui.probe.wsl import probe_wsl
from gpuenv_gui.probe.xids import read_system_log

_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}


def probe_machine(host: Host) -> Machine:
    if host.system == "windows":
        return _probe_windows(host)
    with ThreadPoolExecutor() as pool:
        asked, compiler = pool.submit(probe_driver, host), pool.submit(host_compiler, host)
        toolkits, kernel, devices = machine_toolkits(host), probe_kernel(host), display_devices(host)
        cudnn_copies, system_log = machine_cudnn_copies(host, toolkits), read_system_log(host)
        driver, gpus = asked.result()
    container = _container(host)
    in_container = container is not None or _is_other_container(host)
    # A container sees all of its host's cards on the bus, whichever it was given.
    others = () if in_container and gpus else devices or ()
    processor = platform.machine().lower()
    return Machine(
        os=host.system,
        gpus=with_unlisted(gpus, others, kernel.open_module),
        driver=driver,
        display_devices=devices,
        toolkits=toolkits,
        visible_devices=host.environ.get("CUDA_VISIBLE_DEVICES"),
        in_container=in_container,
        processor=_PROCESSORS.get(processor, processor),
        glibc=_glibc(),
        settings=host.settings,
        kernel=kernel,
        os_release=os_release(host),
        container=container,
        scheduler=job_scheduler(host),
        cluster=None if gpus else cluster_scheduler(host),
        cuda_home=cuda_home(host),
        compiler=compiler.result(),
        cudnn_copies=cudnn_copies,
        wsl=probe_wsl(host),
        system_log=system_log,
    )


def _probe_windows(host: Host) -> Machine:
    adapters = display_adapters(host)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(probe_driver, host, running_version(adapters or ()))
        toolkits, windows = machine_toolkits(host), windows_settings(host, adapters or ())
        cudnn_copies, system_log = machine_cudnn_copies(host, toolkits), read_system_log(host)
        driver, gpus = asked.result()
    # platform.machine() would ask WMI, which can hang.
    processor = (host.environ.get("PROCESSOR_ARCHITEW6432") or host.environ.get("PROCESSOR_ARCHITECTURE", "")).lower()
    return Machine(
        os="windows",
        gpus=with_adapters(gpus, windows.adapters),
        driver=driver,
        display_devices=None
        if adapters is None
        else tuple(adapter.pci for adapter in adapters if adapter.present is not False),
        toolkits=toolkits,
        visible_devices=host.environ.get("CUDA_VISIBLE_DEVICES"),
        processor=_PROCESSORS.get(processor, processor) or "x86_64",
        settings=host.settings,
        cuda_home=cuda_home(host),
        compiler=host_compiler(host),
        cudnn_copies=cudnn_copies,
        windows=windows,
        system_log=system_log,
    )


def os_release(host: Host) -> OsRelease | None:
    text = read_text(host.system_path("/etc/os-release")) or read_text(host.system_path("/usr/lib/os-release")) or ""
    lines = re.findall(r"""^[ \t]*(\w+)=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s#]*))""", text, re.MULTILINE)
    fields = {name: "".join(value) for name, *value in lines}
    if not fields.get("ID"):
        return None
    codenames = (fields.get(name) for name in ("UBUNTU_CODENAME", "DEBIAN_CODENAME", "VERSION_CODENAME"))
    return OsRelease(
        id=fields["ID"].lower(),
        name=fields.get("PRETTY_NAME") or fields["ID"],
        like=tuple(fields.get("ID_LIKE", "").lower().split()),
        version=fields.get("VERSION_ID", ""),
        codename=next(filter(None, codenames), ""),
        immutable=disk.exists(host.system_path("/run/ostree-booted")),
    )


def _container(host: Host) -> Literal["docker", "podman", "kubernetes", "apptainer"] | None:
    if "KUBERNETES_SERVICE_HOST" in host.environ:
        return "kubernetes"
    if disk.exists(host.system_path("/.singularity.d")):
        return "apptainer"
    if disk.exists(host.system_path("/run/.containerenv")):
        return "podman"
    return "docker" if disk.exists(host.system_path("/.dockerenv")) else None


def _is_other_container(host: Host) -> bool:
    """LXC and the like. systemd counts WSL as one, too."""
    return (read_text(host.system_path("/run/systemd/container")) or "").strip() not in ("", "wsl")


def _glibc() -> str | None:
    if sys.platform != "win32":
        with contextlib.suppress(ValueError, OSError):
            return (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ") or None
    return None
