"""Real environments of GPU packages, healthy and broken, and the scripts that tell which is which.

A judge is a script that runs in the environment and uses nothing of this project. It ends with exit code 0 if the
package works as far as can be seen without a GPU. No judge runs a kernel.
"""

import os
import subprocess
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

import uv

RTX_3090 = ("NVIDIA GeForce RTX 3090", "8.6", 24576)
GTX_1080 = ("NVIDIA GeForce GTX 1080", "6.1", 8192)
DRIVER_580 = ("580.95.05", 13000)
DRIVER_535 = ("535.183.01", 12020)
DRIVER_470 = ("470.256.02", 11040)

PUBLISHED_BEFORE = "2026-12-31T08:00:00Z"  # holds still what a case does not pin itself
TORCH_CUDA_12 = "torch==2.6.0 numpy==2.4.6"
TORCH_CUDA_12_8 = "torch==2.8.0 numpy==2.4.6"
TORCH_CUDA_13 = "torch==2.14.1 numpy==2.4.6"


@dataclass(frozen=True)
class Case:
    name: str
    package: str  # the normalised name of the distribution under test
    requirements: str
    judge: str
    failure: str = ""  # what the judge prints of a broken case
    without_dependencies: str = ""  # installed afterwards, with --no-deps
    compiled_with_nvcc: str = ""  # installed last, from source, with a toolkit that is then removed
    gpu: tuple[str, str, int] = RTX_3090
    driver: tuple[str, int] = DRIVER_580
    has_compiler: bool = True
    library_path: tuple[str, ...] = ()  # folders of site-packages that are on LD_LIBRARY_PATH
    also_broken: tuple[str, ...] = ()  # packages that a healthy case does without, about which a warning is true

    @property
    def works(self):
        return not self.failure


def build(case, prefix, driver):
    """Make the case's environment in this folder. `driver` is the stand-in driver's folder."""
    venv.create(prefix, symlinks=True)
    _install(prefix, case.requirements)
    if case.without_dependencies:
        _install(prefix, f"--no-deps {case.without_dependencies}")
    if case.compiled_with_nvcc:
        with tempfile.TemporaryDirectory(dir=prefix.parent) as folder:
            _install(prefix, case.compiled_with_nvcc, **_toolkit_from_wheels(prefix, Path(folder), driver))


def _install(prefix, arguments, **variables):
    command = [uv.find_uv_bin(), "pip", "install", "--system-certs", "--quiet", "--python", prefix / "bin/python"]
    subprocess.run(
        [*command, "--exclude-newer", PUBLISHED_BEFORE, *arguments.split()], env={**os.environ, **variables}, check=True
    )


def _toolkit_from_wheels(prefix, folder, driver):
    """Unpack a CUDA toolkit into this folder, and return the variables with which CMake finds it."""
    _install(prefix, f"--target {folder} cuda-toolkit[nvcc,cccl,cudart,cublas]==13.0.3")
    toolkit = folder / "nvidia/cu13"
    for library in [*toolkit.glob("lib/*.so.13"), driver / "libcuda.so.1"]:
        (toolkit / "lib" / library.stem).symlink_to(library)
    (toolkit / "lib64").symlink_to("lib")
    return {"CUDACXX": str(toolkit / "bin/nvcc"), "CUDAToolkit_ROOT": str(toolkit), "CUDAARCHS": "86"}


def search_paths(case, prefix, driver):
    """Return the PATH and LD_LIBRARY_PATH of someone who has activated the case's environment."""
    site = next(prefix.glob("lib/python3.*/site-packages"))
    programs = [prefix / "bin", *(["/usr/bin", "/bin"] if case.has_compiler else [])]
    libraries = [driver, *(site / folder for folder in case.library_path)]
    return {"PATH": ":".join(map(str, programs)), "LD_LIBRARY_PATH": ":".join(map(str, libraries))}


# The real runtime can't start on the stand-in driver, so torch's questions about the GPU are answered here.
_TORCH_SEES_A_GPU = """
import types, torch
torch.cuda.is_available = lambda: True
torch.cuda.device_count = lambda: 1
torch.cuda.get_device_capability = lambda device=None: (8, 6)
torch.cuda.current_device = lambda: 0
torch.cuda.mem_get_info = lambda device=None: (24 << 30, 24 << 30)
torch.cuda.get_device_properties = lambda device=None: types.SimpleNamespace(
    name="NVIDIA GeForce RTX 3090", major=8, minor=6, total_memory=24 << 30, multi_processor_count=82
)
"""

# CTranslate2 exports the stubs through which it opens cuBLAS. They abort if it is not found.
_CTRANSLATE2_CUBLAS = """
import ctypes, ctranslate2
mapped = next(line.split()[-1] for line in open("/proc/self/maps") if "/libctranslate2" in line)
library, handle = ctypes.CDLL(mapped), ctypes.c_void_p()
library.cublasCreate_v2(ctypes.byref(handle))
"""
_CTRANSLATE2_CUDNN = _CTRANSLATE2_CUBLAS + "library.cudnnCreate(ctypes.byref(handle))\n"
_FASTER_WHISPER = "import faster_whisper" + _CTRANSLATE2_CUBLAS
_BITSANDBYTES = (
    _TORCH_SEES_A_GPU
    + """
from bitsandbytes.cextension import lib
assert lib.compiled_with_cuda, "it fell back to its CPU library"
"""
)
_XFORMERS = """
from xformers import _cpp_lib
if _cpp_lib._cpp_library_load_exception:
    raise _cpp_lib._cpp_library_load_exception
"""
_LLAMA_CPP = """
import llama_cpp
assert llama_cpp.llama_supports_gpu_offload(), "no GPU offload"
"""
# Before its first kernel, Triton compiles this helper with the system's C compiler.
_TRITON = """
from triton.backends.nvidia.driver import CudaUtils
CudaUtils()
"""
_TORCHVISION = """
import torch, torchvision
assert torch._C._dispatch_has_kernel_for_dispatch_key("torchvision::nms", "CUDA")
"""
_TORCHAUDIO = """
import torch, torchaudio
assert torch._C._dispatch_has_kernel_for_dispatch_key("torchaudio::forced_align", "CUDA")
"""
_AWQ = "import torch, awq_ext"
_FAISS = """
import faiss
assert faiss.StandardGpuResources
"""
_SPCONV = """
from spconv import cppconstants
assert not cppconstants.CPU_ONLY_BUILD
"""
_WARP = """
import warp
warp.init()
assert warp.is_cuda_available()
"""
_NUMBA = """
from numba.cuda.cudadrv import nvvm
print(nvvm.NVVM().get_version(), len(nvvm.LibDevice().get()))
"""
# A runtime that is linked in compares its version with the driver's, and only then asks for what the stand-in lacks.
_CTRANSLATE2_RUNTIME = """
import ctranslate2
try:
    ctranslate2.get_supported_compute_types("cuda")
except RuntimeError as error:
    assert "operation not supported" in str(error), error
"""
_XGBOOST = """
import xgboost
assert xgboost.build_info()["USE_CUDA"]
"""
_VLLM = """
import importlib, torch
for name in "_C_stable_libtorch _moe_C_stable_libtorch vllm_flash_attn._vllm_fa2_C".split():
    importlib.import_module("vllm." + name)
from vllm.platforms import current_platform
assert current_platform.is_cuda()
"""
_UNSLOTH = (
    _TORCH_SEES_A_GPU
    + """
torch._C._cuda_getCurrentRawStream = lambda device: 0
import unsloth
from bitsandbytes.cextension import lib
assert lib.compiled_with_cuda
"""
    + _TORCHVISION
    + _TRITON
)
_COMFY_KITCHEN = (
    _TORCHVISION
    + """
import ctypes, comfy_aimdo
from comfy_kitchen.backends import cuda
assert cuda._EXT_AVAILABLE, cuda._EXT_ERROR
assert cuda._CUBLASLT_AVAILABLE
ctypes.CDLL(comfy_aimdo.__path__[0] + "/aimdo.so")
"""
)
# Only a real driver refuses a kernel. So NVIDIA's cuobjdump lists the code, and CUDA's documented rule is applied:
# machine code runs on later GPUs of its own generation, and PTX on all later GPUs.
_HAS_CODE = """
import ctypes, glob, re, subprocess, sysconfig
site, driver = sysconfig.get_path("platlib"), ctypes.CDLL("libcuda.so.1")
major, minor = ctypes.c_int(), ctypes.c_int()
driver.cuInit(0)
driver.cuDeviceGetAttribute(ctypes.byref(major), 75, 0)
driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, 0)
gpu = major.value * 10 + minor.value
def listed(option):
    command = [site + "/nvidia/cu13/bin/cuobjdump", option, *glob.glob(site + "/%s")]
    return {int(number) for number in re.findall(r"sm_(\\d+)", subprocess.check_output(command, text=True))}
machine_code, ptx = listed("--list-elf"), listed("--list-ptx")
print("machine code", sorted(machine_code), "PTX", sorted(ptx))
assert machine_code
runs = any(major.value * 10 <= code <= gpu for code in machine_code) or any(code <= gpu for code in ptx)
assert runs, "no code for sm_" + str(gpu)
"""
_CUOBJDUMP = "nvidia-cuda-cuobjdump==13.5.76"

_WHISPER = "faster-whisper==1.2.1 ctranslate2==4.9.5"
_OLD_CTRANSLATE2 = "ctranslate2==4.4.0 setuptools==80.9.0"  # it imports pkg_resources
# An old release, since its one CUDA file compiles in minutes.
_LLAMA_CPP_WITH_CUDA = (
    "llama-cpp-python==0.2.56 -Ccmake.args=-DLLAMA_CUBLAS=ON;-DLLAVA_BUILD=OFF;-DCMAKE_SKIP_RPATH=ON;"
    "-DCMAKE_CXX_FLAGS_RELEASE=-O0;-DCMAKE_C_FLAGS_RELEASE=-O0"
)
_CUDA_13_LIBRARIES = "cuda-toolkit[cudart,cublas]==13.0.3"
_FAISS_GPU = "faiss-gpu-cu12==1.14.1.post1"
_CUBLAS_12 = "nvidia-cublas-cu12==12.4.5.8"
# ComfyUI's requirements.txt, without the three packages that hold only its web pages and examples.
_COMFYUI = """
torch==2.14.1 torchsde torchvision==0.29.2 numpy einops transformers tokenizers sentencepiece safetensors aiohttp yarl
pyyaml Pillow scipy tqdm psutil alembic SQLAlchemy filelock av comfy-kitchen==0.2.39 comfy-aimdo==0.5.6 requests
simpleeval blake3 kornia spandrel pydantic pydantic-settings PyOpenGL comfy-angle
"""

CASES = [
    Case(
        "faster-whisper-with-cuda-13-torch",
        "ctranslate2",
        f"{_WHISPER} {TORCH_CUDA_13}",
        _FASTER_WHISPER,
        failure="libcublas.so.12 is not found",
    ),
    Case(
        "faster-whisper-with-cuda-13-torch-and-cublas-12",
        "ctranslate2",
        f"{_WHISPER} {TORCH_CUDA_13} {_CUBLAS_12}",
        _FASTER_WHISPER,
        library_path=("nvidia/cublas/lib",),
    ),
    # This torch has the right cuBLAS, but neither faster-whisper nor this CTranslate2 imports torch.
    Case(
        "faster-whisper-with-cuda-12-torch",
        "ctranslate2",
        f"{_WHISPER} {TORCH_CUDA_12}",
        _FASTER_WHISPER,
        failure="libcublas.so.12 is not found",
    ),
    Case("faster-whisper-alone", "ctranslate2", _WHISPER, _FASTER_WHISPER, failure="libcublas.so.12 is not found"),
    Case(
        "faster-whisper-with-cublas-off-the-path",
        "ctranslate2",
        f"{_WHISPER} {_CUBLAS_12}",
        _FASTER_WHISPER,
        failure="libcublas.so.12 is not found",
    ),
    Case(
        "faster-whisper-with-cublas-on-the-path",
        "ctranslate2",
        f"{_WHISPER} {_CUBLAS_12}",
        _FASTER_WHISPER,
        library_path=("nvidia/cublas/lib",),
    ),
    Case(
        "ctranslate2-4.4-with-cudnn-9",
        "ctranslate2",
        f"{_OLD_CTRANSLATE2} {TORCH_CUDA_12}",
        _CTRANSLATE2_CUDNN,
        failure="libcudnn_ops_infer.so.8",
    ),
    Case(
        "ctranslate2-4.4-with-cudnn-8",
        "ctranslate2",
        f"{_OLD_CTRANSLATE2} {_CUBLAS_12} nvidia-cudnn-cu12==8.9.7.29 nvidia-cuda-nvrtc-cu12==12.4.127",
        _CTRANSLATE2_CUDNN,
        library_path=("nvidia/cublas/lib", "nvidia/cudnn/lib"),
    ),
    Case(
        "bitsandbytes-0.45-with-cuda-13-torch",
        "bitsandbytes",
        f"bitsandbytes==0.45.5 {TORCH_CUDA_13}",
        _BITSANDBYTES,
        failure="AssertionError: it fell back to its CPU library",
    ),
    Case(
        "bitsandbytes-0.45-with-cuda-12-torch", "bitsandbytes", f"bitsandbytes==0.45.5 {TORCH_CUDA_12}", _BITSANDBYTES
    ),
    Case(
        "bitsandbytes-0.51-with-cuda-13-torch", "bitsandbytes", f"bitsandbytes==0.51.0 {TORCH_CUDA_13}", _BITSANDBYTES
    ),
    Case(
        "xformers-with-newer-torch",
        "xformers",
        TORCH_CUDA_13,
        _XFORMERS,
        failure="xFormers can't load C++/CUDA extensions",
        without_dependencies="xformers==0.0.29.post3",
    ),
    Case(
        "xformers-with-newer-cuda-12-torch",
        "xformers",
        TORCH_CUDA_12_8,
        _XFORMERS,
        failure="undefined symbol",
        without_dependencies="xformers==0.0.29.post3",
    ),
    Case("xformers-with-its-torch", "xformers", f"xformers==0.0.29.post3 {TORCH_CUDA_12}", _XFORMERS),
    Case(
        "llama-cpp-built-without-cuda",
        "llama-cpp-python",
        "llama-cpp-python==0.3.16",
        _LLAMA_CPP,
        failure="no GPU offload",
    ),
    Case(
        "llama-cpp-built-with-cuda",
        "llama-cpp-python",
        _CUDA_13_LIBRARIES,
        _LLAMA_CPP,
        compiled_with_nvcc=_LLAMA_CPP_WITH_CUDA,
        library_path=("nvidia/cu13/lib",),
    ),
    Case(
        "llama-cpp-without-its-toolkit",
        "llama-cpp-python",
        "numpy==2.4.6",
        _LLAMA_CPP,
        failure="libcudart.so.13: cannot open",
        compiled_with_nvcc=_LLAMA_CPP_WITH_CUDA,
    ),
    Case(
        "triton-without-a-compiler",
        "triton",
        TORCH_CUDA_13,
        _TRITON,
        failure="Failed to find C compiler",
        has_compiler=False,
    ),
    Case("triton-with-a-compiler", "triton", TORCH_CUDA_13, _TRITON),
    Case(
        "torchvision-with-newer-torch",
        "torchvision",
        f"{TORCH_CUDA_13} pillow",
        _TORCHVISION,
        failure="operator torchvision::nms does not exist",
        without_dependencies="torchvision==0.21.0",
    ),
    Case("torchvision-with-its-torch", "torchvision", f"torchvision==0.21.0 {TORCH_CUDA_12}", _TORCHVISION),
    Case(
        "torchvision-with-older-torch",
        "torchvision",
        f"{TORCH_CUDA_12} pillow",
        _TORCHVISION,
        failure="operator torchvision::nms does not exist",
        without_dependencies="torchvision==0.29.2",
    ),
    Case(
        "torchaudio-with-newer-torch",
        "torchaudio",
        TORCH_CUDA_13,
        _TORCHAUDIO,
        failure="libcudart.so.12: cannot open",
        without_dependencies="torchaudio==2.6.0",
    ),
    Case(
        "torchaudio-with-older-torch",
        "torchaudio",
        TORCH_CUDA_12,
        _TORCHAUDIO,
        failure="undefined symbol",
        without_dependencies="torchaudio==2.8.0",
    ),
    # The numbers differ, but this release uses only torch's stable interface.
    Case("torchaudio-for-any-later-torch", "torchaudio", f"torchaudio==2.11.1 {TORCH_CUDA_13}", _TORCHAUDIO),
    Case("torchaudio-with-its-torch", "torchaudio", f"torchaudio==2.6.0 {TORCH_CUDA_12}", _TORCHAUDIO),
    Case(
        "awq-kernels-with-newer-torch",
        "autoawq-kernels",
        f"autoawq-kernels==0.0.9 {TORCH_CUDA_12_8}",
        _AWQ,
        failure="undefined symbol",
    ),
    # These were built for torch 2.5.1, but 2.6.0 still has every symbol that they import.
    Case("awq-kernels-with-the-next-torch", "autoawq-kernels", f"autoawq-kernels==0.0.9 {TORCH_CUDA_12}", _AWQ),
    Case("faiss", "faiss-gpu-cu12", f"{_FAISS_GPU} {_CUBLAS_12} nvidia-cuda-runtime-cu12==12.4.127", _FAISS),
    Case(
        "faiss-without-nvidia-wheels",
        "faiss-gpu-cu12",
        "numpy==2.4.6 packaging",
        _FAISS,
        failure="No package metadata was found for nvidia-",
        without_dependencies=_FAISS_GPU,
    ),
    Case(
        "mxnet-without-a-toolkit",
        "mxnet-cu117",
        "mxnet-cu117==1.9.1 numpy==1.23.5",
        "import mxnet",
        failure="libcudnn.so.8: cannot open",
    ),
    Case(
        "spconv",
        "spconv-cu120",
        f"spconv-cu120==2.3.6 cumm-cu120==0.4.11 {TORCH_CUDA_12}",
        "import spconv.pytorch" + _SPCONV,
    ),
    Case(
        "numba-without-cuda-libraries",
        "numba-cuda",
        "numba-cuda==0.30.4 numba==0.68.1",
        _NUMBA,
        failure='Failure finding "libcudart.so.13 or libcudart.so.12"',
    ),
    Case(
        "numba-with-cuda-libraries", "numba-cuda", "numba-cuda[cu13]==0.30.4 numba==0.68.1 cuda-toolkit==13.0.3", _NUMBA
    ),
    Case("warp", "warp-lang", "warp-lang==1.20.1", _WARP),
    Case(
        "warp-on-an-old-driver",
        "warp-lang",
        "warp-lang==1.20.1",
        _WARP,
        failure="Warp requires CUDA driver 12.0 or higher",
        driver=DRIVER_470,
    ),
    Case(
        "ctranslate2-on-an-old-driver",
        "ctranslate2",
        f"ctranslate2==4.9.5 {_CUBLAS_12}",
        _CTRANSLATE2_RUNTIME,
        failure="CUDA driver version is insufficient",
        driver=DRIVER_470,
        library_path=("nvidia/cublas/lib",),
    ),
    Case(
        "ctranslate2-on-an-earlier-cuda-12-driver",
        "ctranslate2",
        f"ctranslate2==4.9.5 {_CUBLAS_12}",
        _CTRANSLATE2_RUNTIME + _CTRANSLATE2_CUBLAS,
        driver=DRIVER_535,
        library_path=("nvidia/cublas/lib",),
    ),
    Case(
        "xgboost-on-a-gtx-1080",
        "xgboost",
        f"xgboost==3.2.0 nvidia-nccl-cu12==2.21.5 {_CUOBJDUMP}",
        _XGBOOST + _HAS_CODE % "xgboost/lib/libxgboost.so",
        gpu=GTX_1080,
    ),
    Case(
        "faiss-on-a-gtx-1080",
        "faiss-gpu-cu12",
        f"{_FAISS_GPU} {_CUBLAS_12} nvidia-cuda-runtime-cu12==12.4.127 {_CUOBJDUMP}",
        _FAISS + _HAS_CODE % "faiss_gpu_cu12.libs/libfaiss*",
        failure="no code for sm_61",
        gpu=GTX_1080,
    ),
    Case("vllm", "vllm", "vllm==0.36.0", _VLLM),
    Case(
        "whisperx",
        "ctranslate2",
        "whisperx==3.8.6 ctranslate2==4.9.5 torch==2.8.0",
        "import whisperx.asr" + _CTRANSLATE2_CUBLAS,
    ),
    Case(
        "unsloth",
        "unsloth",
        "unsloth==2026.10.9 unsloth-zoo==2026.12.13 bitsandbytes==0.51.0 xformers==0.0.36 torch==2.14.1",
        _UNSLOTH,
        also_broken=("xformers",),  # its kernels are in mslk, of which PyPI has only an empty placeholder
    ),
    Case("comfyui", "comfy-kitchen", _COMFYUI, _COMFY_KITCHEN),
]
