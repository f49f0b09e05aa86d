"""PyTorch from 1.7."""

from typing import Any, List

import torch
from gpu_checks.operations import RATE, STEPS, Matrix, NoDevice, Operations, Vector, WrongDevice


class Framework(Operations):
    def __init__(self, kind: str) -> None:
        self.device = "cuda" if kind == "GPU" else "cpu"
        if kind == "GPU" and getattr(torch.version, "hip", None):
            raise WrongDevice("ROCm")
        if kind == "GPU":
            torch.cuda.init()  # is_available() would hide the reason

    def tensor(self, values: Any) -> Any:
        return torch.tensor(values, device=self.device)

    def product(self, left: Matrix, right: Matrix) -> Any:
        return (self.tensor(left) @ self.tensor(right)).tolist()

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        batch = self.tensor([[image]])
        if self.device == "cuda" and not torch.backends.cudnn.is_acceptable(batch):
            raise NoDevice("PyTorch would compute this without cuDNN")
        return torch.nn.functional.conv2d(batch, self.tensor([[kernel]])).tolist()[0][0]

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        data, learnt = self.tensor(inputs), self.tensor(weights).requires_grad_()
        found = []
        for _ in range(STEPS):
            loss = (data @ learnt).pow(2).mean()
            learnt = learnt - RATE * torch.autograd.grad(loss, learnt)[0]
            found.append(loss.item())
        return found

    def normal(self, count: int) -> Any:
        torch.manual_seed(1)
        return torch.nn.init.normal_(torch.empty(count, device=self.device)).tolist()

    def one_hot(self, labels: List[int], depth: int) -> Any:
        return torch.nn.functional.one_hot(self.tensor(labels), depth).tolist()

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        layer = torch.nn.LSTM(len(weights), len(weights), bias=False)
        layer.load_state_dict({"weight_ih_l0": torch.tensor(weights * 4), "weight_hh_l0": torch.tensor(recurrent * 4)})
        outputs = layer.to(self.device)(self.tensor([[row] for row in sequence]))[0]
        outputs.sum().backward()
        return outputs[-1][0].tolist()

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        return (self.tensor(numbers) % modulus).tolist()

    def compiled_lgamma(self, numbers: Vector) -> Any:
        # Recent releases compile this kernel with NVRTC. torch.compile would also need a C compiler.
        return torch.lgamma(self.tensor(numbers)).tolist()
