"""llama-cpp-python: it must be able to offload, and ggml's CUDA backend then multiplies matrices as a model would."""

import ctypes
import os
import re
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import llama_cpp
from gpu_checks.checks import compare, dot, integers
from gpu_checks.loaded import loaded_files
from gpu_checks.operations import NoDevice, NotOffered

_SIZE, _F32 = 64, 0
_Floats = ctypes.c_float * (_SIZE * _SIZE)


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


def _call(name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
    """Call one of ggml's functions, which has no Python binding. It was one library at first, and is now several."""
    for path in sorted(set(loaded_files())):
        if re.match(r"(lib)?(ggml[\w-]*|llama)(-\w+)?\.(so|dll)", os.path.basename(path)):
            function = getattr(ctypes.CDLL(path), name, None)
            if function:
                function.restype = returns
                result = function(*arguments)
                return c_void_p(result) if returns is c_void_p else result
    raise NotOffered  # an old release, or one built for Vulkan


def compute(kind: str, module: str) -> str:
    if not hasattr(llama_cpp, "llama_supports_gpu_offload"):
        raise NotOffered
    if kind == "GPU" and not llama_cpp.llama_supports_gpu_offload():
        raise NoDevice
    backend = _call("ggml_backend_cuda_init", c_int(0)) if kind == "GPU" else _call("ggml_backend_cpu_init")
    if not backend:
        raise NoDevice
    context = _call("ggml_init", _InitParams(1 << 22, None, True))
    left, right = (_call("ggml_new_tensor_2d", context, _F32, c_int64(_SIZE), c_int64(_SIZE)) for _ in range(2))
    # The product may be cuBLAS's, and the sum is always a kernel of its own.
    result = _call("ggml_add", context, _call("ggml_mul_mat", context, left, right), left)
    graph = _call("ggml_new_graph", context)
    _call("ggml_build_forward_expand", graph, result, returns=None)
    if not _call("ggml_backend_alloc_ctx_tensors", context, backend):
        raise MemoryError("ggml could not allocate its tensors: out of memory")
    whole = c_size_t(0), c_size_t(ctypes.sizeof(_Floats))
    first, second, found = integers(_SIZE, _SIZE), integers(_SIZE, _SIZE), _Floats()
    for tensor, rows in ((left, first), (right, second)):
        _call("ggml_backend_tensor_set", tensor, _Floats(*(x for row in rows for x in row)), *whole, returns=None)
    _call("ggml_backend_graph_compute", backend, graph, returns=None)
    _call("ggml_backend_tensor_get", result, found, *whole, returns=None)
    expected = [dot(second[y], first[x]) + first[y][x] for y in range(_SIZE) for x in range(_SIZE)]
    compare(list(found), expected, 0.25)
    return "product"
