"""CuPy, which computes only on a GPU, and has no layers."""

from typing import Any, List

import cupy
from gpu_checks.operations import RATE, STEPS, Matrix, NoDevice, Operations, Vector, WrongDevice


class Framework(Operations):
    def __init__(self, kind: str) -> None:
        if getattr(cupy.cuda.runtime, "is_hip", False):
            raise WrongDevice("ROCm")
        if kind != "GPU" or not cupy.cuda.runtime.getDeviceCount():
            raise NoDevice

    def product(self, left: Matrix, right: Matrix) -> Any:
        return (cupy.array(left, "float32") @ cupy.array(right, "float32")).tolist()

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        data, learnt = cupy.array(inputs, "float32"), cupy.array(weights, "float32")
        found = []
        for _ in range(STEPS):
            outputs = data @ learnt
            found.append(float((outputs * outputs).mean()))
            learnt = learnt - RATE * 2 * (data.T @ outputs) / len(inputs)
        return found

    def normal(self, count: int) -> Any:
        return cupy.random.RandomState(1).standard_normal(count).tolist()

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        return (cupy.array(numbers, "int64") % modulus).tolist()

    def compiled_lgamma(self, numbers: Vector) -> Any:
        kernel = cupy.ElementwiseKernel("float32 x", "float32 y", "y = lgammaf(x)", "gpuenv_lgamma")
        return kernel(cupy.array(numbers, "float32")).tolist()
