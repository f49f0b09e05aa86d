"""Numba: a kernel is compiled by NVVM and launched."""

from typing import Any

import numpy
from gpu_checks.checks import compare
from gpu_checks.operations import WrongDevice
from numba import config, cuda

_BLOCKS, _THREADS = 4, 64


def _square_and_add(numbers: Any, result: Any) -> None:
    index = cuda.grid(1)
    result[index] = numbers[index] * numbers[index] + 1


def compute(kind: str, module: str) -> str:
    if kind == "GPU" and config.ENABLE_CUDASIM:
        raise WrongDevice("CPU (NUMBA_ENABLE_CUDASIM)")
    numbers = numpy.arange(_BLOCKS * _THREADS, dtype="float32")
    result = cuda.to_device(numpy.zeros_like(numbers))
    cuda.jit(_square_and_add)[_BLOCKS, _THREADS](cuda.to_device(numbers), result)
    compare(result.copy_to_host().tolist(), (numbers * numbers + 1).tolist(), 0.25)
    return "compiled"
