"""vLLM from 0.4.1: the normalisation that nearly every model runs, by its own kernel."""

import importlib.util

import torch
from gpu_checks.operations import NotOffered
from gpu_checks.with_torch import compare_tensors, start

_EPSILON = 1e-6


def compute(kind: str, module: str) -> str:
    if not importlib.util.find_spec("vllm._custom_ops"):
        raise NotOffered
    device = start(kind, oldest=(7, 0))
    from vllm import _custom_ops

    if not hasattr(_custom_ops, "rms_norm"):
        raise NotOffered
    rows, weights = torch.randn(8, 1024).half(), torch.randn(1024).half()
    result = torch.zeros_like(rows).to(device)
    _custom_ops.rms_norm(result, rows.to(device), weights.to(device), _EPSILON)
    expected = rows.double() * (rows.double().pow(2).mean(1, keepdim=True) + _EPSILON).rsqrt() * weights.double()
    compare_tensors(result, expected, device, 0.02)
    return "normalisation"
