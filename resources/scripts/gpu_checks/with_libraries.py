"""cuBLAS and cuDNN themselves, for an environment that has them and no framework."""

import ctypes
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, Dict, List

from gpu_checks.operations import Matrix, NotOffered, Operations

CUBLAS_OP_N = CUDNN_TENSOR_NCHW = CUDNN_DATA_FLOAT = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM = 0
CUDNN_CROSS_CORRELATION = 1

_MADE = [POINTER(c_void_p)]
SIGNATURES: Dict[str, List[Any]] = {
    "cuInit": [c_uint],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cublasCreate_v2": _MADE,
    "cublasSgemm_v2": [c_void_p, *[c_int] * 5, c_void_p, *[c_void_p, c_int] * 2, c_void_p, c_void_p, c_int],
    "cublasGetStatusName": [c_int],
    "cudnnCreate": _MADE,
    "cudnnCreateTensorDescriptor": _MADE,
    "cudnnCreateFilterDescriptor": _MADE,
    "cudnnCreateConvolutionDescriptor": _MADE,
    "cudnnSetTensor4dDescriptor": [c_void_p, *[c_int] * 6],
    "cudnnSetFilter4dDescriptor": [c_void_p, *[c_int] * 6],
    "cudnnSetConvolution2dDescriptor": [c_void_p, *[c_int] * 8],
    "cudnnConvolutionForward": [*[c_void_p] * 7, c_int, c_void_p, c_size_t, *[c_void_p] * 3],
    "cudnnGetErrorString": [c_int],
}
_ONE, _ZERO = c_float(1), c_float(0)


class Framework(Operations):
    def __init__(self, kind: str, *files: str) -> None:
        """Load the files, each of which comes after those that it links to."""
        driver = "libcuda.so.1"
        if sys.platform == "win32":
            driver = os.path.join(os.environ.get("WINDIR", "C:\\Windows"), "System32", "nvcuda.dll")
            os.environ["PATH"] = ";".join([*map(os.path.dirname, files), os.environ.get("PATH", "")])  # cuDNN's parts
        self.libraries = [ctypes.CDLL(file) for file in (driver, *files)]
        device, context = c_int(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)

    def product(self, left: Matrix, right: Matrix) -> Any:
        size, handle = len(left), self.made("cublasCreate_v2")
        result = self.upload(unwritten(size))
        # cuBLAS reads by columns, so the factors change places.
        factors = (self.upload(right), size, self.upload(left), size)
        shape = (CUBLAS_OP_N, CUBLAS_OP_N, size, size, size)
        self.call("cublasSgemm_v2", handle, *shape, byref(_ONE), *factors, byref(_ZERO), result, size)
        return self.fetch(result, size)

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        size, handle = len(image) - len(kernel) + 1, self.made("cudnnCreate")
        filters, convolution = self.made("cudnnCreateFilterDescriptor"), self.made("cudnnCreateConvolutionDescriptor")
        window = (1, 1, len(kernel), len(kernel))
        self.call("cudnnSetFilter4dDescriptor", filters, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, *window)
        plain = (0, 0, 1, 1, 1, 1)  # padding, stride and dilation
        self.call("cudnnSetConvolution2dDescriptor", convolution, *plain, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT)
        result = self.upload(unwritten(size))
        inputs = (self.square(len(image)), self.upload(image), filters, self.upload(kernel), convolution)
        method = (CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, None, 0)  # which needs no workspace
        outputs = (byref(_ZERO), self.square(size), result)
        self.call("cudnnConvolutionForward", handle, byref(_ONE), *inputs, *method, *outputs)
        return self.fetch(result, size)

    def square(self, size: int) -> c_void_p:
        tensor = self.made("cudnnCreateTensorDescriptor")
        self.call("cudnnSetTensor4dDescriptor", tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, size, size)
        return tensor

    def made(self, function: str) -> c_void_p:
        handle = c_void_p()
        self.call(function, byref(handle))
        return handle

    def upload(self, matrix: Matrix) -> int:
        data, address = (c_float * len(matrix) ** 2)(*(value for row in matrix for value in row)), c_uint64()
        self.call("cuMemAlloc_v2", byref(address), ctypes.sizeof(data))
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.sizeof(data))
        return address.value

    def fetch(self, address: int, size: int) -> Matrix:
        data = (c_float * size**2)()
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH_v2", data, address, ctypes.sizeof(data))
        return [list(data[row * size : (row + 1) * size]) for row in range(size)]

    def function(self, name: str) -> Any:
        entry = next((getattr(library, name) for library in self.libraries if hasattr(library, name)), None)
        if entry is None:
            raise NotOffered
        entry.argtypes = SIGNATURES[name]
        return entry

    def call(self, function: str, *arguments: object) -> None:
        status = self.function(function)(*arguments)
        if status:
            raise RuntimeError(f"{function}: {self.error_name(function, status)} ({status})")

    def error_name(self, function: str, status: int) -> str:
        name = c_char_p(b"error")
        naming = "cudnnGetErrorString" if function.startswith("cudnn") else "cublasGetStatusName"
        if not function.startswith(("cudnn", "cublas")):
            self.function("cuGetErrorName")(status, byref(name))
        elif any(hasattr(library, naming) for library in self.libraries):  # cuBLAS has it from 11.4
            self.function(naming).restype = c_char_p
            name = c_char_p(self.function(naming)(status))
        return (name.value or b"error").decode("ascii", "replace")


def unwritten(size: int) -> Matrix:
    return [[1e6] * size] * size
