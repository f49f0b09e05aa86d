"""Triton from 2.0: a kernel is compiled and launched, which takes its C compiler, Python's headers and its ptxas."""

import importlib.util
import os
import re

import triton
import triton.language as tl
from gpu_checks.operations import NotOffered, WrongDevice

_SIZE = 1024


# Triton reads annotations as the types of a kernel's parameters.
@triton.jit  # type: ignore[untyped-decorator]
def multiply_and_add(left, right, result, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(result + offsets, tl.load(left + offsets) * tl.load(right + offsets) + 1)


def compute(kind: str, module: str) -> str:
    if not importlib.util.find_spec("torch"):  # through which it finds the device and the stream
        raise NotOffered
    if kind == "GPU" and os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y"):
        raise WrongDevice("CPU (TRITON_INTERPRET)")
    import torch
    from gpu_checks.with_torch import compare_tensors, start

    release = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
    device = start(kind, oldest=(7, 0) if release < (3, 3) else (7, 5))
    left, right, result = torch.randn(_SIZE), torch.randn(_SIZE), torch.zeros(_SIZE).to(device)
    multiply_and_add[(_SIZE // 256,)](left.to(device), right.to(device), result, BLOCK=256)
    compare_tensors(result, left * right + 1, device, 0.001)
    return "compiled"
