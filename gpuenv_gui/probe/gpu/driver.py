"""The driver and the GPUs that it sees, by NVML, then the CUDA driver API, then nvidia-smi; and its files."""

import csv
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.safe_reads import real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer, merged_answers, worker_command
from gpuenv_gui.knowledge.cuda import cuda_of_driver
from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.knowledge.errors import (
    CUDA_ERROR_STUB_LIBRARY,
    NVML_ERROR_DRIVER_NOT_LOADED,
    NVML_ERROR_LIBRARY_NOT_FOUND,
)
from gpuenv_gui.knowledge.gpus import capability_of
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import ApiStatus, Driver, DriverFile, Gpu
from gpuenv_gui.model.text import verbatim
from gpuenv_gui.model.versions import cuda_from_number
from gpuenv_gui.probe.gpu.devices import listed_gpus
from gpuenv_gui.probe.gpu.kernel import loaded_module
from gpuenv_gui.probe.library_folders import system_folders, user_folders

# A server without persistence mode takes seconds to wake each GPU.
TIME_LIMIT = 30
_DOTTED = r"\d+(?:\.\d+)+"


def probe_driver(host: Host, installed: str | None = None) -> tuple[Driver, tuple[Gpu, ...]]:
    """Ask the driver about itself and its GPUs. `installed` is its version by Windows' registry."""
    with ThreadPoolExecutor() as pool:
        nvml_run, cuda_run = pool.map(lambda name: host.run(worker_command(name), TIME_LIMIT), ("nvml", "cuda"))
    nvml, cuda = merged_answers(nvml_run.stdout), merged_answers(cuda_run.stdout)
    cuda_number = cuda.get("cuda") or nvml.get("cuda")  # libcuda's own comes first: programs run on it
    module = loaded_module(host)
    module_version = module.version if module else installed
    driver = Driver(
        version=nvml.get("version"),
        cuda=cuda_from_number(cuda_number) if cuda_number else None,
        source="cuda" if cuda_number else None,
        kernel_module=module_version,
        nvml=_nvml_status(nvml, nvml_run),
        cuda_api=_cuda_status(cuda, cuda_run),
        cuda_devices=cuda.get("count"),
        cuda_file=_cuda_file(host, cuda, module_version),
        nvml_file=_nvml_file(host, nvml, nvml_run.stdout, module_version),
    )
    if driver.version:
        driver = replace(driver, source="nvml")
    gpus = listed_gpus(nvml, cuda, host.environ.get("CUDA_VISIBLE_DEVICES"))
    if (not gpus or not driver.version) and nvml_run.status != "timed-out":  # nvidia-smi would hang as well
        driver, gpus = _with_nvidia_smi(host, driver, gpus)
    if driver.version is None and installed and driver.cuda_api.state == "ok":
        driver = replace(driver, version=installed, source="registry")
    if driver.cuda is None and driver.version:
        driver = replace(driver, cuda=cuda_of_driver(driver.version))
    return driver, tuple(replace(gpu, capability=gpu.capability or capability_of(gpu.name)) for gpu in gpus)


def _nvml_status(nvml: Answer, outcome: Outcome) -> ApiStatus:
    if "init" not in nvml:
        return ApiStatus("unknown", detail=outcome.problem)
    if nvml["init"] == NVML_ERROR_LIBRARY_NOT_FOUND:
        return ApiStatus("absent")
    if code := nvml["init"] or nvml.get("device_error"):
        return ApiStatus("error", code)
    return ApiStatus("ok") if outcome.ok else ApiStatus("unknown", detail=outcome.problem)


def _cuda_status(cuda: Answer, outcome: Outcome) -> ApiStatus:
    if "absent" in cuda:
        return ApiStatus("absent", detail=verbatim(cuda["absent"]))
    if cuda.get("init"):
        return ApiStatus("error", cuda["init"], verbatim(cuda["detail"]))
    return ApiStatus("ok") if outcome.ok else ApiStatus("unknown", detail=outcome.problem)


def _with_nvidia_smi(host: Host, driver: Driver, gpus: list[Gpu]) -> tuple[Driver, list[Gpu]]:
    program = host.which("nvidia-smi")
    if program is None:
        return driver, gpus
    # Drivers before 510 refuse the whole query if it names compute_cap.
    for fields in ("name,driver_version,memory.total,compute_cap", "name,driver_version,memory.total"):
        outcome = host.run([program, f"--query-gpu={fields}", "--format=csv,noheader,nounits"], TIME_LIMIT)
        if outcome.ok or outcome.status != "exited":
            break
    rows = csv.reader(outcome.stdout.splitlines() if outcome.ok else [], skipinitialspace=True)
    listed = [row for row in rows if len(row) >= 3 and re.fullmatch(_DOTTED, row[1])]
    if not listed:
        return driver, gpus
    driver = replace(driver, version=listed[0][1], source="nvidia-smi")
    if driver.cuda is None:
        banner = re.search(rf"CUDA (?:UMD )?Version\s*:\s*({_DOTTED})", host.run([program], TIME_LIMIT).stdout)
        driver = replace(driver, cuda=banner[1] if banner else None)
    return driver, gpus or [_nvidia_smi_gpu(*row) for row in listed]


def _nvidia_smi_gpu(name: str, _version: str, mebibytes: str, capability: str = "", *_: str) -> Gpu:
    memory = int(mebibytes) << 20 if mebibytes.isdecimal() else None
    return Gpu(name, "nvidia-smi", capability if re.fullmatch(_DOTTED, capability) else None, memory)


def _cuda_file(host: Host, cuda: Answer, module_version: str | None) -> DriverFile | None:
    if not (path := cuda.get("file")):
        return None
    if host.system == "windows":
        return _describe_dll(host, path)
    # The stubs of early toolkits have no error code of their own, but report no version either.
    early_stub = bool(cuda.get("init")) and not cuda.get("cuda") and _is_in(path, "stubs")
    is_stub = cuda.get("init") == CUDA_ERROR_STUB_LIBRARY or early_stub
    return _describe_library(host, "libcuda.so.1", path, is_stub, module_version)


def _nvml_file(host: Host, nvml: Answer, output: str, module_version: str | None) -> DriverFile | None:
    if not (path := nvml.get("file")):
        return None
    if host.system == "windows":
        return DriverFile(path)  # its version resource is not always the driver's
    # The stub gives the same error as a driver that is not loaded, and prints a notice.
    is_stub = nvml.get("init") == NVML_ERROR_DRIVER_NOT_LOADED and "is a stub library" in output
    return _describe_library(host, "libnvidia-ml.so.1", path, is_stub, module_version)


def _describe_library(host: Host, soname: str, path: str, is_stub: bool, module_version: str | None) -> DriverFile:
    kind: Literal["driver", "compat"] = "compat" if _is_in(path, "compat") else "driver"
    variable, entry = next(_entries_leading_to(host, path), (None, None))
    version, fitting = _version_in_name(path), None
    if module_version and version != module_version:
        copies = (os.path.join(folder, soname) for folder in [*user_folders(host), *system_folders(host, soname)])
        fitting = next(
            (copy for copy in copies if _version_in_name(copy) == module_version and disk.isfile(copy)), None
        )
    return DriverFile(path, version, "stub" if is_stub else kind, variable, entry, fitting)


def _describe_dll(host: Host, path: str) -> DriverFile:
    resource = file_version(path)
    version = nvidia_version(resource.numbers) if resource else None
    folder = real_key(os.path.dirname(path))
    if folder in map(real_key, system_folders(host, "")):
        return DriverFile(path, version)
    entry = next((entry for entry in user_folders(host) if real_key(entry) == folder), None)
    return DriverFile(path, version, variable="PATH" if entry else None, entry=entry)


def _entries_leading_to(host: Host, path: str) -> Iterator[tuple[str, str]]:
    for entry in re.split(r"[:\s]+", host.environ.get("LD_PRELOAD", "")):
        if entry and path == os.path.abspath(entry):
            yield "LD_PRELOAD", entry
    for entry in user_folders(host):
        if os.path.abspath(entry) == os.path.dirname(path):
            yield "LD_LIBRARY_PATH", entry


def _version_in_name(path: str) -> str | None:
    found = re.search(r"\.so\.(\d{3,}(?:\.\d+)+)$", disk.realpath(path))
    return found[1] if found else None


def _is_in(path: str, folder: str) -> bool:
    # NVIDIA's container images keep the compatibility library one level further down.
    return any(folder in spelling.split("/")[-3:-1] for spelling in (path, disk.realpath(path)))
