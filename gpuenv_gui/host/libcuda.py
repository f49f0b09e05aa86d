"""The CUDA driver API through ctypes. Only worker processes use it: a driver can hang or crash its caller."""

import ctypes
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

_ACCESS_VIOLATION = 0xC0000005 - (1 << 32)
CUDA_ERROR_NOT_FOUND = 500
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76

SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDeviceGetPCIBusId": [c_char_p, c_int, c_int],
    "cuDeviceTotalMem_v2": [POINTER(c_size_t), c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuModuleLoadData": [POINTER(c_void_p), c_void_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
}


class CudaError(Exception):
    def __init__(self, function: str, code: int, name: str | None) -> None:
        super().__init__(f"{function}: {name or 'error'} ({code})")
        self.code = code


def _load() -> ctypes.CDLL:
    if sys.platform == "win32":
        installed = os.path.join(os.environ.get("WINDIR") or "C:\\Windows", "System32", "nvcuda.dll")
        # Failing that, on PATH as TensorFlow looks, but never in the working folder.
        ctypes.windll.kernel32.SetDllDirectoryW("")
        return ctypes.CDLL(installed if os.path.isfile(installed) else "nvcuda.dll", winmode=0)
    return ctypes.CDLL("libcuda.so.1")


class LibCuda:
    """The driver's library. Making one raises OSError if that can't be loaded."""

    def __init__(self) -> None:
        self._library = _load()

    def call(self, function: str, *arguments: object) -> None:
        code = self._status(function, *arguments)
        if code != 0:
            name = c_char_p()
            self._status("cuGetErrorName", code, byref(name))
            raise CudaError(function, code, name.value.decode("ascii", "replace") if name.value else None)

    def get(self, function: str, *arguments: object) -> int:
        """Call a function whose first parameter receives its result."""
        result = SIGNATURES[function][0]._type_()
        self.call(function, byref(result), *arguments)
        return int(result.value or 0)

    def device_name(self, device: int) -> str:
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), device)
        return name.value.decode("utf-8", "replace")

    def _status(self, function: str, *arguments: object) -> int:
        entry = getattr(self._library, function, None)
        if entry is None:
            return CUDA_ERROR_NOT_FOUND
        entry.argtypes = SIGNATURES[function]
        try:
            return int(entry(*arguments))
        except OSError as error:
            if sys.platform == "win32":  # where ctypes turns a crash into this, which would pass for a failure to load
                os._exit(error.winerror or _ACCESS_VIOLATION)
            raise error
