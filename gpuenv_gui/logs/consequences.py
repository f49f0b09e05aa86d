"""Which of a log's problems only follow from another."""

_NO_GPU_IS_FOUND = {"driver-missing", "driver-not-ready", "gpu-hidden", "no-nvidia-gpu", "driver-too-old"}
_NO_LIBRARY_IS_FOUND = {"cuda-library-missing", "cudnn-missing"}
# Each of these may also be a problem of its own, so the weights say which comes first.
_MAY_CAUSE = {
    "driver-library-mismatch": _NO_GPU_IS_FOUND,
    "driver-missing": _NO_GPU_IS_FOUND,
    "driver-too-old": _NO_GPU_IS_FOUND,
    "gpu-disabled": _NO_GPU_IS_FOUND,
    "gpu-hidden": _NO_GPU_IS_FOUND,
    "hardware-fault": _NO_GPU_IS_FOUND,
    "stub-driver-loaded": _NO_GPU_IS_FOUND,
    "no-nvidia-gpu": {*_NO_GPU_IS_FOUND, *_NO_LIBRARY_IS_FOUND, "cpu-only-build", "platform-unsupported"},
    "cpu-only-build": {"package-conflict", *_NO_LIBRARY_IS_FOUND},
    "platform-unsupported": {"cpu-only-build", *_NO_LIBRARY_IS_FOUND},
    "cudnn-version-mismatch": _NO_LIBRARY_IS_FOUND,
    "package-conflict": {"cpu-only-build", *_NO_LIBRARY_IS_FOUND},
}
# Mending these is of no use while the cause stays, so a certain cause comes first however heavy they are.
_MAKES_MOOT = {"gpu-too-old": {"driver-too-old"}}


def makes_moot(cause: str, other: str) -> bool:
    return other in _MAKES_MOOT.get(cause, ())


def explains(cause: str, other: str) -> bool:
    return other in _MAY_CAUSE.get(cause, ()) or makes_moot(cause, other)
