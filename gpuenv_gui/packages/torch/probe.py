"""What an installed PyTorch was built for and what it will load, without importing it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text, read_utf8
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.loader.elf import section_or_all
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.loader.windows import conda_dll_folder
from gpuenv_gui.model.snapshot import Companion, Environment, Framework
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.frameworks import declared_cudnn
from gpuenv_gui.packages.torch.entry import COMPANIONS
from gpuenv_gui.probe import loading, pathfinder, xla
from gpuenv_gui.probe.package_probe import PackageProbe
from gpuenv_gui.probe.packages import read_required_text, wheel_sites

_ARCHITECTURE_LIST = rb"sm_(?<=\0sm_)\d+[af]?(?: (?:sm|compute)_\d+[af]?)+(?=\0)"  # a literal first is fast
_OWN_DLL = re.compile(r"(c10|torch|caffe2)\w*\.dll")
_PRELOADED = re.compile(r"""['"](\w+)['"]\s*[,:]\s*(?:['"]lib['"],\s*)?['"](lib[\w-]+\.so[^'"]*)['"]""")


def read_build(framework: Framework, environment: Environment) -> Framework:
    text = read_required_text(Path(framework.site, "torch", "version.py"))
    cuda = re.search(r"""^cuda\b[^=\n]*=\s*['"]([\d.]+)['"]""", text, re.MULTILINE)
    framework = replace(framework, cuda_build=cuda is not None, cuda=cuda[1] if cuda else None)
    return replace(framework, cudnn=declared_cudnn(framework, environment), companions=tuple(_companions(environment)))


def resolve(host: Host, environment: Environment, framework: Framework) -> Framework:
    if host.system == "windows":
        bindings = _dll_folder(framework) / "torch_python.dll"
        loader = _start_on_windows(host, environment, framework)
    else:
        bindings = Path(framework.site, "torch/lib/libtorch_python.so")
        loader = _start_on_linux(host, environment, framework)
        if disk.isfile(linear_algebra := bindings.with_name("libtorch_cuda_linalg.so")):
            loader.use_file(str(linear_algebra))
    # This is what torch.cuda.get_arch_list() would say.
    lists = re.findall(_ARCHITECTURE_LIST, section_or_all(str(bindings), b".rodata"))
    framework = replace(framework, architectures=tuple(max(lists, key=len, default=b"").decode().split()))
    return loading.finish(host, environment, loading.with_architectures(framework, loader.opener), loader)


def imported(host: Host, environment: Environment, framework: Framework) -> Loader:
    if framework.cuda_build:
        return (_start_on_windows if host.system == "windows" else _start_on_linux)(host, environment, framework)
    folder = Path(framework.site, "torch", "lib")
    if host.system != "windows":
        loader = loading.start(host, environment, framework, folder / "libtorch_python.so")
    else:
        bindings = folder / "torch_python.dll"
        in_conda = Path(conda_dll_folder(environment.prefix), bindings.name)
        loader = loading.start(host, environment, framework, bindings if disk.isfile(bindings) else in_conda)
        import_on_windows(host, environment, framework, loader)
    loader.use_file(loader.opener)
    return loader


def _start_on_linux(host: Host, environment: Environment, framework: Framework) -> Loader:
    """Follow the import. Which wheels it opens by path, and when, differs by release, so its source is read."""
    folder = Path(framework.site, "torch", "lib")
    source = read_utf8(folder.parent / "__init__.py") or ""
    loader = loading.start(host, environment, framework, folder / "libtorch_cuda.so")
    # Importing begins with this file, which exists only to pull CUDA's libraries in.
    first = str(folder / "libtorch_global_deps.so")
    if disk.isfile(first):
        loader.use_file(first)
        if loading.lacks_cuda_library(loader):
            loader = loading.start(host, environment, framework, loader.opener)
            _preload_wheels(loader, environment, framework, source)
            loader.use_file(first)
        elif found := re.search(r"""/proc/self/maps.*?['"]([^'"\n]+)['"] not in _maps(.*?)except""", source, re.DOTALL):
            mapped_already, calls = found.groups()
            if any(mapped_already in (file.path or "") for file in loader.in_use()):
                _preload_wheels(loader, environment, framework, calls if _PRELOADED.search(calls) else source)
    for name in ("libtorch_python.so", "libtorch_cuda.so"):
        loader.use_file(str(folder / name))
    return loader


def _preload_wheels(loader: Loader, environment: Environment, framework: Framework, source: str) -> None:
    sites = wheel_sites(environment, framework)
    known = {component.folder for component in components().values()}
    for folder, name in _PRELOADED.findall(source):
        places = (folder, f"cu{major(framework.cuda or '')}") if folder in known else ()
        patterns = (Path(site, "nvidia", place, "lib", name) for site in sites for place in places)
        if paths := next(filter(None, map(loading.files_matching, patterns)), None):
            loader.preload(paths[0], "framework")


def _start_on_windows(host: Host, environment: Environment, framework: Framework) -> Loader:
    folder = _dll_folder(framework)
    loader = loading.start(host, environment, framework, folder / "torch_cuda.dll")
    import_on_windows(host, environment, framework, loader)
    for name in ("torch_python.dll", "torch_cuda.dll"):
        loader.use_file(str(folder / name))
    # pip's record does not list the DLLs of conda's libtorch.
    for dll in loader.in_use():
        if dll.path is None and _OWN_DLL.fullmatch(dll.name):
            raise FileNotFoundError(folder / dll.name)
    return loader


def import_on_windows(host: Host, environment: Environment, framework: Framework, loader: Loader) -> None:
    """Load what the import does, without counting any of it as used."""
    lib, binaries, search = Path(framework.site, "torch", "lib"), _dll_folder(framework), loader.search
    uses_pathfinder = "load_nvidia_dynamic_lib" in (read_utf8(lib.parent / "__init__.py") or "")  # from 2.16
    if uses_pathfinder:
        # These also name libraries that our tables lack, such as CUPTI's.
        importers = filter(None, (search.binary(str(binaries / name)) for name in ("torch_cuda.dll", "torch_cpu.dll")))
        imported = [name for importer in importers for name in importer.needed]
        pathfinder.preload(host, environment, framework, loader, [*pathfinder.cuda_names(host, framework), *imported])
    own = [str(lib), conda_dll_folder(environment.prefix), os.path.join(environment.prefix, "bin")]
    search.added_folders[:0] = own
    runtime_folders = (*own, conda_dll_folder(os.path.dirname(search.program)))
    if not any(loading.files_matching(Path(folder, "cudart64*.dll")) for folder in runtime_folders):
        variable = f"CUDA_PATH_V{(framework.cuda or '').replace('.', '_')}"
        toolkit = host.environ.get(variable) or xla.windows_toolkit(host, framework.cuda)
        search.added_folders.append(os.path.join(toolkit, "bin"))
    if uses_pathfinder:
        cudnn = loader.get("cudnn64_9.dll")
        opened = (Path(cudnn.path).parent if cudnn and cudnn.path else lib) / "cudnn*.dll"
    else:
        # It opens every DLL in its folder, and tries one that fails again with PATH.
        search.path_folders[:0] = own
        search.added_folders += search.path_folders
        opened = lib / "*.dll"
    for path in (*loading.files_matching(opened), binaries / "torch_python.dll", binaries / "torch_cuda.dll"):
        loader.preload(str(path), "framework", "safe")


def _dll_folder(framework: Framework) -> Path:
    """Return the folder of PyTorch's own DLLs, which conda-forge moves out of the package."""
    in_package = Path(framework.site, "torch", "lib")
    in_conda = Path(framework.site).parent.parent / "Library" / "bin"
    moved = not disk.isfile(in_package / "torch_python.dll") and disk.isfile(in_conda / "torch_cuda.dll")
    return in_conda if moved else in_package


def _companions(environment: Environment) -> Iterator[Companion]:
    for installed in filter(None, map(environment.distribution, COMPANIONS)):
        # PyPI's metadata leaves the variant out.
        text = read_text(Path(installed.site, installed.name, "version.py")) or installed.version
        variant = re.search(r"\+(?:cpu|cu(\d+)(\d))\b", text)
        cuda = f"{variant[1]}.{variant[2]}" if variant and variant[1] else None
        yield Companion(installed.name, installed.version, cuda, bool(cuda) if variant else None)


PROBE = PackageProbe(
    read_build,
    resolve,
    links_to_cuda=True,
    cudnn_folders=("torch/lib",),
    imported=imported,
    libraries=r"(lib)?(c10|torch|caffe2)(_(cpu|cuda|python|hip|xpu|nvrtc|global_deps|cuda_cu|cuda_cpp|cuda_linalg))?\.(so|dll)",
    cuda_libraries=r".*_cuda.*",
    # Its C interface, what lies in its C++ namespaces, and its conversions of Python's objects.
    symbols=rb"^(aoti_torch_|torch_|(_Z\d+)?THP|_Z(T[VIS]|GV|Z)*NK?[RO]?(8pybind116detail11type_casterIN)?"
    rb"(2at|3c10|4c10d|5torch|6caffe2))",
    release_in_names=r"(?:torch|pt)_?([12])[._]?(\d\d?)(?!\d)",
)
