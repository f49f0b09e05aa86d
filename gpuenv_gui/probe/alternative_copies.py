"""Fitting copies of a library that the user has already, and that the framework does not load."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, cudnn_parts_of, dll_name, soname
from gpuenv_gui.knowledge.cuda import cudnn_satisfies
from gpuenv_gui.loader.search import Search, resolve_folders
from gpuenv_gui.model.snapshot import Environment, Framework, Library
from gpuenv_gui.model.versions import major
from gpuenv_gui.probe.libraries import cudnn_version_of
from gpuenv_gui.probe.xla import windows_toolkit


def with_alternative_copies(host: Host, environment: Environment, framework: Framework, search: Search) -> Framework:
    prefix = os.path.join(disk.realpath(environment.prefix), "")
    libraries = []
    for library in framework.libraries:
        folders = _folders(host, environment, library) if _needs_alternative(framework, library) else ()
        files, version = _first_fitting(framework, library, folders, search)
        is_own = all(path.startswith(prefix) for path in files)
        libraries.append(replace(library, spare=files, spare_version=version, spare_is_own=is_own))
    return replace(framework, libraries=tuple(libraries))


def _needs_alternative(framework: Framework, library: Library) -> bool:
    if library is not framework.cudnn_library:
        return library.state != "found" and not library.is_part
    family = (file for file in framework.libraries if file.component == "cudnn")
    if any(file.state != "found" or file.lacks_symbols_for for file in family):
        return True
    return library.version is not None and not _cudnn_fits(framework, library.version, library.built_for_cuda)


def _first_fitting(
    framework: Framework, library: Library, folders: Iterable[str], search: Search
) -> tuple[tuple[str, ...], str | None]:
    """Return the files of the first copy that would do, in loading order, and its version if it is a cuDNN."""
    for folder in dict.fromkeys(folders):
        path = resolve_folders(os.path.join(folder, library.name))
        if search.needed(path) is None or not _is_for(folder, framework.cuda or ""):
            continue
        if library is not framework.cudnn_library:
            return _with_linked([path], search), None
        parts = cudnn_parts_of(f"libcudnn.so.{major(framework.cudnn or '')}" if path.endswith(".so") else library.name)
        files = _with_linked([*(os.path.join(os.path.dirname(path), part) for part in parts), path], search)
        found_parts = [file for file in files if "cudnn" in os.path.basename(file)][:-1]
        if parts and not found_parts:
            continue
        version, cuda = cudnn_version_of([*found_parts[:1], path])
        if _cudnn_fits(framework, version, cuda):
            return files, version
    return (), None


def _cudnn_fits(framework: Framework, version: str | None, cuda: str | None) -> bool:
    same_cuda = cuda is None or major(cuda) == major(framework.cuda or "")
    return version is not None and same_cuda and cudnn_satisfies(version, framework.cudnn or version)


def _folders(host: Host, environment: Environment, library: Library) -> Iterator[str]:
    windows = host.system == "windows"
    yield os.path.join(environment.prefix, "Library/bin" if windows else "lib")  # conda's
    # The copy that is loaded counts too: it may be only cuDNN's parts that are stale, or not found.
    seen = (*filter(None, [library.path]), *library.hides)
    yield from (os.path.dirname(path) for path in seen if not path.startswith(environment.site + os.sep))
    homes: list[str | Path] = [
        value for name, value in host.environ.items() if name.startswith(("CUDA_HOME", "CUDA_PATH"))
    ]
    if windows:
        homes += children(Path(windows_toolkit(host, "")).parent)
        yield from (os.path.join(home, *folder) for home in homes for folder in (["bin"], ["bin", "x64"]))
        yield from map(str, Path(host.program_files, "NVIDIA/CUDNN").glob("*/bin/**/"))
    else:
        homes += children(host.system_path("/usr/local"), "cuda.*")
        yield from (os.path.join(home, "lib64") for home in (*homes, host.system_path("/opt/cuda")))


def _is_for(folder: str, cuda: str) -> bool:
    """Judge a folder by the CUDA runtime in it, since several libraries keep one name across CUDA's majors."""
    runtimes = {child.name for child in children(folder, r"(libcudart\.so\.|cudart64_).*")}
    ours = soname("cudart", cuda) or ""
    return not runtimes or not runtimes.isdisjoint({ours, dll_name(ours)})


def _with_linked(paths: list[str], search: Search) -> tuple[str, ...]:
    """Return each file after the libraries in its folder that it links to, which it may have no way to find."""
    ordered: list[str] = []
    seen: set[str] = set()

    def add(path: str) -> None:
        if os.path.normcase(path) not in seen and (names := search.needed(path)) is not None:
            seen.add(os.path.normcase(path))
            for name in names:
                if component_of_library(name) or name == "zlibwapi.dll":
                    add(os.path.join(os.path.dirname(path), name))
            ordered.append(resolve_folders(path))

    for path in paths:
        add(path)
    return tuple(ordered)
