"""Reads every GPU's sensors, until nobody listens."""

import contextlib
import time
from typing import Any

import msgspec
import pynvml

from gpuenv_gui.host.worker import answer
from gpuenv_gui.model.sensors import Brake, GpuProcess, Reading
from gpuenv_gui.probe.workers.nvml import if_supported

_SECONDS_BETWEEN_READINGS = 0.5
_BRAKES: dict[Brake, int] = {
    "power": pynvml.nvmlClocksThrottleReasonSwPowerCap,
    "heat": pynvml.nvmlClocksThrottleReasonSwThermalSlowdown | pynvml.nvmlClocksThrottleReasonHwThermalSlowdown,
    "hardware": pynvml.nvmlClocksThrottleReasonHwSlowdown | pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown,
}
# The second only stands in for the first: a sound laptop runs at it for hours.
_LIMITS = (pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN, pynvml.NVML_TEMPERATURE_THRESHOLD_GPU_MAX)
_BELIEVABLE_LIMITS = range(60, 121)  # a GPU that counts down to its limit gives a margin here


def main() -> None:
    with contextlib.suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        found = [if_supported(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(pynvml.nvmlDeviceGetCount())]
        while handles := [*filter(None, found)]:
            answer(readings=msgspec.to_builtins([read(handle) for handle in handles]))
            time.sleep(_SECONDS_BETWEEN_READINGS)


def read(handle: object) -> Reading:
    def ask(name: str, *arguments: object) -> Any:
        return if_supported(getattr(pynvml, f"nvmlDeviceGet{name}"), handle, *arguments)

    rates, memory, reasons = ask("UtilizationRates"), ask("MemoryInfo"), ask("CurrentClocksThrottleReasons")
    limits = [ask("TemperatureThreshold", threshold) for threshold in _LIMITS]
    watts, watts_limit = (
        None if milliwatts is None else milliwatts / 1000
        for milliwatts in map(ask, ("PowerUsage", "EnforcedPowerLimit"))
    )
    lists = [ask(f"{kind}RunningProcesses") for kind in ("Compute", "Graphics")]
    running = {process.pid: process.usedGpuMemory for found in lists for process in found or ()}
    processes = [
        GpuProcess(pid, if_supported(pynvml.nvmlSystemGetProcessName, pid), used) for pid, used in running.items()
    ]
    processes.sort(key=lambda process: -(process.memory_bytes or 0))
    return Reading(
        name=ask("Name") or "NVIDIA GPU",
        load=rates.gpu if rates else None,
        memory_used=memory.used if memory else None,
        memory_total=memory.total if memory else None,
        celsius=ask("Temperature", pynvml.NVML_TEMPERATURE_GPU),
        celsius_limit=next((limit for limit in limits if limit in _BELIEVABLE_LIMITS), None),
        watts=watts,
        watts_limit=watts_limit,
        brakes=None if reasons is None else tuple(name for name, bits in _BRAKES.items() if reasons & bits),
        processes=None if lists == [None, None] else tuple(processes),
    )
