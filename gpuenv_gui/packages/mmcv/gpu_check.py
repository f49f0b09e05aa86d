"""MMCV: the suppression of overlapping boxes, which is what a build without CUDA fails at in a detector."""

import importlib.util

from gpu_checks.operations import NotOffered


def compute(kind: str, module: str) -> str:
    if not importlib.util.find_spec("mmcv._ext"):  # the lite variant, which needs no PyTorch either
        raise NotOffered
    import torch
    from gpu_checks.with_torch import compare_tensors, start
    from mmcv.ops import nms

    device = start(kind)
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 30, 30], [20, 21, 30, 31], [50, 50, 60, 60]])
    scores = torch.tensor([0.6, 0.9, 0.8, 0.7, 0.5])
    _, kept = nms(boxes.to(device), scores.to(device), 0.5)
    compare_tensors(kept, torch.tensor([1, 2, 4]), device, 0)
    return "boxes"
