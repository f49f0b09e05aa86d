"""Asks NVML about the driver and the GPUs."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import pynvml

from gpuenv_gui.host.worker import answer
from gpuenv_gui.probe.workers.library_paths import loaded_dll, loaded_file

_DRIVER_MODELS = {0: "WDDM", 1: "TCC", 2: "MCDM"}


def main() -> None:
    answer(file=loaded_file("libnvidia-ml.so.1", "nvmlShutdown"))
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        answer(init=error.value)
        return
    finally:
        if dll := loaded_dll("nvml.dll"):
            answer(file=dll)
    answer(init=0)
    answer(version=if_supported(pynvml.nvmlSystemGetDriverVersion))
    answer(
        cuda=if_supported(pynvml.nvmlSystemGetCudaDriverVersion_v2)
        or if_supported(pynvml.nvmlSystemGetCudaDriverVersion)
    )
    gpus = []
    for index in range(if_supported(pynvml.nvmlDeviceGetCount) or 0):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        except pynvml.NVMLError as error:
            answer(device_error=error.value)
            continue
        gpus.append(_describe(handle))
        answer(gpus=gpus)
        gpus[-1].update(_state(handle))
        answer(gpus=gpus)


def _describe(handle: object) -> dict[str, object]:
    memory = if_supported(pynvml.nvmlDeviceGetMemoryInfo, handle)
    capability = if_supported(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    return {
        "name": if_supported(pynvml.nvmlDeviceGetName, handle),
        "capability": "{}.{}".format(*capability) if capability else None,
        "memory_bytes": memory.total if memory else None,
        # A driver that does not account for memory reports none as used.
        "free_bytes": memory.free if memory and memory.used else None,
    }


def _state(handle: object) -> dict[str, object]:
    errors = (pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC)
    mig_now, _ = if_supported(pynvml.nvmlDeviceGetMigMode, handle) or (None, None)
    return {
        "uuid": if_supported(pynvml.nvmlDeviceGetUUID, handle) or None,
        "memory_errors": if_supported(pynvml.nvmlDeviceGetTotalEccErrors, handle, *errors),
        "partitioned": mig_now == pynvml.NVML_DEVICE_MIG_ENABLE,
        "prohibited": if_supported(pynvml.nvmlDeviceGetComputeMode, handle) == pynvml.NVML_COMPUTEMODE_PROHIBITED,
        "driver_model": _driver_model(handle) if sys.platform == "win32" else None,
    }


def _driver_model(handle: object) -> str | None:
    # pynvml asks only by the newer name, which older drivers lack.
    now, pending = ctypes.c_uint(len(_DRIVER_MODELS)), ctypes.c_uint()
    for name in ("nvmlDeviceGetDriverModel_v2", "nvmlDeviceGetDriverModel"):
        query = getattr(pynvml.nvmlLib, name, None)
        if query and query(handle, ctypes.byref(now), ctypes.byref(pending)) == pynvml.NVML_SUCCESS:
            return _DRIVER_MODELS.get(now.value)
    return None


def if_supported(query: Callable[..., Any], *arguments: object) -> Any:
    try:
        return query(*arguments)
    except (pynvml.NVMLError, UnicodeDecodeError):  # some WSL drivers return a name that is not text
        return None
