"""What an installed PyTorch was built for and what it will load, without importing it."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.elf import section_or_all
from gpuenv_gui.loader.linux import Loader
from gpuenv_gui.model.snapshot import Companion, Environment, Framework
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.packages.torch.entry import COMPANIONS
from gpuenv_gui.probe import loading
from gpuenv_gui.probe.packages import required_text, wheel_sites

_ARCHITECTURE_LIST = rb"sm_(?<=\0sm_)\d+[af]?(?: (?:sm|compute)_\d+[af]?)+(?=\0)"  # a literal first is fast
_PRELOADED = re.compile(r"""['"](\w+)['"]\s*[,:]\s*(?:['"]lib['"],\s*)?['"](lib[\w-]+\.so[^'"]*)['"]""")


def read_build(framework: Framework, environment: Environment) -> Framework:
    text = required_text(Path(framework.site, "torch", "version.py"))
    cuda = re.search(r"""^cuda\b[^=\n]*=\s*['"]([\d.]+)['"]""", text, re.MULTILINE)
    framework = replace(framework, cuda_build=cuda is not None, cuda=cuda[1] if cuda else None)
    return replace(framework, cudnn=declared_cudnn(framework, environment), companions=tuple(_companions(environment)))


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    folder = Path(framework.site, "torch", "lib")
    loader = _imported(host, environment, framework, folder)
    listed = listed_architectures(folder / "libtorch_python.so")
    framework = replace(framework, architectures=listed or fatbin.architectures(loader.opener))
    return loading.finish(host, environment, framework, loader)


def listed_architectures(bindings: Path) -> tuple[str, ...]:
    """What torch.cuda.get_arch_list() would say."""
    lists = re.findall(_ARCHITECTURE_LIST, section_or_all(str(bindings), b".rodata"))
    return tuple(max(lists, key=len, default=b"").decode().split())


def _imported(host: Host, environment: Environment, framework: Framework, folder: Path) -> Loader:
    """Which wheels torch opens by path, and when, differs by release, so it is read from torch's own start-up code."""
    source = read_text(folder.parent / "__init__.py") or ""
    loader = loading.start(host, environment, framework, folder / "libtorch_cuda.so")
    # Importing begins with this file, which exists only to pull CUDA's libraries in.
    first = folder / "libtorch_global_deps.so"
    if first.is_file():
        loader.use_file(str(first))
        if any(library.state == "missing" for library in loader.cuda_libraries()):
            loader = loading.start(host, environment, framework, loader.opener)
            _preload(loader, environment, framework, source)
            loader.use_file(str(first))
        elif found := re.search(r"""/proc/self/maps.*?['"]([^'"\n]+)['"] not in _maps(.*?)except""", source, re.DOTALL):
            mapped_already, calls = found.groups()
            if any(mapped_already in (each.path or "") for each in loader.in_use()):
                _preload(loader, environment, framework, calls if _PRELOADED.search(calls) else source)
    for name in ("libtorch_python.so", "libtorch_cuda.so"):
        loader.use_file(str(folder / name))
    if (linear_algebra := folder / "libtorch_cuda_linalg.so").is_file():
        loader.use_file(str(linear_algebra))
    return loader


def _preload(loader: Loader, environment: Environment, framework: Framework, source: str) -> None:
    sites = wheel_sites(environment, framework)
    known = {component.folder for component in components().values()}
    for folder, pattern in _PRELOADED.findall(source):
        places = (folder, f"cu{major(framework.cuda or '')}") if folder in known else ()
        paths = (
            path for site in sites for place in places for path in Path(site, "nvidia", place, "lib").glob(pattern)
        )
        if path := next(paths, None):
            loader.preload(str(path), "framework")


def _companions(environment: Environment) -> Iterator[Companion]:
    for installed in filter(None, map(environment.distribution, COMPANIONS)):
        # PyPI's metadata leaves the variant out.
        text = read_text(Path(installed.site, installed.name, "version.py")) or installed.version
        variant = re.search(r"\+(?:cpu|cu(\d+)(\d))\b", text)
        cuda = f"{variant[1]}.{variant[2]}" if variant and variant[1] else None
        yield Companion(installed.name, installed.version, cuda, bool(cuda) if variant else None)
