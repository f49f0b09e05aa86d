"""The steps of following a framework's start that are the same for all frameworks, on Linux and on Windows."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import (
    SELF_CONTAINED,
    component_of_library,
    cudnn_parts_of,
    dll_name,
    soname,
    unhashed,
    wheel_libraries,
)
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.binary import mapped
from gpuenv_gui.loader.process import Loaded, Loader
from gpuenv_gui.loader.search import Order, resolve_folders
from gpuenv_gui.model.snapshot import Environment, Framework, Library
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.packages.frameworks import cuda_wheels_of
from gpuenv_gui.probe.alternative_copies import with_alternative_copies
from gpuenv_gui.probe.libraries import first_unserved_caller, identify
from gpuenv_gui.probe.packages import recorded_files
from gpuenv_gui.probe.system_faults import system_faults


def start(host: Host, environment: Environment, framework: Framework, opener: str | Path) -> Loader:
    """Return the process as it is before the framework's own code runs."""
    loader = Loader(host, environment, str(opener))
    run_hook(environment, framework, loader)
    return loader


def run_hook(environment: Environment, framework: Framework, loader: Loader) -> None:
    hook = environment.hook_for(framework.name)
    paths = [os.path.join(environment.site, path) for path in (hook.preload if hook else ())]
    loader.search.path_folders[:0] = dict.fromkeys(os.path.dirname(os.path.normpath(path)) for path in paths)
    for path in paths:
        loader.preload(path, "hook")


def load_components(
    host: Host, framework: Framework, loader: Loader, components: Iterable[str], order: Order = "plain"
) -> None:
    """Ask for each of these by the name that it has in this build's CUDA."""
    for name in filter(None, (soname_for(framework, component) for component in components)):
        loader.load(dll_name(name) if host.system == "windows" else name, order)


def finish(
    host: Host, environment: Environment, framework: Framework, loader: Loader, by_name: Collection[str] = ()
) -> Framework:
    """Add what has been loaded. `by_name` are the components that the framework does not open by their paths."""
    load_cudnn_parts(loader)
    loaded = loader.in_use()
    libraries = identify(host, environment, list(_cuda_libraries(loaded)))
    if host.system != "windows":  # the symbols of DLLs are not read
        lowest = {wheel.package: wheel.lowest for wheel in cuda_wheels_of(framework, environment)}
        libraries = tuple(_with_callers_checked(library, loaded, lowest) for library in libraries)
    _require_own_files(environment, framework, loaded)
    framework = replace(framework, libraries=libraries, system_faults=system_faults(host, framework, loader))
    unsearched = (*framework.unsearched, *_unsearched(host, environment, framework, loader, by_name))
    return with_alternative_copies(host, environment, replace(framework, unsearched=unsearched), loader.search)


def soname_for(framework: Framework, component: str) -> str | None:
    if component == "cudnn":
        return framework.cudnn and f"libcudnn.so.{major(framework.cudnn)}"
    return soname(component, framework.cuda or "")


def lacks_cuda_library(loader: Loader) -> bool:
    return any(file.path is None and component_of_library(file.name) for file in loader.in_use())


def with_architectures(framework: Framework, *binaries: str | Path) -> Framework:
    """Unless they are known already, take them from the first of these binaries that holds GPU code."""
    found = (fatbin.architectures(str(binary)) for binary in binaries)
    return replace(framework, architectures=framework.architectures or next(filter(None, found), ()))


def extension_suffix(host: Host) -> str:
    return ".pyd" if host.system == "windows" else ".so"


def files_matching(pattern: Path) -> list[str]:
    """Return the sorted paths that match. Only the file's name may hold wildcards."""
    return [str(child) for child in children(pattern.parent) if fnmatch(child.name, pattern.name)]


def load_cudnn_parts(loader: Loader) -> None:
    """Load the parts that cuDNN's main library names. From version 8 it only dispatches, and asks for each by name."""
    for main in loader.in_use():
        if main.path and main.binary and unhashed(main.name).lower().startswith(("libcudnn.so", "cudnn64")):
            with mapped(main.path) as data:
                known = cudnn_parts_of(main.binary.soname or main.name)
                named = [part for part in known if data.find(re.split(r"\.|64_", part)[0].encode()) >= 0]
            for part in named:
                loader.load(part, asker=main.path)


def _cuda_libraries(loaded: Iterable[Loaded]) -> Iterator[Library]:
    for file in loaded:
        if component := component_of_library(file.name):
            # Windows' import tables are read in lower case.
            name = file.name.replace("cublaslt64", "cublasLt64").replace("nvjitlink_", "nvJitLink_")
            library = Library(name, component.name, path=file.path, found_by=file.found_by, hides=file.hides)
            if file.binary:
                yield replace(library, state="found", soname=None if file.binary.soname == name else file.binary.soname)
            else:
                yield replace(library, state="damaged" if file.is_damaged else "missing")


def _with_callers_checked(library: Library, loaded: list[Loaded], lowest: Mapping[str, str]) -> Library:
    """Note the file, if any, that calls a function which this copy lacks. Importing it would fail."""
    prefix = SELF_CONTAINED.get(library.component)
    # Symbols take long to read, and a wheel that the framework asks for has them all.
    is_as_asked = library.owner in lowest and parts(library.version or "") >= parts(lowest[library.owner or ""])
    if is_as_asked or prefix is None or library.state != "found":
        return library
    callers = (file.path for file in loaded if file.path and library.name in file.needed)
    return replace(library, lacks_symbols_for=first_unserved_caller([library], callers, prefix))


def _require_own_files(environment: Environment, framework: Framework, loaded: list[Loaded]) -> None:
    """Raise if a library that was not found is one that the framework should have brought."""
    distribution = environment.distribution(framework.distribution)
    missing = {file.name.lower() for file in loaded if file.path is None}
    if distribution and missing:
        for path, _ in recorded_files(Path(distribution.site, distribution.info), r"\.(?i:so|dll|pyd)"):
            if os.path.basename(path).lower() in missing and not disk.isfile(path):
                raise FileNotFoundError(path)


def _unsearched(
    host: Host, environment: Environment, framework: Framework, loader: Loader, by_name: Collection[str]
) -> Iterator[str]:
    """Yield the components whose wheel, once installed, would not be found or would not come first."""
    for component, paths in wheel_libraries(framework.cuda or "", framework.cudnn_wanted, host.system).items():
        files = [os.path.join(environment.site, path) for path in paths]
        if host.system == "windows":
            if component in by_name and not _is_loaded_from(framework, component, files):
                yield component
        # A wheel's library finds its companions, and nvJitLink, by its own RUNPATH.
        elif any(_is_shadowed(loader, file) for file in files) or (
            component in by_name and not loader.would_choose(files[-1])
        ):
            yield component


def _is_loaded_from(framework: Framework, component: str, files: list[str]) -> bool:
    chosen = {os.path.normcase(library.path or "") for library in framework.libraries if library.component == component}
    return bool(chosen) and chosen <= {os.path.normcase(resolve_folders(file)) for file in files}


def _is_shadowed(loader: Loader, path: str) -> bool:
    """Return whether LD_LIBRARY_PATH offers another copy, which comes before any RUNPATH."""
    copies = loader.search.copies(os.path.basename(path))
    offered = next((copy for copy, found_by in copies if found_by == "LD_LIBRARY_PATH"), None)
    return offered is not None and disk.realpath(offered) != disk.realpath(path)
