"""xformers: its attention, by whichever kernel it picks for this GPU."""

import torch
from gpu_checks.operations import NotOffered, UnsupportedGpu
from gpu_checks.with_torch import by_position, check_attention, start
from xformers import ops


def compute(kind: str, module: str) -> str:
    # From 0.0.36 the attention is in another package, which is optional.
    if not hasattr(ops, "memory_efficient_attention"):
        raise NotOffered
    device = start(kind, oldest=(6, 0))
    try:
        check_attention(by_position(ops.memory_efficient_attention), device, 0.02)
    except NotImplementedError as error:
        # Some releases have kernels only for Ampere and later.
        if kind == "GPU" and torch.cuda.get_device_capability() < (8, 0) and "too old" in str(error):
            raise UnsupportedGpu from error
        raise
    return "attention"
