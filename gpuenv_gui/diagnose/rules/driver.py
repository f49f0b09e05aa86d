"""Is there a GPU, and does its driver work? Each check assumes that the earlier ones found nothing."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules import (
    driver_files,
    driver_fit,
    driver_loading,
    gpu_access,
    gpu_state,
    windows,
    wsl,
    xids,
)
from gpuenv_gui.diagnose.rules.driver_range import CudaNeed
from gpuenv_gui.diagnose.rules.driver_state import machine_finding, only_nvml_is_refused
from gpuenv_gui.diagnose.rules.guidance import Guidance, driver_guidance
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import msg


def check_driver(machine: Machine, need: CudaNeed | None = None) -> Iterator[Finding]:
    """Yield the one cause that stops CUDA; where there is none, what limits single GPUs.

    A driver that is advised also meets `need`.
    """
    cuda, for_ptx = need or CudaNeed()
    install = driver_guidance(machine, cuda, for_ptx=for_ptx)
    cause = next(filter(None, _causes(machine, install)), None)
    if cause:
        yield cause
    if cause is None or cause.severity != "error":
        yield from driver_fit.cards_left_out(machine, install)
        yield from gpu_state.memory_faults(machine)
        yield from filter(None, [wsl.linux_driver_installed(machine)])
        yield from windows.harmful_settings(machine)
    yield from xids.logged_errors(machine, cause)


def _causes(machine: Machine, install: Guidance) -> Iterator[Finding | None]:
    yield _no_cuda_here(machine)
    yield gpu_access.node_without_gpu(machine)
    yield wsl.first_version(machine)
    yield driver_files.stub_loaded(machine, install)
    yield wsl.linux_driver_loaded(machine)
    yield wsl.nothing_lent(machine, install)
    yield windows.device_fault(machine, install)
    yield windows.gone_from_laptop(machine)
    yield driver_files.versions_differ(machine)
    yield xids.fatal_error(machine)
    yield gpu_state.reported_fault(machine)
    yield gpu_state.switched_off(machine)
    yield gpu_access.refused(machine)
    yield gpu_access.hidden_by_variable(machine)
    yield gpu_state.no_gpu(machine)
    yield gpu_access.reserved_for_virtual_machine(machine)
    yield gpu_access.container_without_gpu(machine, install)
    yield driver_fit.runs_no_gpu(machine, install)
    yield driver_loading.not_installed(machine, install)
    yield driver_loading.not_loaded(machine, install)
    yield gpu_access.job_without_gpu(machine)
    yield gpu_state.closed_to_programs(machine)
    yield driver_loading.not_ready(machine)
    yield driver_files.stub_nvml_only(machine, install)
    yield _unanswered(machine)


def _no_cuda_here(machine: Machine) -> Finding | None:
    if machine.os != "other" or machine.gpus:
        return None
    advice = msg("CUDA runs on Linux and Windows. Use one of those, or run your code on the CPU.")
    return Finding("platform-unsupported", "error", "gpu", msg("This operating system has no CUDA"), advice)


def _unanswered(machine: Machine) -> Finding | None:
    driver = machine.driver
    if driver.cuda_api.state == "ok" and (driver.nvml.state in ("ok", "absent") or only_nvml_is_refused(machine)):
        return None
    title = msg("The driver could not be fully checked")
    advice = msg("Run the GPU test to see whether it works. If the driver hangs or crashes, restart the computer.")
    return machine_finding(machine, "not-checked", title, advice, severity="warning")
