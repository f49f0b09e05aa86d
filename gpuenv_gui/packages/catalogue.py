"""The GPU packages that have a folder here. This module imports nothing, so that records can show their titles."""

# By the folder's name, in the order in which they are probed and listed.
FRAMEWORK_TITLES = {
    "tensorflow": "TensorFlow",
    "torch": "PyTorch",
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
    "cupy": "CuPy",
    "paddle": "Paddle",
}
# Any other GPU package is judged from its binaries. These have an entry for what their binaries don't tell.
ADD_ON_TITLES = {
    "ctranslate2": "CTranslate2",
    "bitsandbytes": "bitsandbytes",
    "xformers": "xFormers",
    "flash_attn": "FlashAttention",
    "sageattention": "SageAttention",
    "triton": "Triton",
    "llama_cpp": "llama-cpp-python",
    "vllm": "vLLM",
    "tensorrt": "TensorRT",
    "numba": "Numba",
    "xgboost": "XGBoost",
    "deepspeed": "DeepSpeed",
    "pyg": "PyG",
    "mmcv": "MMCV",
}
DEFAULT_FRAMEWORK = "torch"  # stands in while a project's own is not known
EXTENDED_FRAMEWORK = "torch"  # the one that other packages compile their extensions against


def title_of(name: str) -> str:
    """Return the package's title. A log or a report can name a package that is not listed."""
    return FRAMEWORK_TITLES.get(name, name)
