"""PyG's extensions, each by an operation of its own binary. Their sums and means are PyTorch's own."""

import importlib
from typing import Any, Tuple

import torch
from gpu_checks.operations import NotOffered
from gpu_checks.with_torch import compare_tensors, start


def _largest_of_each_group(package: Any, device: str) -> Tuple[Any, Any]:
    values, groups = torch.tensor([1.0, 5, 2, 7, 3, 4]), torch.tensor([0, 0, 1, 2, 1, 2])
    return package.scatter_max(values.to(device), groups.to(device))[0], torch.tensor([5.0, 3, 7])


def _sparse_product(package: Any, device: str) -> Tuple[Any, Any]:
    left, right = torch.randn(8, 8).triu(), torch.randn(8, 4)
    return package.SparseTensor.from_dense(left.to(device)).matmul(right.to(device)), left @ right


def _nearest_neighbours(package: Any, device: str) -> Tuple[Any, Any]:
    points, queries = torch.tensor([[0.0, 0], [10, 0], [0, 10]]), torch.tensor([[9.0, 1], [1, 9], [1, 1]])
    return package.knn(points.to(device), queries.to(device), 1), torch.tensor([[0, 1, 2], [1, 2, 0]])


_OPERATIONS = {
    "torch_scatter": _largest_of_each_group,
    "torch_sparse": _sparse_product,
    "torch_cluster": _nearest_neighbours,
}


def compute(kind: str, module: str) -> str:
    if module not in _OPERATIONS:
        raise NotOffered
    device = start(kind)
    found, expected = _OPERATIONS[module](importlib.import_module(module), device)
    compare_tensors(found, expected, device, 0.01)
    return "graph"
