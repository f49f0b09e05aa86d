"""The libraries other than CUDA's that a framework can't start without, and that are missing or too old."""

import os
import re
from collections.abc import Collection, Iterator

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, is_nvidia_library
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.elf import Elf, section_or_all
from gpuenv_gui.loader.pe import Pe, file_version
from gpuenv_gui.loader.process import Loaded, Loader
from gpuenv_gui.model.snapshot import Framework, GpuPackage, SystemFault
from gpuenv_gui.model.versions import release

# The driver has rules of its own, and the others are part of the interpreter.
_NOT_JUDGED = ("libcuda.so", "libnvidia-", "libpython", "ld-linux")
_VERSIONED = ("libstdc++.so.6", "libc.so.6", "libm.so.6")
# What Windows does not come with. Any other import that is not found is taken for a part of Windows that we can't see.
_REDISTRIBUTABLE = re.compile(r"(msvcp|vcruntime|vcomp|concrt|libomp)140\w*(\.x86_64)?\.dll|zlibwapi\.dll")
_THIRD_PARTY = re.compile(r"(lib.+|.+-\d+|.+-[0-9a-f]{32}|(mkl|tbb|opencv|boost|msmpi|openblas).*)\.dll")
# Code from this compiler on crashes in an older msvcp140.dll as soon as it locks a mutex.
_NEW_MUTEX = (14, 40)


def system_faults(host: Host, framework: Framework, loader: Loader) -> tuple[SystemFault, ...]:
    """Return the faults, or raise DamagedBinary if one of these libraries is damaged."""
    return tuple(_on_windows(framework, loader) if host.system == "windows" else _on_linux(host, loader))


def _on_linux(host: Host, loader: Loader) -> Iterator[SystemFault]:
    loaded = {file.name: file for file in loader.in_use()}
    for name, file in loaded.items():
        if component_of_library(name) or name.startswith(_NOT_JUDGED):
            continue
        if file.is_damaged:
            raise DamagedBinary(file.path)
        # A system without this cache, such as NixOS, finds its libraries in ways that are not followed here.
        if file.path is None and host.linker_cache:
            yield SystemFault(name, file.asker)
    for name in _VERSIONED:
        if name in loaded and (fault := _lacking_symbol_version(loaded[name], loaded.values(), loader)):
            yield fault


def _lacking_symbol_version(library: Loaded, users: Collection[Loaded], loader: Loader) -> SystemFault | None:
    if library.path is None:
        return None
    needs = {
        version: user.path
        for user in users
        if user.path and isinstance(user.binary, Elf)
        for name, version in user.binary.versions
        if name == library.name
    }
    # A module imported earlier, such as NumPy, may have brought in the interpreter's copy instead.
    interpreters_copy = next((path for path, _ in loader.search.copies(library.name)), library.path)
    for copy in {library.path, interpreters_copy}:
        if needs:
            texts = section_or_all(copy, b".dynstr")
            # Linkers put versions last.
            needs = {version: user for version, user in needs.items() if texts.rfind(os.fsencode(version) + b"\0") < 0}
    return next((SystemFault(library.name, user, library.path, version) for version, user in needs.items()), None)


def _on_windows(framework: Framework, loader: Loader) -> Iterator[SystemFault]:
    loaded = loader.in_use()
    for dll in loaded:
        if dll.is_damaged and not component_of_library(dll.name) and dll.found_by != "system":
            raise DamagedBinary(dll.path)
        if dll.path is None and (_REDISTRIBUTABLE.fullmatch(dll.name) or _is_third_party(framework, dll.name)):
            yield SystemFault(dll.name, dll.asker)
        elif dll.path and dll.name == "msvcp140.dll" and (version := _outdated_runtime_version(dll.path)):
            users = (file.path for file in loaded if dll.name in file.needed and _needs_new_mutex(file))
            if user := next((path for path in users if path and path.startswith(framework.site)), None):
                newer = (path for path in dll.hides if file_version(path) and not _outdated_runtime_version(path))
                yield SystemFault(dll.name, user, dll.path, "{}.{}".format(*_NEW_MUTEX), version, next(newer, None))


def _is_third_party(framework: Framework, name: str) -> bool:
    """Return whether a GPU package links to a DLL that, by its name, is no part of Windows and none of our wheels'."""
    is_foreign = is_nvidia_library(name) or _THIRD_PARTY.fullmatch(name)
    return isinstance(framework, GpuPackage) and bool(is_foreign) and not component_of_library(name)


def _needs_new_mutex(file: Loaded) -> bool:
    return isinstance(file.binary, Pe) and file.binary.linker >= _NEW_MUTEX


def _outdated_runtime_version(path: str) -> str | None:
    version = file_version(path)
    return version.numbers if version and (14, 0) <= release(version.numbers) < _NEW_MUTEX else None
