"""The steps that need only the driver. Usage: [DEVICE [SECONDS]]

With no arguments it lists the GPUs. With SECONDS it runs only the step `endurance`.
"""

import contextlib
import ctypes
import os
import random
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_size_t
from functools import partial

import pynvml

from gpuenv_gui.gputest.workers.computing import Buffer, Kernel, NothingWritten, WrongAnswer, require_same
from gpuenv_gui.gputest.workers.sensors import read
from gpuenv_gui.host import libcuda
from gpuenv_gui.host.libcuda import CudaError, LibCuda
from gpuenv_gui.host.worker import Answer, answer
from gpuenv_gui.model.sensors import Reading

_LEAST_BYTES, _MOST_BYTES = 1 << 20, 32 << 20
_INVERSE = bytes(range(255, -1, -1))
_LAUNCH_SECONDS = 0.02  # Windows resets a GPU after 2 s
_MOST_ROUNDS = 1 << 22
_SECONDS_BETWEEN_READINGS = 0.5
_BELOW_THE_LIMIT, _USUAL_LIMIT = 2, 90


class NoDevice(Exception):
    pass


def main(device: str | None = None, seconds: str | None = None) -> None:
    answer(pid=os.getpid())
    check = "endurance" if seconds else "driver"
    try:
        cuda = LibCuda()
        cuda.call("cuInit", 0)
        for check, run in _checks(cuda, device, seconds):
            answer(check=check, **run())
    except (OSError, CudaError, NoDevice, NothingWritten, WrongAnswer) as error:
        answer(check=check, error=type(error).__name__, message=str(error), code=getattr(error, "code", None))


def _checks(cuda: LibCuda, ordinal: str | None, seconds: str | None) -> Iterator[tuple[str, Callable[[], Answer]]]:
    if ordinal is None:
        yield "driver", partial(_list, cuda)
        return
    device = cuda.get("cuDeviceGet", int(ordinal))
    cuda.call("cuCtxSetCurrent", cuda.get("cuDevicePrimaryCtxRetain", device))
    if seconds:
        yield "endurance", partial(endure, Kernel(cuda), _bus_id(cuda, device), int(seconds))
    else:
        yield from (("driver", dict), ("memory", partial(_copy, cuda)), ("kernel", partial(_compute, cuda)))


def _list(cuda: LibCuda) -> Answer:
    gpus = []
    for ordinal in range(cuda.get("cuDeviceGetCount")):
        gpu: Answer = {"device": ordinal, "name": "NVIDIA GPU"}
        with contextlib.suppress(CudaError):
            device = cuda.get("cuDeviceGet", ordinal)
            gpu["name"] = cuda.device_name(device)
            attributes = (
                libcuda.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                libcuda.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
            gpu["capability"] = ".".join(
                str(cuda.get("cuDeviceGetAttribute", attribute, device)) for attribute in attributes
            )
        gpus.append(gpu)
    if not gpus:
        raise NoDevice
    return {"gpus": gpus}


def _copy(cuda: LibCuda) -> Answer:
    free, total = c_size_t(8 * _MOST_BYTES), c_size_t()
    with contextlib.suppress(CudaError):
        cuda.call("cuMemGetInfo_v2", byref(free), byref(total))
    size = max(min(free.value // 8, _MOST_BYTES), _LEAST_BYTES)  # other people's jobs may need the rest
    buffer, pattern = Buffer(cuda, size), random.randbytes(size)
    there, back = [], []
    for data in (pattern, pattern.translate(_INVERSE)):  # every bit is tried both ways
        there.append(buffer.write(data))
        found, seconds = buffer.read()
        back.append(seconds)
        require_same(found, data)
    return {"figures": {"bytes": size, "to_gpu_per_second": size / min(there), "from_gpu_per_second": size / min(back)}}


def _compute(cuda: LibCuda) -> Answer:
    kernel = Kernel(cuda)
    kernel.prepare(rounds=3)
    kernel.launch()
    return {}


def _bus_id(cuda: LibCuda, device: int) -> str:
    """Return the GPU's PCI address, since CUDA and NVML number the GPUs differently."""
    text = ctypes.create_string_buffer(32)
    with contextlib.suppress(CudaError):
        cuda.call("cuDeviceGetPCIBusId", text, len(text), device)
    return text.value.decode("ascii", "replace")


def endure(kernel: Kernel, bus_id: str, seconds: int) -> Answer:
    """Repeat the kernel, for faults that come and go. This watches the temperature itself, so no other process must."""
    handle = None
    with contextlib.suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByPciBusId(bus_id)
    started, rounds = time.monotonic(), 1
    figures: dict[str, float] = {"launches": 0}
    brakes: set[str] = set()
    while True:
        reading = read(handle) if handle else Reading("")
        brakes.update(reading.brakes or ())
        figures["seconds"] = time.monotonic() - started
        if reading.celsius is not None:
            figures["celsius"] = max(reading.celsius, figures.get("celsius", 0))
        too_hot = (reading.celsius or 0) >= (reading.celsius_limit or _USUAL_LIMIT) - _BELOW_THE_LIMIT
        so_far = {"figures": figures, "brakes": sorted(brakes), "too_hot": too_hot}
        if too_hot or (figures["seconds"] >= seconds and figures["launches"]):
            return so_far
        answer(progress="endurance", **so_far)
        kernel.prepare(rounds)
        until = time.monotonic() + _SECONDS_BETWEEN_READINGS
        while True:
            took = kernel.launch()
            figures["launches"] += 1
            if took < _LAUNCH_SECONDS and rounds < _MOST_ROUNDS:
                rounds *= 2
                break
            if time.monotonic() > until:
                break
