"""bitsandbytes: numbers are quantised to 8 bits and, from 0.39, to 4 bits, and come back nearly the same."""

import torch
from bitsandbytes import functional
from gpu_checks.with_torch import compare_tensors, start


def compute(kind: str, module: str) -> str:
    device = start(kind, oldest=(6, 0))
    numbers = torch.randn(64, 128)
    # These must outlive the results, which could otherwise be given their memory and pass without a kernel.
    single, half = numbers.to(device), numbers.half().to(device)
    # Rounding costs normally distributed numbers about 1% in 8 bits, and 9% in NF4.
    packed, state = functional.quantize_blockwise(single)
    compare_tensors(functional.dequantize_blockwise(packed, state), numbers, device, 0.05)
    if hasattr(functional, "quantize_nf4"):
        packed, state = functional.quantize_nf4(half)
        compare_tensors(functional.dequantize_nf4(packed, state), numbers, device, 0.15)
    return "quantisation"
