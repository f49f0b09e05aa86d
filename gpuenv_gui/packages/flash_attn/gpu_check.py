"""flash-attn: the attention of release 2, which is made for Ampere and later."""

import flash_attn
from gpu_checks.operations import NotOffered
from gpu_checks.with_torch import by_position, check_attention, start


def compute(kind: str, module: str) -> str:
    if not hasattr(flash_attn, "flash_attn_func"):
        raise NotOffered
    check_attention(by_position(flash_attn.flash_attn_func), start(kind, oldest=(8, 0)), 0.02)
    return "attention"
