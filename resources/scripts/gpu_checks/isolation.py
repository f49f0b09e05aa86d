"""Keeps a package that is imported for the test off the network, and out of the user's folders."""

import builtins
import errno
import functools
import io
import ipaddress
import os
import socket
import sys
from typing import Any, Callable, List, Tuple

REFUSAL = "the GPU test does not use the network"
READ_ONLY = "a package that is being tried may not change the environment"
_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PIP_NO_INDEX": "1",  # some packages install what they miss as they are imported
    "PYANNOTE_METRICS_ENABLED": "0",
    "UNSLOTH_DISABLE_STATISTICS": "1",
    "UV_OFFLINE": "1",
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
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event that changes a file, which of its arguments are changed.
_CHANGED_BY = {
    "open": (0,),
    "os.chmod": (0,),
    "os.link": (1,),
    "os.mkdir": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
    "os.truncate": (0,),
    "os.utime": (0,),
    "shutil.rmtree": (0,),
    "sqlite3.connect": (0,),
}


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


def protect(folders: List[str]) -> None:
    """Make Python code find these folders read-only, except for the working folder."""
    hook = functools.partial(_refuse_change, tuple(map(_as_folder, folders)), _as_folder(os.getcwd()))
    if sys.version_info >= (3, 9):
        sys.addaudithook(hook)
        return
    # Older Pythons raise few of the events, or none.
    for name in ("chmod", "link", "mkdir", "open", "remove", "rename", "replace", "rmdir", "symlink", "unlink"):
        event = {"open": "open", "replace": "os.rename", "unlink": "os.remove"}.get(name, "os." + name)
        setattr(os, name, functools.partial(_call_audited, hook, event, getattr(os, name)))
    for module in (builtins, io):
        setattr(module, "open", functools.partial(_call_audited, hook, "open", module.open))  # noqa: B010


def _call_audited(hook: Callable[..., None], event: str, call: Callable[..., Any], *given: Any, **named: Any) -> Any:
    hook(event, (*given[:2], named.get("mode"), None))
    return call(*given, **named)


def _refuse_change(folders: Tuple[str, ...], own: str, event: str, arguments: Tuple[Any, ...]) -> None:
    if event not in _CHANGED_BY or (event == "open" and not any(map(_is_for_writing, arguments[1:3]))):
        return
    for path in (arguments[place] for place in _CHANGED_BY[event]):
        if not isinstance(path, (str, bytes, os.PathLike)):
            continue
        if event in ("os.mkdir", "sqlite3.connect") and os.path.exists(path):
            continue
        real = _as_folder(os.fsdecode(path))
        if real.startswith(folders) and not real.startswith(own):
            raise OSError(errno.EACCES, READ_ONLY, path)


def _is_for_writing(mode: object) -> bool:
    if isinstance(mode, str):
        return not set(mode).isdisjoint("wax+")
    return isinstance(mode, int) and bool(mode & _WRITING)


def _as_folder(path: str) -> str:
    return os.path.join(os.path.normcase(os.path.realpath(path)), "")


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
