"""A default report loses names and numbers that only look ordinary, and keeps the public words that support needs."""

import pytest
from msgspec.structs import replace

from tests.support.reports import BARE_REPORT, received, with_log

NO_CUDNN = "libcudnn.so.9: cannot open shared object file"


def key_line(line):
    return received(with_log(f"{line}\n")).explanation.excerpt


def variable(name, value):
    return received(replace(BARE_REPORT, log=None, variables={name: value})).report.variables[name]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            "train-gpu-07 ERROR card 4111 1111 1111 1111 on db-master-01 from 13.20.4.7:",
            "___ ERROR card ___ on ___ from <host-1>:",
        ),
        ("error: gpu-node-03:", "error: ___:"),
        ("model-server-3:8000", "___:8000"),
        ("on model-server or cuda-node-3 or dgx-1 or gpu_node_03 or gpu07:", "on ___ or ___ or ___ or ___ or ___:"),
        ("on cuda-node-3 9.12.4.7:", "on ___ <host-1>:"),
        ("from 9.12.4.7:", "from <host-1>:"),
        ("on db-master 8.8.4.4 and   7.1.2.3", "on ___ <host-1> and <host-2>"),
        ("on 1971-03-04 or 03/04/1971 or 4.3.1971 or 2003-3-4:", "on ___ or ___/___/___ or ___ or ___:"),
        ("call 555  0134 2231 or 555.013.4223 or 06 12 34 56 78:", "call ___ or ___ or ___:"),
        ("call +1 (555) 013-4223 or 9123 4567:", "call ___ or ___:"),
        ("cannot import name 'Wq7xZp' from 'initech':", "cannot import name '___' from '___':"),
        ("see https://github.com/initech/Wq7xZp", "see https://github.com/___/___"),
    ],
)
def test_what_is_private_goes_from_a_key_line(text, left):
    assert key_line(f"{text} {NO_CUDNN}") == f"{left} {NO_CUDNN}"


@pytest.mark.parametrize(
    "line",
    [
        "ImportError: libtorch_cuda.so: undefined symbol: ncclCommWindowDeregister",
        "OSError: libcublas.so.11: undefined symbol: cublasLtGetStatusString, version libcublasLt.so.11",
        "ImportError: _C.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs",
        "ImportError: cannot import name 'asscalar' from 'numpy'",
        "ImportError: cannot import name 'cached_download' from 'huggingface_hub'",
        "AttributeError: module 'scipy.linalg' has no attribute 'triu'",
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "MemoryError: Unable to allocate 72.8 TiB for an array with shape (1000, 2000, 3000)",
        "ConnectionError: Max retries exceeded with url: / (Failed to establish a new connection)",
        "ERROR: ResolutionImpossible: for help visit "
        "https://pip.pypa.io/en/latest/topics/dependency-resolution/#dealing-with-dependency-conflicts",
        f"2025-03-04 05:06:07.101112: W {NO_CUDNN}",
        "ERROR: non-zero exit status of nvidia-smi --query-gpu in /usr/lib/x86_64-linux-gnu",
        "ERROR: nvidia-cudnn-cu12 9.1.0.70 and libcudnn8 8.9.7.29 in cuda-12.4 need nvidia-driver-550, not 535.183.01",
        "ERROR: compiled for 61 70 75 80 86 89 90 120",
    ],
)
def test_what_support_needs_stays_in_a_key_line(line):
    assert key_line(line) == line


def test_four_numbers_stay_where_the_diagnosis_needs_them():
    assert received(with_log(f"cuDNN 是 9.1.0.70\n{NO_CUDNN}\n")).explanation.facts["cudnn"] == "9.1.0.70"


@pytest.mark.parametrize(
    ("name", "value", "left"),
    [
        ("TORCH_HOME", "/net/fs01.acmecorp.ai/torch", "/net/<host-1>/torch"),
        ("LD_LIBRARY_PATH", "/net/fs02.acmecorp.ca/lib:/net/fs03/lib", "/net/<host-1>/lib:/net/<host-2>/lib"),
        ("TORCH_HOME", "/mnt/fs01.acmecorp.studio/acmecorp.ch", "/mnt/<host-1>/<host-2>"),
        ("XLA_FLAGS", "--xla_dump_to=/home/wenqi/mydump --x=Wq7xZp", "--xla_dump_to=<home>/mydump --x=___"),
    ],
)
def test_what_is_private_goes_from_a_variable(name, value, left):
    assert variable(name, value) == left


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NCCL_P2P_LEVEL", "NVL"),
        ("NCCL_IB_HCA", "mlx5_0:1,mlx5_1"),
        ("NCCL_SOCKET_IFNAME", "^docker0,lo,enp3s0f1"),
        ("XLA_FLAGS", "--xla_gpu_cuda_data_dir=/opt/mycuda"),
        ("XLA_FLAGS", '--xla_gpu_cuda_data_dir="C:/Program Files/mycuda" --xla_gpu_autotune_level=0'),
        ("NVCC_PREPEND_FLAGS", "-ccbin /opt/mygcc/g++ -I/opt/myheaders"),
        ("LD_PRELOAD", "/opt/cuda-12.4.old/numpy.libs/ld.so.conf.d/libfoo.so"),
    ],
)
def test_what_support_needs_stays_in_a_variable(name, value):
    assert variable(name, value) == value
