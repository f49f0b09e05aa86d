"""Keeps a package that is imported for the test off the network, and out of the user's folders."""

import errno
import ipaddress
import os
import socket
import sys
from typing import Any, Tuple

REFUSAL = "the GPU test does not use the network"
_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYANNOTE_METRICS_ENABLED": "0",
    "UNSLOTH_DISABLE_STATISTICS": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "WANDB_MODE": "disabled",
    "no_proxy": "*",  # a proxy on this computer would pass requests on
}
# HOME and XDG_CACHE_HOME stay: some packages keep there what takes minutes to compile, or what they once downloaded.
_CACHES = (
    "CUPY_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE",
    "MPLCONFIGDIR",
    "NUMBA_CACHE_DIR",
    "TILELANG_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "TRITON_HOME",
    "TVM_FFI_CACHE_DIR",
    "VLLM_CACHE_ROOT",
    "VLLM_CONFIG_ROOT",
    "WARP_CACHE_PATH",
)


def isolate(folder: str, keeps_bytecode: bool) -> None:
    """Send caches and working files to this folder. `keeps_bytecode` lets later steps reuse what this one compiles."""
    os.chdir(folder)
    os.environ.update(_OFFLINE)
    for variable in _CACHES if _can_hold_code(folder) else ():
        os.environ[variable] = os.path.join(folder, variable.lower())
        os.makedirs(os.environ[variable], exist_ok=True)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for the Pythons that a package starts
    if sys.version_info >= (3, 8):
        sys.addaudithook(refuse_network)
        if keeps_bytecode:
            sys.pycache_prefix, sys.dont_write_bytecode = os.path.join(folder, "bytecode"), False


def _can_hold_code(folder: str) -> bool:
    """Tell whether what is compiled there could be loaded. Some servers mount /tmp with noexec."""
    if sys.platform == "linux":
        return not os.statvfs(folder).f_flag & os.ST_NOEXEC
    return True


def refuse_network(event: str, arguments: Tuple[Any, ...]) -> None:
    """Make Python's sockets fail as on a computer that is offline. This is an audit hook."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if isinstance(host, (str, bytes)) and not _is_this_computer(os.fsdecode(host)):
        raise OSError(errno.ENETUNREACH, REFUSAL)


def _is_this_computer(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified
