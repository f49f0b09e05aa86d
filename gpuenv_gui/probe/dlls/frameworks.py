"""How each framework opens its DLLs as it starts."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, components, dll_name, wheel_libraries
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.windows import Order, Process
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.tensorflow.entry import tensorflow_components
from gpuenv_gui.probe import cupy, loading, paddle, tensorflow, torch
from gpuenv_gui.probe.dlls import pathfinder
from gpuenv_gui.probe.dlls import torch as torch_dlls
from gpuenv_gui.probe.dlls.loading import finish, start


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    if framework.name not in _STARTS:
        return replace(framework, not_checked=msg("it has no official GPU build for Windows"))
    return _STARTS[framework.name](host, environment, framework)


def _tensorflow(host: Host, environment: Environment, framework: Framework) -> Framework:
    binary = tensorflow.package_folder(framework) / "python/_pywrap_tensorflow_internal.pyd"
    process = start(host, environment, framework, binary)
    process.use_file(process.opener)
    opened = (*tensorflow_components(framework.version), "cudnn")
    _load(process, framework, opened)
    framework = tensorflow.with_compiler(host, environment, _with_code_of(framework, binary))
    return finish(host, environment, framework, process, opened)


def _torch(host: Host, environment: Environment, framework: Framework) -> Framework:
    folder = torch_dlls.binaries_folder(framework)
    process = start(host, environment, framework, folder / "torch_cuda.dll")
    torch_dlls.run_import(host, environment, framework, process)
    for name in ("torch_python.dll", "torch_cuda.dll"):
        process.use_file(str(folder / name))
    torch_dlls.require_own_dlls(framework, process)
    framework = replace(framework, architectures=torch.listed_architectures(folder / "torch_python.dll"))
    return finish(host, environment, _with_code_of(framework, process.opener), process)


def _onnxruntime(host: Host, environment: Environment, framework: Framework) -> Framework:
    process = _started_onnxruntime(host, environment, framework)
    # Its makers' way to install it beside PyTorch is to use PyTorch's DLLs.
    if _lacks_cuda(process) and (lender := _torch_for_same_cuda(environment, framework)):
        after_torch = _started_onnxruntime(host, environment, framework, lender)
        process = process if _lacks_cuda(after_torch) else after_torch
    return finish(host, environment, _with_code_of(framework, process.opener), process, components())


def _started_onnxruntime(
    host: Host, environment: Environment, framework: Framework, torch_first: Framework | None = None
) -> Process:
    folder = Path(framework.site, "onnxruntime", "capi")
    process = start(host, environment, framework, folder / "onnxruntime_providers_cuda.dll")
    if torch_first:
        torch_dlls.run_import(host, environment, torch_first, process)
    for module in folder.glob("onnxruntime_pybind11_state*.pyd"):
        process.use_file(str(module))
    process.use_file(process.opener, "beside")
    _load(process, framework, ["cudnn"])
    return process


def _lacks_cuda(process: Process) -> bool:
    return any(dll.path is None and component_of_library(dll.name) for dll in process.in_use())


def _torch_for_same_cuda(environment: Environment, framework: Framework) -> Framework | None:
    installed = environment.distribution("torch")
    if installed is None or not Path(installed.site, "torch", "version.py").is_file():
        return None
    build = torch.read_build(Framework("torch", installed.version, installed.name, installed.site), environment)
    return build if build.cuda and major(build.cuda) == major(framework.cuda or "") else None


def _cupy(host: Host, environment: Environment, framework: Framework) -> Framework:
    process = start(host, environment, framework, cupy.binary(framework, "cublas*.pyd"))
    nvcc = host.which("nvcc")
    if home := host.environ.get("CUDA_PATH") or (nvcc and Path(nvcc).parent.parent):
        process.added += [os.path.join(home, "bin"), os.path.join(home, "bin", "x64")]
    if cupy.uses_pathfinder(framework):
        pathfinder.preload(host, environment, framework, process)
    _load(process, framework, cupy.OPENED, process.python_order)
    kernels = next(Path(framework.site, "cupy").glob("cuda/cub*.pyd"), process.opener)
    by_name = cupy.opened_by_name(host, environment, framework)
    framework = finish(host, environment, _with_code_of(framework, kernels), process, by_name)
    return cupy.with_headers(host, environment, framework)


def _paddle(host: Host, environment: Environment, framework: Framework) -> Framework:
    package = Path(framework.site, "paddle")
    binary = next(
        filter(Path.is_file, (package / "base/libpaddle.pyd", package / "fluid/libpaddle.pyd")),
        package / "fluid/core_avx.pyd",
    )
    process = start(host, environment, framework, binary)
    process.added.append(str(package / "libs"))
    process.path.insert(0, str(package / "libs"))
    if uses_wheels := paddle.uses_wheels(framework):
        _preload_wheels(process, framework)
    process.use_file(process.opener)
    _load(process, framework, paddle.OPENED)
    return finish(host, environment, _with_code_of(framework, binary), process, () if uses_wheels else paddle.OPENED)


def _load(process: Process, framework: Framework, names: Iterable[str], order: Order = "plain") -> None:
    for soname in loading.sonames(framework, names):
        process.load(dll_name(soname), order)


def _preload_wheels(process: Process, framework: Framework) -> None:
    for paths in wheel_libraries(framework.cuda or "", framework.cudnn, "windows").values():
        for path in paths:
            process.preload(os.path.join(framework.site, path), "framework")


def _with_code_of(framework: Framework, binary: str | Path) -> Framework:
    return replace(framework, architectures=framework.architectures or fatbin.architectures(str(binary)))


_STARTS: dict[str, Callable[[Host, Environment, Framework], Framework]] = {
    "tensorflow": _tensorflow,
    "torch": _torch,
    "onnxruntime": _onnxruntime,
    "cupy": _cupy,
    "paddle": _paddle,
}
