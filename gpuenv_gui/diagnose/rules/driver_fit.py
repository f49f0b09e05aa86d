"""Can the installed driver run each card? A card that it lists is never doubted."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuenv_gui.diagnose.rules.driver_range import driver_range, is_reserved
from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, machine_finding
from gpuenv_gui.diagnose.rules.guidance import Guidance
from gpuenv_gui.diagnose.rules.windows import fault_of
from gpuenv_gui.knowledge.drivers import branches_for, generation_of, modules_for
from gpuenv_gui.model.actions import Run
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Gpu, Machine
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major


class _Misfit(NamedTuple):
    code: str
    title: Text
    seen: Text


def runs_no_gpu(machine: Machine, install: Guidance) -> Finding | None:
    if not (cuda_fails(machine) or _is_described(machine)):
        return None
    misfits = [_misfit(machine, gpu) for gpu in _models(machine)]
    known = [misfit for misfit in misfits if misfit]
    if not known or len(known) < len(misfits):
        return None
    seen = [misfit.seen for misfit in known]
    return machine_finding(machine, known[0].code, known[0].title, install.advice, *seen, actions=install.actions)


def cards_left_out(machine: Machine, install: Guidance) -> Iterator[Finding]:
    """Yield a finding for each card that the driver does not run, where another GPU works."""
    if _is_described(machine) or not machine.driver.cuda_devices:
        return
    yield from (_left_out(machine, install, gpu) for gpu in _models(machine) if gpu.source == "pci")


def _left_out(machine: Machine, install: Guidance, gpu: Gpu) -> Finding:
    optional = msg("CUDA works on the other GPU, so nothing needs doing unless you want this one too.")
    title = msg("The driver does not run the {gpu}", gpu=gpu.name)
    misfit = _misfit(machine, gpu)
    fault = fault_of(machine, install, gpu)
    if fault and (misfit is None or fault.code == "gpu-disabled"):
        advice = paragraph([optional, fault.advice])
        return machine_finding(machine, fault.code, title, advice, fault.seen, severity="info")
    if misfit is None:
        advice = paragraph([optional, msg("The kernel's log, shown by this command, may say why.")])
        actions = [Run("sudo dmesg | grep -i -e NVRM -e nouveau", on_windows=False)]
        return machine_finding(machine, "driver-missing", title, advice, actions=actions, severity="info")
    if gpu in driver_range(machine, None).left_out:
        advice = msg("CUDA works on the other GPU. No driver runs both at once, so leave it as it is.")
        return machine_finding(machine, misfit.code, misfit.title, advice, misfit.seen, severity="info")
    advice = paragraph([optional, install.advice])
    return machine_finding(
        machine, misfit.code, misfit.title, advice, misfit.seen, actions=install.actions, severity="warning"
    )


def _models(machine: Machine) -> list[Gpu]:
    return list({gpu.name: gpu for gpu in machine.gpus if not is_reserved(gpu)}.values())


def _is_described(machine: Machine) -> bool:
    return machine.driver.source == "described" or any(gpu.source == "described" for gpu in machine.gpus)


def _misfit(machine: Machine, gpu: Gpu) -> _Misfit | None:
    driver = machine.driver
    on_disk = driver.cuda_file.version if driver.cuda_file and driver.cuda_file.kind == "driver" else None
    version = driver.kernel_module or driver.version or on_disk
    if gpu.capability is None or version is None or not (gpu.source == "pci" or _is_described(machine)):
        return None
    first, last = branches_for([gpu.capability])
    names = {"gpu": gpu.name, "version": version, "generation": generation_of(gpu.capability)}
    if first and major(version) < first:
        seen = msg(
            "The driver is {version}, and {generation} GPUs of this kind need {first} or newer.", first=first, **names
        )
        return _Misfit("driver-too-old", msg("The NVIDIA driver is too old for the {gpu}", gpu=gpu.name), seen)
    # Windows numbers run a little ahead of their branch, as 582 does in the 580 series.
    if last and major(version) > last + (0 if machine.os == "linux" else 9):
        seen = msg(
            "The driver is {version}, and the {last} series was the last for {generation} GPUs.", last=last, **names
        )
        return _Misfit("gpu-too-old", msg("This NVIDIA driver no longer supports the {gpu}", gpu=gpu.name), seen)
    is_open = machine.kernel.open_module
    module = "open" if is_open else "proprietary"
    if gpu.source != "pci" or is_open is None or module in modules_for([gpu.capability]):
        return None
    if is_open:
        seen = msg("The open kernel module is installed, and it does not run {generation} GPUs.", **names)
    else:
        seen = msg("The proprietary kernel module is loaded, and it does not run {generation} GPUs.", **names)
    title = msg("The wrong kind of NVIDIA driver is installed for the {gpu}", gpu=gpu.name)
    return _Misfit("driver-missing", title, seen)
