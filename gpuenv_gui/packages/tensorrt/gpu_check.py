"""TensorRT: a builder is made, which starts CUDA and loads its other libraries. No engine is built."""

import importlib

from gpu_checks.operations import NotOffered


def compute(kind: str, module: str) -> str:
    tensorrt = importlib.import_module(module) if module else None
    if tensorrt and hasattr(tensorrt, "Builder"):  # the lean runtimes have none
        logger = tensorrt.Logger()
        tensorrt.Builder(logger)  # it logs the reason, and raises, if it can't be made
    raise NotOffered
