"""Asks the CUDA driver API whether it starts, and what it sees."""

from collections.abc import Callable
from typing import Any

from gpuenv_gui.host.libcuda import (
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    CudaError,
    LibCuda,
)
from gpuenv_gui.host.worker import answer
from gpuenv_gui.probe.workers.library_paths import loaded_dll, loaded_file


def main() -> None:
    try:
        cuda = LibCuda()
    except OSError as error:
        answer(absent=str(error))
        return
    answer(file=loaded_dll("nvcuda.dll") or loaded_file("libcuda.so.1", "cuInit"))
    answer(cuda=_if_supported(cuda.get, "cuDriverGetVersion"))
    try:
        cuda.call("cuInit", 0)
    except CudaError as error:
        answer(init=error.code, detail=str(error))
        return
    count = _if_supported(cuda.get, "cuDeviceGetCount")
    answer(init=0, count=count)
    devices = [_if_supported(cuda.get, "cuDeviceGet", index) for index in range(count or 0)]
    answer(gpus=[_describe(cuda, device) for device in devices if device is not None])


def _describe(cuda: LibCuda, device: int) -> dict[str, object]:
    capability = [
        _if_supported(cuda.get, "cuDeviceGetAttribute", attribute, device)
        for attribute in (CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
    ]
    return {
        "name": _if_supported(cuda.device_name, device),
        "capability": None if None in capability else "{}.{}".format(*capability),
        "memory_bytes": _if_supported(cuda.get, "cuDeviceTotalMem_v2", device),
    }


def _if_supported(query: Callable[..., Any], *arguments: object) -> Any:
    try:
        return query(*arguments)
    except CudaError:
        return None
