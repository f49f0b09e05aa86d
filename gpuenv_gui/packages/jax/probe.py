"""What an installed JAX was built for and what it will load, without importing it."""

import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.model.snapshot import Companion, Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.packages.jax.entry import JAX_PARTS
from gpuenv_gui.probe import loading, xla
from gpuenv_gui.probe.package_probe import PackageProbe

_OPENED = ("cudart", "cudnn", "cufft", "cublas", "cusparse", "cusolver")


def read_build(framework: Framework, environment: Environment) -> Framework:
    """Read the CUDA from the plugin, or up to 0.4.29 from the variant of jaxlib."""
    parts = [distribution for distribution in environment.distributions if re.fullmatch(JAX_PARTS, distribution.name)]
    companions = tuple(Companion(part.name, part.version, _cuda_of(part.name, part.version)) for part in parts)
    cuda = max((companion.cuda for companion in companions if companion.cuda), default=None)
    framework = replace(framework, cuda_build=cuda is not None, cuda=cuda, companions=companions)
    variant = re.search(r"\.cudnn(\d)(\d+)", " ".join(part.version for part in parts))
    return replace(framework, cudnn=f"{variant[1]}.{variant[2]}" if variant else declared_cudnn(framework, environment))


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    if host.system == "windows":
        return replace(framework, not_checked=msg("it has no official GPU build for Windows"))
    cuda = major(framework.cuda or "")
    # The checker opens each library first, to check its version.
    if plugin := environment.distribution(f"jax-cuda{cuda}-plugin"):
        site = Path(plugin.site)
        core = site / f"jax_plugins/xla_cuda{cuda}/xla_cuda_plugin.so"
        checker = site / f"jax_cuda{cuda}_plugin/_versions.so"
    else:
        site = Path(framework.site)
        core, checker = site / "jaxlib/xla_extension.so", site / "jaxlib/cuda/_versions.so"
    loader = loading.start(host, environment, framework, checker if disk.isfile(checker) else core)
    preloads = re.findall(r"""_load\("(\w+)", \[(.*?)\]\)""", read_text(core.with_name("__init__.py")) or "")
    for folder, names in preloads:
        for name in re.findall(r'"(.+?)"', names):
            loader.preload(str(site / "nvidia" / folder / "lib" / name), "framework")
    loader.use_file(loader.opener)
    loading.load_components(host, framework, loader, _OPENED)
    if cuda >= 12:  # cuPTI is not for profiling only: JAX refuses to start without it
        loader.load(f"libcupti.so.{cuda}")
    loader.use_file(str(core))
    framework = loading.with_architectures(_with_compiler(host, environment, framework, site), core)
    return loading.finish(host, environment, framework, loader, () if preloads else _OPENED)


def _cuda_of(name: str, version: str) -> str | None:
    found = re.search(r"cuda(\d\d)", f"{name} {version}")
    return found[1] if found else None


def _with_compiler(host: Host, environment: Environment, framework: Framework, site: Path) -> Framework:
    wheel = str(site / components()["nvcc"].root_for(framework.cuda or ""))
    root = host.environ.get("CUDA_ROOT")
    preferred = root or (wheel if disk.isdir(wheel) else xla.data_dir_flag(host))
    tools, _ = xla.find_tools(host, preferred, xla.linux_roots(host, environment, framework, [wheel]), wheel)
    return replace(framework, compiler=replace(tools, flagged=bool(root), variable="CUDA_ROOT"))


PROBE = PackageProbe(read_build, resolve, needs_companions=True)
