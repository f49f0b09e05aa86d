"""The system's settings and runtime that bear on GPU programs."""

import re

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import Adapter, Windows
from gpuenv_gui.probe.windows.adapters import DEVICES
from gpuenv_gui.probe.windows.visual_studio import installed_compilers

_CONTROL = r"HKLM\SYSTEM\CurrentControlSet\Control"
_RUNTIME = r"Microsoft\VisualStudio\14.0\VC\Runtimes\x64"
_LID_AND_BATTERY = ("PNP0C0D", "PNP0C0A")


def windows_settings(host: Host, adapters: tuple[Adapter, ...]) -> Windows:
    runtime = host.windows_folder / "System32/msvcp140.dll"
    has_runtime = disk.isfile(runtime)
    return Windows(
        adapters=adapters,
        laptop=any(host.registry.subkeys(rf"{DEVICES}\ACPI\{name}") for name in _LID_AND_BATTERY),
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
    """Each line is a path with a first and a largest size in MiB. Without sizes, or with 0, Windows decides."""
    files = host.registry.values(rf"{_CONTROL}\Session Manager\Memory Management").texts("PagingFiles")
    if files is None:
        return None
    found = (re.search(r"\s\d+\s+(\d{1,9})\s*$", line) for line in files if line.strip())
    sizes = [int(each[1]) if each else 0 for each in found]
    return sum(sizes) << 20 if all(sizes) else None


def _runtime_version(host: Host, path: str) -> str | None:
    """The file's own comes first: other programs' installers overwrite it with older ones."""
    if resource := file_version(path):
        return resource.numbers
    keys = (rf"HKLM\SOFTWARE\{_RUNTIME}", rf"HKLM\SOFTWARE\WOW6432Node\{_RUNTIME}")
    recorded = next(filter(None, (host.registry.values(key).text("Version") for key in keys)), None)
    return recorded.removeprefix("v") if recorded else None
