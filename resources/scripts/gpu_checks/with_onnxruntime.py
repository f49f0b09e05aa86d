"""ONNX Runtime. It gives an operator to the CPU without a word, so its profile is asked where each one ran."""

import contextlib
import importlib
import json
import os
import tempfile
from typing import Any, Iterator, List, Optional, Sequence

import numpy

from gpu_checks.onnx_models import model, node
from gpu_checks.outcomes import NoDevice, NotOffered, WrongDevice
from gpu_checks.sums import RATE, STEPS, Matrix, Sums


@contextlib.contextmanager
def optional() -> Iterator[None]:
    """For an operator that only some releases have for CUDA."""
    try:
        yield
    except WrongDevice:
        raise NotOffered from None


class Framework(Sums):
    def __init__(self, kind: str, preloading: Optional[str] = None) -> None:
        """ONNX Runtime finds NVIDIA's wheels only in one of the two ways that its manual gives."""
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
        """It does not differentiate, so the descent is written out."""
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
        return [each[0][0] / len(inputs) for each in sums]

    def normal(self, count: int) -> Any:
        with optional():
            return self.run([node("RandomNormalLike", ["x"], ["y"])], x=floats([0] * count))[0]

    def one_hot(self, labels: List[int], depth: int) -> Any:
        inputs = {"labels": integers(labels), "depth": integers([depth]), "values": floats([0, 1])}
        with optional():
            return self.run([node("OneHot", list(inputs), ["y"])], **inputs)[0]

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        inputs = {"x": floats([[each] for each in sequence]), "w": floats([weights * 4]), "r": floats([recurrent * 4])}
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
