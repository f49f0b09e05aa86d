"""Adds to each resolved library what it really is: its version, its wheel, and whether it fits its neighbours."""

import os
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import components, split_cuda_suffix
from gpuenv_gui.loader.elf import read_elf, symbols
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.snapshot import Distribution, Environment, Library
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.probe.cudnn_version import cuda_in_binary, header_version, version_in_binary, version_of_copy
from gpuenv_gui.probe.packages import has_size, installed_cuda_binaries, package_records, recorded_files

# The libraries that others link to, and how their functions' names begin. Later releases add functions.
_SYMBOL_PREFIXES = {"nvjitlink": b"__nvJitLink", "cublas": b"cublas", "cusparse": b"cusparse"}
_FIRST_CUDNN_PART = re.compile(r"_(graph|ops_infer)(\.|64)")


def identify(host: Host, environment: Environment, found: Sequence[Library]) -> tuple[Library, ...]:
    if not found:
        return ()
    # Of two wheels that record one file, the one that is whole wrote it.
    wheels = sorted(installed_cuda_binaries(environment), key=lambda binary: binary[0].damaged)
    libraries = [replace(_with_origin(library, wheels), setting=_setting(host, library)) for library in found]
    return tuple(_with_link_check(library, libraries) for library in _with_cudnn_version(libraries))


def cudnn_version_of(paths: Sequence[str]) -> tuple[str | None, str | None]:
    """Return a cuDNN's version, and the CUDA that it is for. `paths` are its first part, if any, then its main file."""
    cuda = next(filter(None, map(cuda_in_binary, paths)), None)
    if version := next(filter(None, map(version_in_binary, paths)), None):
        return version, cuda
    folder = os.path.dirname(paths[0])
    stated = (_stated_version(path) for path in paths if os.path.dirname(path) == folder)
    return next(filter(None, stated), None) or header_version(os.path.join(folder, os.pardir, "include")), cuda


def first_unserved_caller(libraries: Iterable[Library], callers: Iterable[str], prefix: bytes) -> str | None:
    """Return the first of the callers that needs a function with this prefix which none of these ELF files has."""
    offered = {name for library in libraries if library.path for name in symbols(library.path, prefix, defined=True)}
    return next((path for path in callers if symbols(path, prefix, defined=False) - offered), None)


def _setting(host: Host, library: Library) -> Setting | None:
    if library.path is None or not library.set_by_user:
        return None
    place = library.path if library.found_by == "LD_PRELOAD" else os.path.dirname(library.path)
    for setting in reversed(host.settings):
        if setting.understood and setting.variable == library.found_by and _is_same(setting.value, place):
            return setting
    return None


def _with_origin(library: Library, wheels: list[tuple[Distribution, str, int | None]]) -> Library:
    name = library.soname or library.name
    copies = [(wheel, path) for wheel, path, size in wheels if _answers_to(path, name) and has_size(path, size)]
    if library.path is None:
        return replace(library, unreachable_copy=next((path for _, path in copies), None))
    real = disk.realpath(library.path)
    if owner := next((wheel for wheel, path in copies if _is_same(path, real)), None):
        return replace(library, owner=owner.name, version=owner.version)
    return replace(library, version=_stated_version(real) or _version_of_foreign_wheel(library, real))


def _answers_to(path: str, name: str) -> bool:
    file = os.path.basename(path)
    return os.path.normcase(file) == os.path.normcase(name) or (name.endswith(".so") and file.startswith(name))


def _is_same(path: str, other: str) -> bool:
    return path == other or real_key(path) == real_key(other)


def _stated_version(path: str) -> str | None:
    """Return the version in the file's name or a DLL's resource. NVIDIA numbers most DLLs 6.14.11, cuDNN 7 included."""
    if path.lower().endswith(".dll"):
        stated = file_version(path)
        in_product = re.search(r"CUDA (\d+\.\d+\.\d+)", stated.product) if stated else None
        if "cudnn" in os.path.basename(path).lower():
            return stated.numbers.rpartition(".")[0] if stated and major(stated.numbers) >= 8 else None
        return in_product[1] if in_product else None
    found = re.search(r"\.so\.(\d+\.\d+\.[\d.]+)$", disk.realpath(path))
    return found[1] if found else None


def _version_of_foreign_wheel(library: Library, path: str) -> str | None:
    """Return the version of a file that lies in another environment's site-packages."""
    site, nvidia, _ = path.rpartition(f"{os.sep}nvidia{os.sep}")
    for info in package_records(site) if nvidia else ():
        name, _, version = info.stem.partition("-")
        is_its_wheel = split_cuda_suffix(name.replace("_", "-"))[0] == components()[library.component].package
        if is_its_wheel and has_size(path, dict(recorded_files(info)).get(path, -1)):
            return version
    return None


def _with_cudnn_version(libraries: list[Library]) -> list[Library]:
    cudnn = sorted((library for library in libraries if library.component == "cudnn"), key=lambda file: file.is_part)
    if not cudnn or cudnn[0].path is None or cudnn[0].state != "found":
        return libraries
    main = cudnn[0]
    # The part that the others link to is the one that answers, and it may lie in another folder than the main file.
    first = next((file for file in cudnn if _FIRST_CUDNN_PART.search(file.name) and file.state == "found"), main)
    paths = list(dict.fromkeys(file.path for file in (first, main) if file.path))
    version, cuda = cudnn_version_of(paths)
    # A main file aborts the program when its part lacks a function. Parts that are newer than it have them all.
    newer_main = main.path if _is_newer_than_part(main, first) else None

    def with_version(library: Library) -> Library:
        is_beside_first = library in cudnn and os.path.dirname(library.path or "") == os.path.dirname(paths[0])
        if library is not main and not is_beside_first:
            return library
        caller = newer_main if library is first else None
        return replace(library, version=version or first.version, built_for_cuda=cuda, lacks_symbols_for=caller)

    return list(map(with_version, libraries))


def _is_newer_than_part(main: Library, part: Library) -> bool:
    """Compare their releases. The main file's code does not hold its own, so the part that lies beside it tells."""
    main_path, part_path = disk.realpath(main.path or ""), disk.realpath(part.path or "")
    if os.path.dirname(main_path) == os.path.dirname(part_path):
        return False
    main_version = version_of_copy(main_path) or main.version
    part_version = version_in_binary(part_path) or part.version
    return bool(main_version and part_version and parts(main_version)[:3] > parts(part_version)[:3])


def _with_link_check(library: Library, libraries: list[Library]) -> Library:
    prefix = _SYMBOL_PREFIXES.get(library.component)
    family = [file for file in libraries if file.component == library.component]  # cuBLAS comes as two files
    if prefix is None or library.name.endswith(".dll") or any(file.state != "found" for file in family):
        return library
    # The fault is noted on one of them: the likelier intruder, else the main one.
    if library is not min(family, key=lambda file: (not file.set_by_user, len(file.name))):
        return library
    loaded = [file.path for file in libraries if file.path and file.state == "found"]
    callers = (path for path in loaded if any(file.name in read_elf(path).needed for file in family))
    return replace(library, lacks_symbols_for=first_unserved_caller(family, callers, prefix))
