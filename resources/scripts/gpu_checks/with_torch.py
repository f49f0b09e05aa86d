"""What the packages that compute on PyTorch's tensors share. References are computed on the CPU."""

from typing import Any, Callable, Tuple

import torch

from gpu_checks.operations import UnsupportedGpu, WrongAnswer, WrongDevice


def start(kind: str, oldest: Tuple[int, int] = (0, 0)) -> str:
    """Return the device's name. `oldest` is the lowest compute capability that the package is made for."""
    torch.manual_seed(0)
    if kind != "GPU":
        return "cpu"
    if getattr(torch.version, "hip", None):
        raise WrongDevice("ROCm")
    torch.cuda.init()  # is_available() would hide the reason
    if torch.cuda.get_device_capability() < oldest:
        raise UnsupportedGpu
    return "cuda"


def compare_tensors(found: Any, expected: Any, device: str, tolerance: float) -> None:
    """Raise unless the result is on the device, and its error is at most this share of the reference's norm."""
    if found.device.type != device:
        raise WrongDevice(found.device.type)
    if found.shape != expected.shape:
        raise WrongAnswer("the result has another shape")
    error = float((found.detach().cpu().double() - expected.double()).norm() / expected.double().norm())
    if not error <= tolerance:  # written this way round, NaN fails too
        raise WrongAnswer(f"off by {error:.1%}")


def check_attention(attend: Callable[[Any, Any, Any], Any], device: str, tolerance: float) -> None:
    """Judge a function of query, key and value in half precision, each laid out as batch, head, position, width."""
    inputs = [torch.randn(1, 2, 256, 64).half() for _ in range(3)]
    query, key, value = (tensor.double() for tensor in inputs)
    expected = torch.softmax(query @ key.transpose(2, 3) / 8, dim=-1) @ value
    compare_tensors(attend(*(tensor.to(device) for tensor in inputs)), expected, device, tolerance)


def by_position(attend: Callable[[Any, Any, Any], Any]) -> Callable[[Any, Any, Any], Any]:
    """Adapt an attention that lays its tensors out as batch, position, head, width."""
    return lambda *inputs: attend(*(tensor.transpose(1, 2).contiguous() for tensor in inputs)).transpose(1, 2)
