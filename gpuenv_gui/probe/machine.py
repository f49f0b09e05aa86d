"""Everything that does not depend on a Python environment."""

import platform
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.machine import Adapter, Machine, OsRelease
from gpuenv_gui.probe.cudnn_copies import machine_cudnn_copies
from gpuenv_gui.probe.gpu.devices import display_devices, with_adapters, with_unlisted
from gpuenv_gui.probe.gpu.driver import probe_driver
from gpuenv_gui.probe.gpu.kernel import probe_kernel, probe_wsl
from gpuenv_gui.probe.gpu.xids import read_system_log
from gpuenv_gui.probe.host_compiler import host_compiler
from gpuenv_gui.probe.toolkits import cuda_home, machine_toolkits
from gpuenv_gui.probe.windows.settings import display_adapters, running_version, windows_settings
from gpuenv_gui.probe.windows.variables import windows_processor

_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}
_JOB_VARIABLES = {
    "SLURM_JOB_ID": "Slurm",
    "PBS_JOBID": "PBS",
    "LSB_JOBID": "LSF",
    "SGE_TASK_ID": "Grid Engine",
    "_CONDOR_JOB_AD": "HTCondor",
}
# Grid Engine also has qsub, so its qconf comes first.
_SCHEDULER_PROGRAMS = {
    "sbatch": "Slurm",
    "srun": "Slurm",
    "bsub": "LSF",
    "qconf": "Grid Engine",
    "qsub": "PBS",
    "condor_submit": "HTCondor",
}
# Some sites put the programs on PATH only with “module load”.
_SCHEDULER_SETTINGS = {"/etc/slurm/slurm.conf": "Slurm", "/etc/slurm-llnl/slurm.conf": "Slurm", "/etc/pbs.conf": "PBS"}


def probe_machine(host: Host) -> Machine:
    adapters = display_adapters(host) if host.system == "windows" else None
    with ThreadPoolExecutor() as pool:
        driver_query = pool.submit(probe_driver, host, running_version(adapters or ()))
        compiler = pool.submit(host_compiler, host)
        machine = _windows(host, adapters) if host.system == "windows" else _unix(host)
        toolkits = machine_toolkits(host)
        cudnn_copies, system_log = machine_cudnn_copies(host, toolkits), read_system_log(host)
        driver, gpus = driver_query.result()
    if not gpus and host.system != "windows":
        machine = replace(machine, cluster=_cluster_scheduler(host))
    if machine.windows:
        gpus = with_adapters(gpus, machine.windows.adapters)
    elif not (machine.in_container and gpus):  # a container sees all of its host's cards, whichever it was given
        gpus = with_unlisted(gpus, machine.display_devices or (), machine.kernel.open_module)
    return replace(
        machine,
        gpus=gpus,
        driver=driver,
        toolkits=toolkits,
        visible_devices=host.environ.get("CUDA_VISIBLE_DEVICES"),
        processor=_PROCESSORS.get(machine.processor, machine.processor),
        settings=host.settings,
        cuda_home=cuda_home(host),
        compiler=compiler.result(),
        cudnn_copies=cudnn_copies,
        system_log=system_log,
    )


def _windows(host: Host, adapters: tuple[Adapter, ...] | None) -> Machine:
    """Return the facts that are read in a way of Windows' own."""
    present = tuple(adapter.pci for adapter in adapters or () if adapter.present is not False)
    return Machine(
        os="windows",
        display_devices=None if adapters is None else present,
        processor=(windows_processor(host) or "x86_64").lower(),
        windows=windows_settings(host, adapters or ()),
    )


def _unix(host: Host) -> Machine:
    """Return the facts that are read in a way of Linux's own."""
    container = _container(host)
    # systemd names LXC and the like, and counts WSL as a container too.
    by_systemd = (read_text(host.system_path("/run/systemd/container")) or "").strip()
    libc, libc_version = platform.libc_ver()
    return Machine(
        os=host.system,
        display_devices=display_devices(host),
        in_container=container is not None or by_systemd not in ("", "wsl"),
        processor=platform.machine().lower(),
        glibc=libc_version if libc == "glibc" else None,
        kernel=probe_kernel(host),
        os_release=os_release(host),
        container=container,
        scheduler=next((name for variable, name in _JOB_VARIABLES.items() if variable in host.environ), None),
        wsl=probe_wsl(host),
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


def _cluster_scheduler(host: Host) -> str | None:
    """Return the scheduler that jobs can be submitted to from here."""
    by_program = (name for program, name in _SCHEDULER_PROGRAMS.items() if host.which(program))
    by_settings = (name for path, name in _SCHEDULER_SETTINGS.items() if disk.isfile(host.system_path(path)))
    return next(by_program, None) or next(by_settings, None)
