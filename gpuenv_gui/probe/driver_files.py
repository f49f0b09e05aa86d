"""What the driver libraries that were loaded are, and what led the loader to them."""

import os
import re
from collections.abc import Iterator
from typing import Literal

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, real_key
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.knowledge.errors import CUDA_ERROR_STUB_LIBRARY, NVML_ERROR_DRIVER_NOT_LOADED
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import DriverFile
from gpuenv_gui.probe.library_folders import system_folders, user_folders


def cuda_file(host: Host, cuda: Answer, module_version: str | None) -> DriverFile | None:
    if not (path := cuda.get("file")):
        return None
    if host.system == "windows":
        return _described_dll(host, path)
    # The stubs of early toolkits have no error code of their own, but report no version either.
    early_stub = bool(cuda.get("init")) and not cuda.get("cuda") and _is_in(path, "stubs")
    is_stub = cuda.get("init") == CUDA_ERROR_STUB_LIBRARY or early_stub
    return _described(host, "libcuda.so.1", path, is_stub, module_version)


def nvml_file(host: Host, nvml: Answer, output: str, module_version: str | None) -> DriverFile | None:
    if not (path := nvml.get("file")):
        return None
    if host.system == "windows":
        return DriverFile(path)  # its version resource is not always the driver's
    # The stub gives the same error as a driver that is not loaded, and prints a notice.
    is_stub = nvml.get("init") == NVML_ERROR_DRIVER_NOT_LOADED and "is a stub library" in output
    return _described(host, "libnvidia-ml.so.1", path, is_stub, module_version)


def _described(host: Host, soname: str, path: str, is_stub: bool, module_version: str | None) -> DriverFile:
    kind: Literal["driver", "stub", "compat"] = "stub" if is_stub else "compat" if _is_in(path, "compat") else "driver"
    variable, entry = next(_entries_leading_to(host, path), (None, None))
    version, fitting = _version(path), None
    if module_version and version != module_version:
        copies = (os.path.join(folder, soname) for folder in [*user_folders(host), *system_folders(host, soname)])
        fitting = next((copy for copy in copies if _version(copy) == module_version and disk.isfile(copy)), None)
    return DriverFile(path, version, kind, variable, entry, fitting)


def _described_dll(host: Host, path: str) -> DriverFile:
    resource = file_version(path)
    version = nvidia_version(resource.numbers) if resource else None
    folder = real_key(os.path.dirname(path))
    if folder in map(real_key, system_folders(host, "")):
        return DriverFile(path, version)
    entry = next((each for each in user_folders(host) if real_key(each) == folder), None)
    return DriverFile(path, version, variable="PATH" if entry else None, entry=entry)


def _entries_leading_to(host: Host, path: str) -> Iterator[tuple[str, str]]:
    for entry in re.split(r"[:\s]+", host.environ.get("LD_PRELOAD", "")):
        if entry and path == os.path.abspath(entry):
            yield "LD_PRELOAD", entry
    for entry in user_folders(host):
        if os.path.abspath(entry) == os.path.dirname(path):
            yield "LD_LIBRARY_PATH", entry


def _version(path: str) -> str | None:
    found = re.search(r"\.so\.(\d{3,}(?:\.\d+)+)$", disk.realpath(path))
    return found[1] if found else None


def _is_in(path: str, folder: str) -> bool:
    """NVIDIA's container images keep the compatibility library one level further down."""
    return any(folder in each.split("/")[-3:-1] for each in (path, disk.realpath(path)))
