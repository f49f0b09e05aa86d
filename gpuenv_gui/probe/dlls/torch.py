"""Which DLLs `import torch` loads on Windows."""

import os
import re
from pathlib import Path

from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.loader.windows import Process
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.probe import xla
from gpuenv_gui.probe.dlls import pathfinder

_OWN_DLL = re.compile(r"(c10|torch|caffe2)\w*\.dll")


def binaries_folder(framework: Framework) -> Path:
    """Return the folder of PyTorch's own DLLs, which conda-forge moves out of the package."""
    in_package = Path(framework.site, "torch", "lib")
    in_conda = Path(framework.site).parent.parent / "Library" / "bin"
    moved = not (in_package / "torch_python.dll").is_file() and (in_conda / "torch_cuda.dll").is_file()
    return in_conda if moved else in_package


def run_import(host: Host, environment: Environment, framework: Framework, process: Process) -> None:
    """Load what the import does, without counting any of it as used."""
    lib, binaries = Path(framework.site, "torch", "lib"), binaries_folder(framework)
    uses_pathfinder = "load_nvidia_dynamic_lib" in (read_text(lib.parent / "__init__.py") or "")
    if uses_pathfinder:
        importers = filter(None, (process.pe(str(binaries / name)) for name in ("torch_cuda.dll", "torch_cpu.dll")))
        pathfinder.preload(host, environment, framework, process, [name for pe in importers for name in pe.imports])
    own = [str(lib), os.path.join(environment.prefix, "Library", "bin"), os.path.join(environment.prefix, "bin")]
    process.added[:0] = own
    if not any(any(Path(folder).glob("cudart64*.dll")) for folder in (*own, process.conda_folder)):
        variable = f"CUDA_PATH_V{(framework.cuda or '').replace('.', '_')}"
        toolkit = host.environ.get(variable) or xla.windows_toolkit(host, framework.cuda)
        process.added.append(os.path.join(toolkit, "bin"))
    if uses_pathfinder:
        cudnn = process.path_of("cudnn64_9.dll")
        opened = (Path(cudnn).parent if cudnn else lib).glob("cudnn*.dll")
    else:
        # It opens every DLL in its folder, and tries one that fails again with PATH.
        process.path[:0] = own
        process.added += process.path
        opened = lib.glob("*.dll")
    for path in (*sorted(opened), binaries / "torch_python.dll", binaries / "torch_cuda.dll"):
        process.preload(str(path), "framework", "safe")


def require_own_dlls(framework: Framework, process: Process) -> None:
    """Raise for a DLL of PyTorch's own that is not found. pip's record does not list those of conda's libtorch."""
    for dll in process.in_use():
        if dll.path is None and _OWN_DLL.fullmatch(dll.name):
            raise FileNotFoundError(binaries_folder(framework) / dll.name)
