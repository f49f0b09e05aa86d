"""What an installed TensorFlow was built for and what it will load, without importing it."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, release, short
from gpuenv_gui.packages.tensorflow import entry
from gpuenv_gui.probe import loading, xla
from gpuenv_gui.probe.cudnn_version import header_version
from gpuenv_gui.probe.package_probe import PackageProbe
from gpuenv_gui.probe.packages import read_required_text


def read_build(framework: Framework, environment: Environment) -> Framework:
    package = _package_folder(framework)
    info = read_required_text(package / "python/platform/build_info.py")
    config = read_text(package / "include/third_party/gpus/cuda/cuda_config.h") or ""
    known = entry.tensorflow_release(framework.version)
    cuda = _setting(info, "cuda_version") or _setting(config, "TF_CUDA_VERSION")
    declared = re.search(r"is_cuda_build\W+(True|False)", info)
    cuda_build = declared[1] == "True" if declared else bool(cuda) or framework.distribution.endswith("-gpu")
    if not cuda_build:
        return replace(framework, cuda_build=False)
    # Windows builds write "64_112"; cuDNN's minor is only in the header.
    cuda = cuda if cuda and "." in cuda else known.get("cuda")
    cudnn = header_version(package / "include/third_party/gpus/cudnn/include") or known.get("cudnn")
    cudnn_major = (_setting(info, "cudnn_version") or "").removeprefix("64_")
    if cudnn_major and (cudnn is None or major(cudnn) != major(cudnn_major)):
        cudnn = cudnn_major
    return replace(
        framework, cuda_build=True, cuda=cuda and short(cuda), cudnn=cudnn, architectures=_architectures(info, config)
    )


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    if framework.cudnn is None and host.system != "windows":
        return replace(framework, not_checked=msg("this release is newer than our tables"))
    binaries = _binaries(host, _package_folder(framework))
    loader = loading.start(host, environment, framework, binaries[0])
    for binary in binaries:
        loader.use_file(binary)
    opened = (*entry.tensorflow_components(framework.version), "cudnn")
    loading.load_components(host, framework, loader, opened)
    framework = _with_compiler(host, environment, loading.with_architectures(framework, binaries[-1]))
    return loading.finish(host, environment, framework, loader, opened)


def _binaries(host: Host, package: Path) -> list[str]:
    """Return the files that the import loads. The first opens CUDA's libraries, and the last holds the kernels."""
    if host.system == "windows":
        return [str(package / "python/_pywrap_tensorflow_internal.pyd")]
    openers = loading.files_matching(package / "libtensorflow_framework.so.*")
    if not openers:
        raise FileNotFoundError(package / "libtensorflow_framework.so.2")
    patterns = (package / "libtensorflow_cc.so*", package / "python/_pywrap_tensorflow_internal.so")
    return [openers[0], *(path for pattern in patterns for path in loading.files_matching(pattern))]


def _package_folder(framework: Framework) -> Path:
    core = Path(framework.site, "tensorflow_core")  # 1.15 to 2.1
    return core if release(framework.version) <= (2, 1) and disk.isdir(core) else core.with_name("tensorflow")


def _setting(text: str, name: str) -> str | None:
    found = re.search(rf"""\b{name}(?:_number)?['"]?[\s,:=]+['"](\d[\d._]*)['"]""", text)
    return found[1] if found else None


def _architectures(info: str, config: str) -> tuple[str, ...]:
    """Return the targets of the build. In TensorFlow's notation compute_XY stands for machine code as well as PTX."""
    targets = re.findall(r"""['"]((?:sm|compute)_\d+[af]?)['"]""", info)
    if not targets and (listed := re.search(r"TF_CUDA_COMPUTE_CAPABILITIES +([\d, ]+)", config)):
        numbers = re.findall(r"\d+", listed[1])
        targets = [f"sm_{number}" for number in numbers[:-1]] + [f"compute_{number}" for number in numbers[-1:]]
    return tuple(dict.fromkeys(name for target in targets for name in (target.replace("compute", "sm"), target)))


def _with_compiler(host: Host, environment: Environment, framework: Framework) -> Framework:
    wheel = os.path.join(framework.site, components()["nvcc"].root_for(framework.cuda or ""))
    flag, hook = xla.data_dir_flag(host), environment.hook_for(framework.name)
    hooked = os.path.join(environment.site, hook.cuda_data_dir) if hook and hook.cuda_data_dir else None
    if host.system == "windows":
        roots = [xla.windows_toolkit(host, framework.cuda)]
    elif entry.tensorflow_searches_wheel_tools(framework.version):
        own = [wheel, os.path.join(framework.site, "tensorflow", "cuda")]
        roots = xla.linux_roots(host, environment, framework, own)
    else:
        built_with = str(host.system_path(f"/usr/local/cuda-{framework.cuda}"))
        roots = [built_with, *xla.linux_roots(host, environment, framework)]
    oldest = entry.tensorflow_oldest_ptxas(framework.version)
    tools, wheel_comes_first = xla.find_tools(host, flag or hooked, roots, wheel, oldest)
    unsearched = () if wheel_comes_first or flag else ("nvcc",)
    return replace(framework, compiler=replace(tools, flagged=flag is not None), unsearched=unsearched)


PROBE = PackageProbe(read_build, resolve, hook_package="_gpuenv_hook")
