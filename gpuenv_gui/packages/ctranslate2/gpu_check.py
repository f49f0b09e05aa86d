"""CTranslate2 from 3.10: the encoder of a tiny Whisper with random weights, against the same in NumPy.

It takes cuBLAS, and in the releases that use cuDNN its convolutions take that too.
"""

import importlib
import math
import os
import sys
import tempfile
from typing import Any

import ctranslate2
import numpy
from gpu_checks.operations import NotOffered, WrongAnswer, WrongDevice

_MELS, _FRAMES, _WIDTH, _HEADS = 80, 3000, 128, 2  # Whisper's own input, and its width of a head
_TOKENS = ["<|endoftext|>", "<|startoftranscript|>", "<|nospeech|>", "<|notimestamps|>"]
_random = numpy.random.RandomState(0)


def compute(kind: str, module: str) -> str:
    if not hasattr(getattr(getattr(ctranslate2, "models", None), "Whisper", None), "encode"):
        raise NotOffered
    spec, device = _tiny_whisper(), "cuda" if kind == "GPU" else "cpu"
    features = _random.standard_normal((1, _MELS, _FRAMES)).astype("float32")
    expected = _encode(spec.encoder, features[0])
    spec.validate()
    # By a relative path, since on Windows it can't open every name.
    folder = os.path.relpath(tempfile.mkdtemp(dir=os.getcwd()))
    spec.save(folder)
    model = ctranslate2.models.Whisper(folder, device=device)
    if model.device != device:
        raise WrongDevice(model.device)
    found = numpy.array(model.encode(ctranslate2.StorageView.from_array(features), to_cpu=True))[0]
    error = numpy.linalg.norm(found - expected) / numpy.linalg.norm(expected)
    if not error <= 0.02:
        raise WrongAnswer(f"off by {error:.1%}")
    return "model"


def _specs() -> Any:
    """Import them without PyTorch, which would load a cuBLAS that the user's program does not get."""
    if "torch" in sys.modules:
        return importlib.import_module("ctranslate2.specs")
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("ctranslate2.specs")
    finally:
        del sys.modules["torch"]


def _weights(*shape: int) -> Any:
    return (_random.standard_normal(shape) / math.sqrt(numpy.prod(shape[1:]))).astype("float32")


def _tiny_whisper() -> Any:
    try:
        spec = _specs().WhisperSpec(1, _HEADS, 1, _HEADS)
    except TypeError:  # early releases have one size for both halves
        spec = _specs().WhisperSpec(1, _HEADS)
    encoder, decoder = spec.encoder, spec.decoder
    for convolution, inputs in ((encoder.conv1, _MELS), (encoder.conv2, _WIDTH)):
        convolution.weight, convolution.bias = _weights(_WIDTH, inputs, 3), numpy.zeros(_WIDTH, "float32")
    norms = [encoder.layer_norm, decoder.layer_norm, decoder.layer[0].attention.layer_norm]
    for half in (encoder, decoder):
        attention, ffn = half.layer[0].self_attention, half.layer[0].ffn
        half.position_encodings.encodings = _weights(_FRAMES // 2, _WIDTH)
        attention.linear[0].weight = _weights(3 * _WIDTH, _WIDTH)
        for linear in (attention.linear[1], ffn.linear_0, ffn.linear_1):
            linear.weight = _weights(_WIDTH, _WIDTH)
        norms += [attention.layer_norm, ffn.layer_norm]
    for index, linear in enumerate(decoder.layer[0].attention.linear):
        linear.weight = _weights(2 * _WIDTH if index == 1 else _WIDTH, _WIDTH)
    for norm in norms:
        norm.gamma, norm.beta = numpy.ones(_WIDTH, "float32"), numpy.zeros(_WIDTH, "float32")
    decoder.embeddings.weight, decoder.projection.weight = (_weights(len(_TOKENS), _WIDTH) for _ in range(2))
    spec.register_vocabulary(_TOKENS)
    return spec


def _encode(encoder: Any, features: Any) -> Any:
    attention, ffn = encoder.layer[0].self_attention, encoder.layer[0].ffn
    hidden = _gelu(_convolve(_gelu(_convolve(features, encoder.conv1.weight)), encoder.conv2.weight)[:, ::2]).T
    hidden = hidden + encoder.position_encodings.encodings
    projected = (_normalise(hidden) @ attention.linear[0].weight.T).reshape(len(hidden), 3, _HEADS, -1)
    query, key, value = projected.transpose(1, 2, 0, 3)
    scores = numpy.exp(query @ key.transpose(0, 2, 1) / math.sqrt(_WIDTH // _HEADS))
    attended = scores / scores.sum(-1, keepdims=True) @ value
    hidden = hidden + attended.transpose(1, 0, 2).reshape(hidden.shape) @ attention.linear[1].weight.T
    return _normalise(hidden + _gelu(_normalise(hidden) @ ffn.linear_0.weight.T) @ ffn.linear_1.weight.T)


def _convolve(signal: Any, weight: Any) -> Any:
    padded = numpy.pad(signal, ((0, 0), (1, 1)), "constant")
    return sum(weight[:, :, tap].copy() @ padded[:, tap : tap + signal.shape[1]] for tap in range(3))


def _gelu(values: Any) -> Any:
    return values / 2 * (1 + numpy.vectorize(math.erf)(values / math.sqrt(2)))


def _normalise(rows: Any) -> Any:
    return (rows - rows.mean(1, keepdims=True)) / numpy.sqrt(rows.var(1, keepdims=True) + 1e-5)
