"""The graphics cards in Device Manager, and the settings and runtime that bear on GPU programs."""

import re

from gpuenv_gui.host import disk
from gpuenv_gui.host.registry import Values
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.device_problems import DISABLED
from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.knowledge.gpus import NVIDIA_PCI_VENDOR
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import Adapter, PciDevice, Windows
from gpuenv_gui.probe.host_compiler import installed_compilers

_CONTROL = r"HKLM\SYSTEM\CurrentControlSet\Control"
_RUNTIME = r"Microsoft\VisualStudio\14.0\VC\Runtimes\x64"
_LID_AND_BATTERY = ("PNP0C0D", "PNP0C0A")
_DEVICES = r"HKLM\SYSTEM\CurrentControlSet\Enum"
_DRIVERS = r"HKLM\SYSTEM\CurrentControlSet\Control\Class"
_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_CONFIGFLAG_DISABLED = 1


def windows_settings(host: Host, adapters: tuple[Adapter, ...]) -> Windows:
    runtime = host.windows_folder / "System32/msvcp140.dll"
    has_runtime = disk.isfile(runtime)
    return Windows(
        adapters=adapters,
        laptop=any(host.registry.subkeys(rf"{_DEVICES}\ACPI\{name}") for name in _LID_AND_BATTERY),
        watchdog_seconds=_watchdog_seconds(host),
        page_file_bytes=_page_file_bytes(host),
        long_paths=host.registry.values(rf"{_CONTROL}\FileSystem").number("LongPathsEnabled") == 1,
        has_visual_cpp=has_runtime,
        visual_cpp=_runtime_version(host, str(runtime)) if has_runtime else None,
        compilers=installed_compilers(host),
    )


def _watchdog_seconds(host: Host) -> int | None:
    values = host.registry.values(rf"{_CONTROL}\GraphicsDrivers")
    if values.number("TdrLevel") == 0:
        return None
    delay = values.number("TdrDelay")
    return Windows().watchdog_seconds if delay is None else delay


def _page_file_bytes(host: Host) -> int | None:
    # Each line is a path with a first and a largest size in MiB. Without sizes, or with 0, Windows decides.
    files = host.registry.values(rf"{_CONTROL}\Session Manager\Memory Management").texts("PagingFiles")
    if files is None:
        return None
    found = (re.search(r"\s\d+\s+(\d{1,9})\s*$", line) for line in files if line.strip())
    sizes = [int(largest[1]) if largest else 0 for largest in found]
    return sum(sizes) << 20 if all(sizes) else None


def _runtime_version(host: Host, path: str) -> str | None:
    # The file's own version comes first: other programs' installers overwrite it with older ones.
    if resource := file_version(path):
        return resource.numbers
    keys = (rf"HKLM\SOFTWARE\{_RUNTIME}", rf"HKLM\SOFTWARE\WOW6432Node\{_RUNTIME}")
    recorded = next(filter(None, (host.registry.values(key).text("Version") for key in keys)), None)
    return recorded.removeprefix("v") if recorded else None


def display_adapters(host: Host) -> tuple[Adapter, ...] | None:
    """Return the graphics cards, or None if an NVIDIA GPU could be among what can't be read.

    This needs no driver, and no word of any language.
    """
    registry = host.registry
    models = registry.subkeys(rf"{_DEVICES}\PCI")
    if models is None or not registry.subkeys(_DEVICES):
        return None
    adapters, complete = [], True
    for model in models:
        if ids := re.match(r"VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})", model.upper()):
            vendor, device = int(ids[1], 16), int(ids[2], 16)
            names = registry.subkeys(rf"{_DEVICES}\PCI\{model}")
            found = {rf"PCI\{model}\{name}": registry.values(rf"{_DEVICES}\PCI\{model}\{name}") for name in names or ()}
            if vendor == NVIDIA_PCI_VENDOR and (names is None or not all(found.values())):
                complete = False
            for instance, values in found.items():
                if _is_display(values):
                    adapters.append(_adapter(host, instance, vendor, device, values))
    return tuple(adapters) if complete or any(adapter.pci.vendor == NVIDIA_PCI_VENDOR for adapter in adapters) else None


def running_version(adapters: tuple[Adapter, ...]) -> str | None:
    working = (adapter for adapter in adapters if adapter.present is not False and not adapter.problem)
    versions = {adapter.driver_version for adapter in working} - {None}
    return versions.pop() if len(versions) == 1 else None


def _is_display(device: Values) -> bool:
    # A card without any driver is in no class, but its identifiers still hold PCI's class code.
    identifiers = [*(device.texts("HardwareID") or ()), *(device.texts("CompatibleIDs") or ())]
    in_class = (device.text("ClassGUID") or "").lower() == _DISPLAY_CLASS
    return in_class or any(re.search(r"[&\\]CC_03", identifier.upper()) for identifier in identifiers)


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
