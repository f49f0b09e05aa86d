"""What Windows' Device Manager says against an NVIDIA GPU, and settings of Windows that harm a GPU program."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, driver_lists_a_gpu, machine_finding
from gpuenv_gui.diagnose.rules.guidance import Guidance
from gpuenv_gui.knowledge import device_problems as problems
from gpuenv_gui.knowledge.gpus import NVIDIA_PCI_VENDOR
from gpuenv_gui.model.actions import Run, run_all
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Adapter, Gpu, Machine, Windows
from gpuenv_gui.model.text import Text, msg, paragraph, size_text

_SMALLEST_PAGE_FILE = 2 << 30


class Fault(NamedTuple):
    code: str
    title: Text
    advice: Text
    seen: Text


def device_fault(machine: Machine, install: Guidance) -> Finding | None:
    """Return what Device Manager says is wrong, if no card is in order."""
    faults = [_fault(machine, install, card) for card in _cards(machine) if card.present is not False]
    known = [fault for fault in faults if fault]
    if not cuda_fails(machine) or not known or len(known) < len(faults) or driver_lists_a_gpu(machine):
        return None
    first = known[0]
    return machine_finding(machine, first.code, first.title, first.advice, *(fault.seen for fault in known))


def gone_from_laptop(machine: Machine) -> Finding | None:
    """Return the finding for a laptop's absent GPU. In a desktop the card was more likely taken out."""
    seen = remembered(machine)
    if not (seen and machine.windows and machine.windows.laptop) or machine.gpus or not cuda_fails(machine):
        return None
    title = msg("The NVIDIA GPU is switched off or unplugged")
    return machine_finding(machine, "gpu-disabled", title, _switch_on(), *seen)


def remembered(machine: Machine) -> list[Text]:
    names = dict.fromkeys(card.name for card in _cards(machine) if card.present is False and card.has_nvidia_driver)
    return [msg("Windows remembers the {gpu}, but it is not connected now.", gpu=name) for name in names]


def fault_of(machine: Machine, install: Guidance, gpu: Gpu) -> Fault | None:
    card = next((card for card in _cards(machine) if gpu.pci and card.pci.address == gpu.pci.address), None)
    return _fault(machine, install, card) if card else None


def _cards(machine: Machine) -> list[Adapter]:
    adapters = machine.windows.adapters if machine.windows else ()
    return [adapter for adapter in adapters if adapter.pci.vendor == NVIDIA_PCI_VENDOR]


def _switch_on() -> Text:
    return msg(
        "A laptop's eco mode does this. Plug in the charger, and set the GPU mode to standard or hybrid in the "
        "maker's program (such as Armoury Crate, Lenovo Vantage or MSI Center) or in the firmware's settings. If it "
        "is an external GPU, connect it."
    )


def _fault(machine: Machine, install: Guidance, card: Adapter) -> Fault | None:
    code = card.problem
    seen = msg("Device Manager shows code {code} for “{name}”.", code=code, name=card.name)
    if code == problems.DISABLED:
        advice = msg("Open Device Manager, right-click the card under “Display adapters”, and choose “Enable device”.")
        return Fault("gpu-disabled", msg("The NVIDIA GPU is disabled in Device Manager"), advice, seen)
    if code == problems.DISABLED_IN_FIRMWARE:
        advice = msg("Restart the computer into its firmware's settings (BIOS), and switch the graphics card on there.")
        return Fault("gpu-disabled", msg("The NVIDIA GPU is disabled in the computer's firmware"), advice, seen)
    if code in problems.NOT_CONNECTED:
        return Fault("gpu-disabled", msg("The NVIDIA GPU is switched off or unplugged"), _switch_on(), seen)
    if not card.has_nvidia_driver:
        seen = msg("Device Manager lists the card as “{name}”, without NVIDIA's driver.", name=card.name)
    if not card.has_nvidia_driver or code in problems.NO_DRIVER:
        return Fault("driver-missing", msg("The NVIDIA GPU has no driver"), install.advice, seen)
    if not code:
        return None
    again = [msg("Restart the computer. If the code stays, install the driver again."), install.advice]
    if code == problems.STOPPED:
        advice = paragraph([*again, msg("If even that does not help, have the card and its power cables checked.")])
        return Fault("gpu-disabled", msg("Windows has stopped the NVIDIA GPU after a problem"), advice, seen)
    if code == problems.NO_RESOURCES:
        again = [msg("Switch on “Above 4G Decoding” in the firmware's settings (BIOS), or try another slot.")]
    return Fault("driver-not-ready", msg("Windows could not start the NVIDIA GPU"), paragraph([*again]), seen)


def harmful_settings(machine: Machine) -> Iterator[Finding]:
    """Yield the settings that someone has changed for the worse. Those that Windows comes with draw nothing."""
    if machine.windows and machine.gpus:
        yield from filter(None, (_short_watchdog(machine, machine.windows), _small_page_file(machine.windows)))


def _short_watchdog(machine: Machine, windows: Windows) -> Finding | None:
    seconds, default = windows.watchdog_seconds, Windows().watchdog_seconds or 0
    if seconds is None or seconds >= default or all(gpu.driver_model == "TCC" for gpu in machine.usable_gpus):
        return None
    seen = msg("TdrDelay is {seconds} in the registry. The default is {default}.", seconds=seconds, default=default)
    advice = msg(
        "A long computation can end with “the launch timed out”. To go back to the default, run this command as an "
        "administrator and restart the computer."
    )
    command = Run(r"reg delete HKLM\SYSTEM\CurrentControlSet\Control\GraphicsDrivers /v TdrDelay")
    title = msg("Windows is set to reset a busy GPU unusually soon")
    return Finding("watchdog-timeout", "warning", "gpu", title, advice, (seen,), actions=(command,))


def _small_page_file(windows: Windows) -> Finding | None:
    size = windows.page_file_bytes
    if size is None or size >= _SMALLEST_PAGE_FILE:
        return None
    if size:
        title = msg("Windows' page file is very small")
        seen = msg("It is limited to {size}.", size=size_text(size))
    else:
        title, seen = msg("Windows' page file is switched off"), msg("The registry's PagingFiles names no file.")
    advice = msg(
        "CUDA's libraries reserve gigabytes in each process, so a program can stop with “The paging file is too "
        "small” (error 1455). This command opens the setting: choose Advanced, then Change, let Windows manage the "
        "size, and restart the computer."
    )
    return Finding(
        "out-of-memory", "warning", "gpu", title, advice, (seen,), actions=run_all("SystemPropertiesPerformance")
    )
