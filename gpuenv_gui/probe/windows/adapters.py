"""The graphics cards in Device Manager. Reading them needs no driver, and no word of any language."""

import re

from gpuenv_gui.host.registry import Values
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.device_problems import DISABLED
from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.knowledge.gpus import NVIDIA_PCI_VENDOR
from gpuenv_gui.model.machine import Adapter, PciDevice

DEVICES = r"HKLM\SYSTEM\CurrentControlSet\Enum"
_DRIVERS = r"HKLM\SYSTEM\CurrentControlSet\Control\Class"
_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_CONFIGFLAG_DISABLED = 1


def display_adapters(host: Host) -> tuple[Adapter, ...] | None:
    """None if an NVIDIA GPU could be among what can't be read."""
    registry = host.registry
    models = registry.subkeys(rf"{DEVICES}\PCI")
    if models is None or not registry.subkeys(DEVICES):
        return None
    adapters, complete = [], True
    for model in models:
        if ids := re.match(r"VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})", model.upper()):
            vendor, device = int(ids[1], 16), int(ids[2], 16)
            names = registry.subkeys(rf"{DEVICES}\PCI\{model}")
            found = {rf"PCI\{model}\{name}": registry.values(rf"{DEVICES}\PCI\{model}\{name}") for name in names or ()}
            if vendor == NVIDIA_PCI_VENDOR and (names is None or not all(found.values())):
                complete = False
            adapters += [
                _adapter(host, instance, vendor, device, values)
                for instance, values in found.items()
                if _is_display(values)
            ]
    return tuple(adapters) if complete or any(adapter.pci.vendor == NVIDIA_PCI_VENDOR for adapter in adapters) else None


def running_version(adapters: tuple[Adapter, ...]) -> str | None:
    versions = {
        adapter.driver_version for adapter in adapters if adapter.present is not False and not adapter.problem
    } - {None}
    return versions.pop() if len(versions) == 1 else None


def _is_display(device: Values) -> bool:
    """A card without any driver is in no class, but its identifiers still hold PCI's class code."""
    identifiers = [*(device.texts("HardwareID") or ()), *(device.texts("CompatibleIDs") or ())]
    in_class = (device.text("ClassGUID") or "").lower() == _DISPLAY_CLASS
    return in_class or any(re.search(r"[&\\]CC_03", each.upper()) for each in identifiers)


def _adapter(host: Host, instance: str, vendor: int, device: int, values: Values) -> Adapter:
    key = values.text("Driver")
    driver = host.registry.values(rf"{_DRIVERS}\{key}") if key else Values()
    from_nvidia = (driver.text("ProviderName") or "").upper().startswith("NVIDIA")
    service = (values.text("Service") or "").lower() or ("nvlddmkm" if from_nvidia else None)
    present, problem = host.registry.device_state(instance)
    if present is None and (values.number("ConfigFlags") or 0) & _CONFIGFLAG_DISABLED:
        problem = DISABLED
    # As in "@oem7.inf,%nvidia_dev.2204%;NVIDIA GeForce RTX 3090".
    name = driver.text("DriverDesc") or (values.text("DeviceDesc") or "").rpartition(";")[2]
    version = nvidia_version(driver.text("DriverVersion") or "") if service == "nvlddmkm" else None
    return Adapter(name, PciDevice(instance, vendor, device, service), present, problem, version)
