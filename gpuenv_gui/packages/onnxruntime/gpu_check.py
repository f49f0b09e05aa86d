"""ONNX Runtime. It gives an operator to the CPU without a word, so its profile is asked where each one ran."""

import contextlib
import importlib
import json
import os
import tempfile
from typing import Any, Dict, Iterator, List, Optional, Sequence, Union

import numpy
from gpu_checks.operations import RATE, STEPS, Matrix, NoDevice, NotOffered, Operations, WrongDevice

# The models are written by hand, since the package onnx is seldom installed. The numbers are those of onnx.proto.
_TYPES = {"float32": 1, "int64": 7}
_INT = 2
_IR_VERSION, _OPSET = 6, 11


@contextlib.contextmanager
def optional() -> Iterator[None]:
    """Let an operator be absent, since only some releases have it for CUDA."""
    try:
        yield
    except WrongDevice:
        raise NotOffered from None


class Framework(Operations):
    def __init__(self, kind: str, preloading: Optional[str] = None) -> None:
        # ONNX Runtime finds NVIDIA's wheels only in one of the two ways that its manual gives.
        if preloading == "--torch-first":
            importlib.import_module("torch")
            self.preloaded_by = "import torch"
        self.onnxruntime = importlib.import_module("onnxruntime")
        if kind == "GPU" and preloading is None and hasattr(self.onnxruntime, "preload_dlls"):  # from 1.21
            self.onnxruntime.preload_dlls()
            self.preloaded_by = "onnxruntime.preload_dlls()"
        self.provider = "CUDAExecutionProvider" if kind == "GPU" else "CPUExecutionProvider"
        self.run([node("Neg", ["x"], ["y"])], x=floats([1]))

    def run(
        self, nodes: Sequence[bytes], outputs: Sequence[str] = ("y",), dtype: str = "float32", **inputs: Any
    ) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            options = self.onnxruntime.SessionOptions()
            options.enable_profiling, options.profile_file_prefix = True, os.path.join(folder, "profile")
            session = self.onnxruntime.InferenceSession(model(nodes, inputs, outputs, dtype), options, [self.provider])
            session.disable_fallback()
            try:
                if session.get_providers()[0] != self.provider:
                    raise NoDevice
                results = session.run(None, inputs)
            finally:
                profile = session.end_profiling()
            with open(profile, "rb") as file:
                events = json.loads(file.read().decode("utf-8", "replace"))
        providers = {(event.get("args") or {}).get("provider") for event in events} - {None}
        if providers != {self.provider}:
            raise WrongDevice(", ".join(sorted(map(str, providers - {self.provider}))) or "?")
        return [result.tolist() for result in results]

    def product(self, left: Matrix, right: Matrix) -> Any:
        return self.run([node("MatMul", ["a", "b"], ["y"])], a=floats(left), b=floats(right))[0]

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        return self.run([node("Conv", ["x", "k"], ["y"])], x=floats([[image]]), k=floats([[kernel]]))[0][0][0]

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        # It does not differentiate, so the descent is written out.
        nodes = []
        for step in range(STEPS):
            nodes += [
                node("MatMul", ["x", f"w{step}"], [f"o{step}"]),
                node("Gemm", [f"o{step}", f"o{step}"], [f"l{step}"], transA=1),
                node("MatMul", ["slope", f"o{step}"], [f"g{step}"]),
                node("Sub", [f"w{step}", f"g{step}"], [f"w{step + 1}"]),
            ]
        slope = floats(floats(inputs).T * (2 * RATE / len(inputs)))
        names = [f"l{step}" for step in range(STEPS)]
        sums = self.run(nodes[:-2], names, x=floats(inputs), w0=floats(weights), slope=slope)
        return [total[0][0] / len(inputs) for total in sums]

    def normal(self, count: int) -> Any:
        with optional():
            return self.run([node("RandomNormalLike", ["x"], ["y"])], x=floats([0] * count))[0]

    def one_hot(self, labels: List[int], depth: int) -> Any:
        inputs = {"labels": integers(labels), "depth": integers([depth]), "values": floats([0, 1])}
        with optional():
            return self.run([node("OneHot", list(inputs), ["y"])], **inputs)[0]

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        inputs = {"x": floats([[row] for row in sequence]), "w": floats([weights * 4]), "r": floats([recurrent * 4])}
        inputs["bias"] = floats([[0] * 8 * len(weights)])
        with optional():
            return self.run([node("LSTM", list(inputs), ["y"], hidden_size=len(weights))], **inputs)[0][-1][0][0]

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        with optional():
            return self.run(
                [node("Mod", ["a", "b"], ["y"])], dtype="int64", a=integers(numbers), b=integers([modulus])
            )[0]


def floats(values: Any) -> Any:
    return numpy.ascontiguousarray(values, "float32")


def integers(values: List[int]) -> Any:
    return numpy.array(values, "int64")


def node(operator: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: int) -> bytes:
    written = [_field(1, name) + _field(3, value) + _field(20, _INT) for name, value in attributes.items()]
    return (
        _repeated(1, inputs)
        + _repeated(2, outputs)
        + _field(3, outputs[-1])
        + _field(4, operator)
        + _repeated(5, written)
    )


def model(nodes: Sequence[bytes], inputs: Dict[str, Any], outputs: Sequence[str], dtype: str) -> bytes:
    """Return a serialised model. `inputs` are NumPy arrays by name."""
    graph = _repeated(1, nodes) + _field(2, "test")
    for name, array in inputs.items():
        shape = _repeated(1, [_field(1, size) for size in array.shape])
        graph += _field(11, _value(name, _field(1, _TYPES[str(array.dtype)]) + _field(2, shape)))
    graph += _repeated(12, [_value(name, _field(1, _TYPES[dtype])) for name in outputs])
    return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPSET))


def _value(name: str, tensor: bytes) -> bytes:
    return _field(1, name) + _field(2, _field(1, tensor))


def _repeated(number: int, values: Sequence[Union[int, str, bytes]]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def _field(number: int, value: Union[int, str, bytes]) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
