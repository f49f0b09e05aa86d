"""SageAttention: release 1 is written in Triton, and release 2 picks a kernel for each generation from Ampere."""

from gpu_checks.operations import UnsupportedGpu
from gpu_checks.with_torch import check_attention, start
from sageattention import sageattn


def compute(kind: str, module: str) -> str:
    device = start(kind, oldest=(8, 0))
    try:
        check_attention(sageattn, device, 0.15)  # it rounds queries and keys to 8 bits, and on Ada the values too
    except ValueError as error:
        if "Unsupported CUDA architecture" in str(error):
            raise UnsupportedGpu from error
        raise
    return "attention"
