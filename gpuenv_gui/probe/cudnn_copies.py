"""Every copy of cuDNN, whether or not a framework would load it. Versions come from the files alone."""

import re
from collections.abc import Iterable
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children, read_text, real_key
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import CudnnCopy, Origin, Toolkit
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.probe.cudnn_version import version_of_copy
from gpuenv_gui.probe.library_folders import system_folders, user_folders
from gpuenv_gui.probe.toolkit_files import origin_of, subfolders
from gpuenv_gui.probe.windows.nvidia_folders import cudnn_folders, cudnn_home, dll_folders, toolkit_folders


def machine_cudnn_copies(host: Host, toolkits: Iterable[Toolkit]) -> tuple[CudnnCopy, ...]:
    if host.system == "windows":
        roots = [*(Path(toolkit.root) for toolkit in toolkits), *toolkit_folders(host)]
        searched = [*map(Path, [*system_folders(host, "cudnn"), *user_folders(host)])]
        inside = [folder for root in roots for folder in dll_folders(root)]
        return _dll_copies(host, [*searched, *inside, *cudnn_folders(host)])
    folders = [Path(folder) for folder in [*user_folders(host), *system_folders(host, "libcudnn.so")]]
    roots = [*(Path(toolkit.root) for toolkit in toolkits), host.system_path("/usr/local/cuda")]
    return _copies(host, folders + [folder for root in roots for folder in subfolders(root, "lib64", "lib")])


def cudnn_copies_in(host: Host, environment: Environment) -> tuple[CudnnCopy, ...]:
    sites = dict.fromkeys(distribution.site for distribution in environment.distributions)
    if host.system == "windows":
        own = dll_folders(Path(environment.prefix, "Library")) if environment.kind == "conda" else []
        return _dll_copies(
            host, own + [Path(site, name) for site in sites for name in ("nvidia/cudnn/bin", "torch/lib")]
        )
    folders = [Path(environment.prefix, "lib")] if environment.kind == "conda" else []
    for site in sites:
        folders += [Path(site, "nvidia/cudnn/lib"), Path(site, "torch/lib")]
    return _copies(host, folders)


def _copies(host: Host, folders: Iterable[Path]) -> tuple[CudnnCopy, ...]:
    copies: dict[str, CudnnCopy] = {}
    for folder in folders:
        for file in children(folder, r"libcudnn\.so\.\d+"):
            if disk.isfile(file):
                real = Path(disk.realpath(file))
                copies.setdefault(str(real), CudnnCopy(str(file), _version(file, real), _origin(host, real)))
    return tuple(copies.values())


def _dll_copies(host: Host, folders: Iterable[Path]) -> tuple[CudnnCopy, ...]:
    copies: dict[str, CudnnCopy] = {}
    for file in (child for folder in dict.fromkeys(folders) for child in children(folder, "(?i)cudnn64_.*")):
        found = re.fullmatch(r"cudnn64_(\d{1,3})\.dll", file.name.lower())
        if found and disk.isfile(file) and real_key(file) not in copies:
            copies[real_key(file)] = CudnnCopy(str(file), _dll_version(file, found[1]), _dll_origin(host, file))
    return tuple(copies.values())


def _dll_origin(host: Host, file: Path) -> Origin:
    if Path(real_key(file)).is_relative_to(real_key(cudnn_home(host))):
        return "installer"
    origin = origin_of(host, file.parent.parent)
    return origin if origin in ("wheel", "conda") else "unknown"


def _dll_version(file: Path, major: str) -> str:
    """Up to cuDNN 7, and in some of 8, the version resource holds a number such as 6.14.11.10010 instead."""
    resource = file_version(str(file)) if int(major) >= 8 else None
    claims = [resource.numbers.rpartition(".")[0]] if resource else []
    # Headers lie in include beside bin, or in include\12.9 beside bin\12.9.
    for binaries in (each for each in file.parents[:3] if each.name.lower() == "bin"):
        include = binaries.with_name("include")
        claims += (header_version(each) or "" for each in (include / file.relative_to(binaries).parts[0], include))
    claimed = next((claim for claim in claims if claim.startswith(f"{major}.")), None)
    return claimed or version_of_copy(str(file)) or major


def _root(library: Path) -> Path:
    folder = library.parent
    return folder.parent.parent if folder.name.endswith("-linux-gnu") else folder.parent


def _origin(host: Host, library: Path) -> Origin:
    """No toolkit ships cuDNN, so a copy inside one was put there by hand."""
    origin = origin_of(host, _root(library))
    in_usr = _root(library) == Path(disk.realpath(host.system_path("/usr")))
    return origin if in_usr or origin in ("wheel", "conda") else "unknown"


def _version(file: Path, real: Path) -> str:
    if found := re.fullmatch(r"libcudnn\.so\.(\d+\.\d+\.\d+)", real.name):
        return found[1]
    major = file.suffix[1:]
    found_in_header = header_version(_root(real) / "include") or ""
    return found_in_header if found_in_header.startswith(f"{major}.") else version_of_copy(str(file)) or major


def header_version(include: str | Path) -> str | None:
    """From the folder of cuDNN's headers."""
    for name in ("cudnn_version.h", "cudnn.h"):
        numbers = re.findall(
            r"#define\s+CUDNN_(?:MAJOR|MINOR|PATCHLEVEL)\s+(\d+)", read_text(Path(include, name)) or ""
        )
        if len(numbers) == 3:
            return ".".join(numbers)
    return None
