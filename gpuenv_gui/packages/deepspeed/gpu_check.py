"""DeepSpeed: a step of its fused Adam, if that was compiled at installation. Compiling it now would take minutes."""

import torch
from deepspeed.git_version_info import installed_ops
from gpu_checks.operations import NotOffered
from gpu_checks.with_torch import compare_tensors, start

_RATE = 0.5


def compute(kind: str, module: str) -> str:
    if not installed_ops.get("fused_adam"):
        raise NotOffered
    device = start(kind)
    from deepspeed.ops.adam import FusedAdam

    gradient = torch.tensor([-2.0, -1.0, 1.0, 2.0] * 64)
    weights = torch.zeros_like(gradient).to(device).requires_grad_()
    weights.grad = gradient.to(device)
    FusedAdam([weights], lr=_RATE).step()
    # Adam's first step is the rate, against the gradient.
    compare_tensors(weights, -_RATE * gradient.sign(), device, 0.01)
    return "training"
