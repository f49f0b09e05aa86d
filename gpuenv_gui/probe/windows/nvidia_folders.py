"""Where NVIDIA's installers put the CUDA toolkit and cuDNN, and where people unpack them."""

from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host

_TOOLKITS = r"HKLM\SOFTWARE\NVIDIA Corporation\GPU Computing Toolkit\CUDA"


def usual_toolkits(host: Host) -> list[Path]:
    folder = host.program_files / "NVIDIA GPU Computing Toolkit/CUDA"
    return children(folder, r"(?i)v\d+\.\d+")


def installed_toolkits(host: Host) -> list[Path]:
    """Return the toolkits that NVIDIA's installer has left a trace of, in any folder."""
    keys = (rf"{_TOOLKITS}\{name}" for name in host.registry.subkeys(_TOOLKITS) or ())
    named = [host.registry.values(key).text("InstallDir") for key in keys]
    named += [value for name, value in sorted(host.environ.items()) if name.startswith("CUDA_PATH_V")]
    return [*usual_toolkits(host), *map(Path, filter(None, named))]


def toolkit_folders(host: Host) -> list[Path]:
    """Return the folders that may hold a toolkit, or only what was copied into one that has since been uninstalled."""
    on_path = filter(_holds_cuda, map(Path, host.search_path()))
    binaries = [folder.parent if folder.name.lower() == "x64" else folder for folder in on_path]
    return [*installed_toolkits(host), *(binary.parent for binary in binaries if binary.name.lower() == "bin")]


def _holds_cuda(folder: Path) -> bool:
    if "site-packages" in folder.parts or folder.name.lower() not in ("bin", "x64"):
        return False
    return bool(children(folder, r"(?i)nvcc\.exe|cudart64_\d+\.dll"))


def dll_folders(root: Path) -> list[Path]:
    # From CUDA 13 the DLLs are in bin\x64.
    return [root / "bin", root / "bin/x64"]


def cudnn_home(host: Host) -> Path:
    return host.program_files / "NVIDIA/CUDNN"


def cudnn_folders(host: Host) -> list[Path]:
    r"""Return the folders that may hold cuDNN. The installer's are such as v9.1\bin\12.4, later with x64 below."""
    # NVIDIA's and TensorFlow's guides had the archive unpacked to C:\cuda or C:\tools\cuda.
    unpacked = [drive / name for drive in host.drives for name in ("cuda", "cudnn", "tools/cuda")]
    named = filter(None, map(host.folder, ("CUDNN_PATH", "CUDNN_HOME", "CUDNN")))
    found = []
    for root in (*children(cudnn_home(host)), *named, *unpacked):
        for folder in (root / "bin", *filter(disk.isdir, children(root / "bin"))):
            found += [folder, folder / "x64"]
    return found
