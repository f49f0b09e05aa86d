"""Messages of tools as they come together in one log, where the loudest is not the cause."""

import pytest

from tests.support.logs import explained, problems

JAX_ON_CPU = "An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed."
NO_USABLE_GPU = (
    "warning: no usable GPU found, --gpu-layers option will be ignored\n"
    "warning: one possible reason is that llama.cpp was compiled without GPU support"
)
NO_PROVIDER = "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*, and the latest MSVC runtime."
BITSANDBYTES_ON_CPU = "The installed version of bitsandbytes was compiled without GPU support."
NO_OPERATOR = "NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:"
NOT_FOUND = "cannot open shared object file: No such file or directory"
CAUSES = {
    "jax-plugin": (
        "JAX plugin jax_cuda12_plugin version 0.4.30 is installed, but it is not compatible with the installed "
        f"jaxlib version 0.5.0, so it will not be used.\n{JAX_ON_CPU}",
        "package-conflict",
    ),
    "jax-sparse": (
        f"Jax plugin configuration error\nRuntimeError: Unable to load cuSPARSE. Is it installed?\n{JAX_ON_CPU}",
        "cuda-library-conflict",
    ),
    "jax-driver": (
        f"Jax plugin configuration error\ncuInit(0) failed: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH\n{JAX_ON_CPU}",
        "driver-library-mismatch",
    ),
    "jax-cudnn": (
        "CUDA backend failed to initialize: Found cuDNN version 8500, but JAX was built against version 8904",
        "cudnn-version-mismatch",
    ),
    "onnx-cudnn": (
        f"Failed to load library libonnxruntime_providers_cuda.so with error: libcudnn.so.9: {NOT_FOUND}\n"
        + NO_PROVIDER,
        "cudnn-missing",
    ),
    "cupy-driver": (f"ImportError: Failed to import CuPy.\nImportError: libcuda.so.1: {NOT_FOUND}", "driver-missing"),
    "paddle-cudnn": (
        "The third-party dynamic library (cudnn64_8.dll) that Paddle depends on is not configured correctly.",
        "cudnn-missing",
    ),
    "llama-build": (NO_USABLE_GPU, "cpu-only-build"),
    "llama-driver": (
        "ggml_cuda_init: failed to initialize CUDA: CUDA driver version is insufficient for CUDA runtime version\n"
        + NO_USABLE_GPU,
        "driver-too-old",
    ),
    "llama-hidden": (
        "$ CUDA_VISIBLE_DEVICES=-1 llama-cli\n"
        f"ggml_cuda_init: failed to initialize CUDA: no CUDA-capable device is detected\n{NO_USABLE_GPU}",
        "gpu-hidden",
    ),
    "bitsandbytes-release": (
        f"Could not find the bitsandbytes CUDA binary at libbitsandbytes_cuda128.so\n{BITSANDBYTES_ON_CPU}",
        "package-conflict",
    ),
    "xformers-new-gpu": (
        f"{NO_OPERATOR}\nrequires device with capability <= (9, 0) but your GPU has capability (12, 0) (too new)",
        "gpu-too-new",
    ),
    "xformers-build": (
        f"{NO_OPERATOR}\nxFormers wasn't build with CUDA support\n"
        "requires device with capability > (8, 0) but your GPU has capability (7, 5) (too old)",
        "package-conflict",
    ),
    "triton-headers": (
        "main.c:5:10: fatal error: Python.h: No such file or directory\nBackendCompilerFailed: CalledProcessError: "
        "Command '['/usr/bin/gcc', '/tmp/a/main.c', '-O3']' returned non-zero exit status 1.",
        "system-dependency-missing",
    ),
    "tensorrt-pascal": ("GTX 1080: Unsupported SM: 0x601", "gpu-too-old"),
    "webui-radeon": ("Radeon RX 580\nRuntimeError: Torch is not able to use GPU", "no-nvidia-gpu"),
    "ultralytics-cpu": (
        "Ultralytics 8.3.0 Python-3.11.9 torch-2.5.1+cpu\nValueError: Invalid CUDA 'device=0' requested.\n"
        "torch.cuda.is_available(): False",
        "cpu-only-build",
    ),
    "libuv": ("RuntimeError: use_libuv was requested but PyTorch was build without libuv support", "framework-bug"),
}
NOT_HARMLESS = [
    "GGML_CUDA_FORCE_MMQ: no\nggml_cuda_init: found 1 CUDA devices\noffloaded 0/33 layers to GPU",
    "RuntimeError: Unable to initialize backend 'tpu': Failed to open libtpu.so "
    "(set JAX_PLATFORMS='' to automatically choose an available backend)",
    "[WARNING] async_io requires the dev libaio .so object and headers but these were not found.\n"
    "RuntimeError: Unable to JIT load the async_io op due to it not being compatible",
    "Please NOTE: device: 0, GPU Compute Capability: 8.6\nSegmentation fault (core dumped)",
    "Welcome to bitsandbytes. For bug reports, please run\nKeyError: 'weight'",
    "warning: one possible reason is that llama.cpp was compiled without GPU support",
]


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause_comes_before_what_follows_from_it(name):
    log, cause = CAUSES[name]
    result = explained(log)
    assert (result.verdict, problems(result)[:1]) == ("cause", [cause])


@pytest.mark.parametrize("name", ["jax-plugin", "jax-sparse", "jax-driver", "llama-driver", "llama-hidden"])
def test_a_programs_guess_that_it_lacks_cuda_is_not_repeated(name):
    errors = [finding.code for finding in explained(CAUSES[name][0]).findings if finding.severity == "error"]
    assert "cpu-only-build" not in errors


@pytest.mark.parametrize("log", NOT_HARMLESS)
def test_a_routine_notice_does_not_excuse_a_failure(log):
    assert explained(log).verdict != "harmless"
