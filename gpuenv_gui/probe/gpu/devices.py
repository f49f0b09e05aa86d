"""One list of GPUs from three: NVML's, CUDA's and the PCI bus's."""

import os
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.knowledge.drivers import modules_for
from gpuenv_gui.knowledge.gpus import NVIDIA_PCI_VENDOR, capability_of, pci_chip
from gpuenv_gui.model.machine import Adapter, Gpu, PciDevice

UNNAMED_GPU = "NVIDIA GPU"
_DISPLAY_CLASS = 0x03


def listed_gpus(nvml: Answer, cuda: Answer, visible_devices: str | None) -> list[Gpu]:
    """Return NVML's GPUs, with gaps filled from CUDA's. The two number their GPUs differently."""
    installed, visible = _gpus(nvml, "nvml"), _gpus(cuda, "cuda")
    is_single = len(installed) == len(visible) == 1
    merged = []
    for gpu in installed:
        same = next((other for other in visible if is_single or other.name == gpu.name), gpu)
        name = same.name if gpu.name == UNNAMED_GPU else gpu.name
        capability, memory = gpu.capability or same.capability, gpu.memory_bytes or same.memory_bytes
        merged.append(replace(gpu, name=name, capability=capability, memory_bytes=memory))
    return _with_hidden(merged, visible, visible_devices or "") or visible


def _gpus(answer: Answer, source: Literal["nvml", "cuda"]) -> list[Gpu]:
    """Return a worker's GPUs, which it describes by the names of Gpu's fields."""
    gpus = (Gpu(source=source, **fields) for fields in answer.get("gpus", ()))
    return [replace(gpu, name=gpu.name or UNNAMED_GPU) for gpu in gpus]


def _with_hidden(installed: list[Gpu], visible: list[Gpu], variable: str) -> list[Gpu]:
    """Mark the GPUs that CUDA does not list. CUDA_VISIBLE_DEVICES only tells apart cards of one model."""
    if not 0 < len(visible) < len(installed):
        return installed
    entries = [entry.strip() for entry in variable.split(",") if entry.strip()]

    def is_named(index: int) -> bool:
        uuid = installed[index].uuid or ""
        return any(entry == str(index) or uuid.startswith(entry) for entry in entries)

    unseen = sorted(range(len(installed)), key=lambda index: not is_named(index))
    for gpu in visible:
        alike = [index for index in unseen if installed[index].name == gpu.name]
        alike += [index for index in unseen if gpu.capability and installed[index].capability == gpu.capability]
        if not alike:
            return installed
        unseen.remove(alike[0])
    return [replace(gpu, hidden=index in unseen) for index, gpu in enumerate(installed)]


def display_devices(host: Host) -> tuple[PciDevice, ...] | None:
    """Return the graphics cards on Linux's PCI bus, or None if an NVIDIA GPU could be among what can't be read."""
    # WSL shows a virtual adapter in place of the real one.
    if host.system != "linux" or not children(host.system_path("/sys/bus")):
        return None
    bus = host.system_path("/sys/bus/pci/devices")
    devices, complete = [], not disk.exists(bus) or disk.access(bus, os.R_OK)
    for folder in children(bus):
        try:
            kind, vendor, device = (int(read_text(folder / name) or "", 16) for name in ("class", "vendor", "device"))
            link = folder / "driver"
            bound = os.path.basename(disk.readlink(link)) if disk.islink(link) else None
        except (ValueError, OSError):
            complete = False
            continue
        if kind >> 16 == _DISPLAY_CLASS:
            devices.append(PciDevice(folder.name, vendor, device, bound))
    return tuple(devices) if complete or any(found.vendor == NVIDIA_PCI_VENDOR for found in devices) else None


def with_unlisted(listed: Sequence[Gpu], devices: Sequence[PciDevice], open_module: bool | None) -> tuple[Gpu, ...]:
    """Add the cards that the driver does not run. Those that it runs, but for another job, are left out."""
    cards = [_gpu_by_id(device) for device in devices if device.vendor == NVIDIA_PCI_VENDOR]
    if not listed:
        return tuple(cards)
    cards.sort(key=lambda card: not _is_bound(card))
    for gpu in listed:
        if cards:
            cards.remove(next((card for card in cards if card.capability == gpu.capability), cards[0]))

    def is_refused(card: Gpu) -> bool:
        # The proprietary module binds a card that needs the open one, and then fails to start it.
        return open_module is False and card.capability is not None and modules_for([card.capability]) == {"open"}

    return (*listed, *(replace(card, hidden=True) for card in cards if not _is_bound(card) or is_refused(card)))


def with_adapters(listed: Sequence[Gpu], adapters: Sequence[Adapter]) -> tuple[Gpu, ...]:
    """Add the cards that the driver does not run on Windows, which knows the name of any that has had the driver."""
    present = [adapter for adapter in adapters if adapter.present is not False]
    devices = [replace(card.pci, kernel_driver=None) if card.problem else card.pci for card in present]
    names = {card.pci.address: card.name for card in present if card.has_nvidia_driver and card.name}
    return tuple(
        replace(gpu, name=name, capability=gpu.capability or capability_of(name))
        if gpu.pci and (name := names.get(gpu.pci.address))
        else gpu
        for gpu in with_unlisted(listed, devices, None)
    )


def _is_bound(card: Gpu) -> bool:
    return card.pci is not None and card.pci.kernel_driver in ("nvidia", "nvlddmkm")


def _gpu_by_id(device: PciDevice) -> Gpu:
    pci_id = f"{device.vendor:04x}:{device.device:04x}"
    if chip := pci_chip(device.device):
        capability, architecture = chip
        return Gpu(f"NVIDIA {architecture} GPU ({pci_id})", "pci", capability, pci=device)
    return Gpu(f"{UNNAMED_GPU} ({pci_id})", "pci", pci=device)
