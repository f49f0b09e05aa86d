"""Paddle from 2.0."""

import os
from typing import Any, List

from gpu_checks.operations import RATE, STEPS, Matrix, NoDevice, Operations, WrongDevice

os.environ["FLAGS_allocator_strategy"] = "auto_growth"  # noqa: SIM112
os.environ["FLAGS_enable_api_kernel_fallback"] = "0"  # noqa: SIM112

import paddle


class Framework(Operations):
    def __init__(self, kind: str) -> None:
        for_amd = getattr(paddle, "is_compiled_with_rocm", bool)()  # such a build claims CUDA too
        if kind == "GPU" and (for_amd or not paddle.is_compiled_with_cuda()):
            raise NoDevice("PaddlePaddle is not compiled with CUDA support")
        count = getattr(getattr(paddle.device, "cuda", None), "device_count", None)  # from 2.2
        if kind == "GPU" and count and not count():  # choosing a GPU would then end the process
            raise NoDevice
        paddle.set_device("gpu:0" if kind == "GPU" else "cpu")
        self.kind = kind

    def values(self, tensor: Any) -> Any:
        if tensor.place.is_gpu_place() != (self.kind == "GPU"):
            raise WrongDevice(tensor.place)
        return tensor.numpy().tolist()

    def product(self, left: Matrix, right: Matrix) -> Any:
        return self.values(paddle.matmul(floats(left), floats(right)))

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        if self.kind == "GPU" and (paddle.device.get_cudnn_version() or -1) < 0:  # None at first, and then -1
            raise NoDevice("Paddle would compute this without cuDNN")
        return self.values(paddle.nn.functional.conv2d(floats([[image]]), floats([[kernel]])))[0][0]

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        data, learnt = floats(inputs), floats(weights)
        found = []
        for _ in range(STEPS):
            learnt.stop_gradient = False
            loss = paddle.matmul(data, learnt).square().mean()
            learnt = (learnt - RATE * paddle.grad(loss, learnt)[0]).detach()
            found += self.values(loss.reshape([1]))
        return found

    def normal(self, count: int) -> Any:
        paddle.seed(1)
        return self.values(paddle.randn([count]))

    def one_hot(self, labels: List[int], depth: int) -> Any:
        return self.values(paddle.nn.functional.one_hot(paddle.to_tensor(labels, "int64"), depth))

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        layer = paddle.nn.LSTM(len(weights), len(weights))
        biases = [0.0] * 4 * len(weights)
        parts = {"weight_ih": weights * 4, "weight_hh": recurrent * 4, "bias_ih": biases, "bias_hh": biases}
        for name, values in parts.items():
            getattr(layer, name + "_l0").set_value(floats(values).numpy())
        outputs = layer(floats([sequence]))[0]
        outputs.sum().backward()
        return self.values(outputs)[0][-1]

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        return self.values(paddle.mod(paddle.to_tensor(numbers, "int64"), paddle.to_tensor([modulus], "int64")))


def floats(values: Any) -> Any:
    return paddle.to_tensor(values, "float32")
