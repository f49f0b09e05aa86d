"""The beginning and the end of following a framework's start on Windows, which are the same for all."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, cudnn_parts_of, wheel_libraries
from gpuenv_gui.loader.elf import mapped
from gpuenv_gui.loader.linux_search import tidy
from gpuenv_gui.loader.pe import DamagedPe, file_version
from gpuenv_gui.loader.windows import Dll, Process
from gpuenv_gui.model.snapshot import Environment, Framework, Library, SystemFault
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe.alternative_copies import with_spares
from gpuenv_gui.probe.libraries import identify
from gpuenv_gui.probe.loading import require_own_files

# What Windows does not come with. Any other import that is not found is taken for a part of Windows that we can't see.
_REDISTRIBUTABLE = re.compile(r"(msvcp|vcruntime|vcomp|concrt|libomp)140\w*(\.x86_64)?\.dll|zlibwapi\.dll")
# Code from this compiler on crashes in an older msvcp140.dll as soon as it locks a mutex.
_NEW_MUTEX = (14, 40)


def start(host: Host, environment: Environment, framework: Framework, opener: str | Path) -> Process:
    """The process as it is before the framework's own code runs."""
    process = Process(host, environment, str(opener))
    hook = environment.hook_for(framework.name)
    paths = [os.path.normpath(os.path.join(environment.site, path)) for path in (hook.preload if hook else ())]
    process.path[:0] = dict.fromkeys(map(os.path.dirname, paths))
    for path in paths:
        process.preload(path, "hook")
    return process


def finish(
    host: Host, environment: Environment, framework: Framework, process: Process, by_name: Collection[str] = ()
) -> Framework:
    """`by_name` are the components that the framework leaves Windows to find."""
    _load_cudnn_parts(process)
    loaded = process.in_use()
    require_own_files(environment, framework, [each.name for each in loaded if each.path is None])
    framework = replace(
        framework,
        libraries=identify(host, environment, list(_cuda_libraries(loaded))),
        system_faults=tuple(_faults(framework, loaded)),
    )
    unsearched = list(framework.unsearched)
    for component, paths in wheel_libraries(framework.cuda or "", framework.cudnn_wanted, "windows").items():
        files = [os.path.normcase(tidy(os.path.join(environment.site, path))) for path in paths]
        chosen = {
            os.path.normcase(library.path or "") for library in framework.libraries if library.component == component
        }
        if component in by_name and not (chosen and chosen <= set(files)):
            unsearched.append(component)
    return with_spares(
        host, environment, replace(framework, unsearched=tuple(unsearched)), lambda path: _imports(process, path)
    )


def _imports(process: Process, path: str) -> tuple[str, ...] | None:
    pe = process.pe(path) if process.is_loadable(path) else None
    return pe.imports if pe else None


def _load_cudnn_parts(process: Process) -> None:
    """From version 8 the main DLL only dispatches. It asks for its parts by name, and does not look beside itself."""
    for main in process.in_use():
        if main.path and main.pe and main.name.lower().startswith("cudnn64"):
            with mapped(main.path) as data:
                named = [
                    part for part in cudnn_parts_of(main.name) if data.find(part.partition("64_")[0].encode()) >= 0
                ]
            for part in named:
                process.load(part)


def _cuda_libraries(loaded: list[Dll]) -> Iterator[Library]:
    for dll in loaded:
        if component := component_of_library(dll.name):
            # Import tables are read in lower case.
            name = dll.name.replace("cublaslt", "cublasLt").replace("nvjitlink", "nvJitLink")
            yield Library(
                name,
                component.name,
                "found" if dll.pe else "damaged" if dll.path else "missing",
                dll.path,
                dll.found_by,
                hides=dll.hides,
            )


def _faults(framework: Framework, loaded: list[Dll]) -> Iterator[SystemFault]:
    for dll in loaded:
        if dll.path and dll.pe is None and not component_of_library(dll.name) and dll.found_by != "system":
            raise DamagedPe(dll.path)
        if dll.path is None and _REDISTRIBUTABLE.fullmatch(dll.name):
            yield SystemFault(dll.name, dll.asker)
        elif dll.path and dll.name == "msvcp140.dll" and (found := _outdated(dll.path)):
            users = (
                each for each in loaded if each.pe and dll.name in each.pe.imports and each.pe.linker >= _NEW_MUTEX
            )
            if user := next((each.path for each in users if each.path and each.path.startswith(framework.site)), None):
                newer = next((path for path in dll.hides if file_version(path) and not _outdated(path)), None)
                yield SystemFault(dll.name, user, dll.path, "{}.{}".format(*_NEW_MUTEX), found, newer)


def _outdated(path: str) -> str | None:
    version = file_version(path)
    return version.numbers if version and (14, 0) <= release(version.numbers) < _NEW_MUTEX else None
