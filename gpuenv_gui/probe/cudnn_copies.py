"""Every copy of cuDNN, whether or not a framework would load it. Versions come from the files alone."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.pe import file_version
from gpuenv_gui.model.machine import CudnnCopy, Origin, Toolkit
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.probe.cudnn_version import header_version, version_of_copy
from gpuenv_gui.probe.library_folders import system_folders, user_folders
from gpuenv_gui.probe.package_probe import probe_of
from gpuenv_gui.probe.toolkits import origin_of, subfolders
from gpuenv_gui.probe.windows.nvidia_folders import cudnn_folders, cudnn_home, dll_folders, toolkit_folders


def machine_cudnn_copies(host: Host, toolkits: Iterable[Toolkit]) -> tuple[CudnnCopy, ...]:
    roots = [Path(toolkit.root) for toolkit in toolkits]
    if host.system == "windows":
        inside = [folder for root in (*roots, *toolkit_folders(host)) for folder in dll_folders(root)]
        return _copies(host, [*system_folders(host, "cudnn"), *user_folders(host), *inside, *cudnn_folders(host)])
    roots.append(host.system_path("/usr/local/cuda"))
    inside = [folder for root in roots for folder in subfolders(root, "lib64", "lib")]
    return _copies(host, [*user_folders(host), *system_folders(host, "libcudnn.so"), *inside])


def cudnn_copies_in(host: Host, environment: Environment) -> tuple[CudnnCopy, ...]:
    if host.system == "windows":
        in_conda, in_wheel = dll_folders(Path(environment.prefix, "Library")), "nvidia/cudnn/bin"
    else:
        in_conda, in_wheel = [Path(environment.prefix, "lib")], "nvidia/cudnn/lib"
    carried = [folder for entry in entries() for folder in probe_of(entry.name).cudnn_folders]
    sites = dict.fromkeys(distribution.site for distribution in environment.distributions)
    in_sites = [Path(site, folder) for site in sites for folder in (in_wheel, *carried)]
    return _copies(host, [*in_conda, *in_sites] if environment.kind == "conda" else in_sites)


def _copies(host: Host, folders: Iterable[str | Path]) -> tuple[CudnnCopy, ...]:
    windows = host.system == "windows"
    pattern = r"(?i)cudnn64_\d{1,3}\.dll" if windows else r"libcudnn\.so\.\d+"
    version, origin = (_dll_version, _dll_origin) if windows else (_version, _origin)
    copies: dict[str, CudnnCopy] = {}
    for file in (child for folder in dict.fromkeys(folders) for child in children(folder, pattern)):
        if disk.isfile(file) and real_key(file) not in copies:
            copies[real_key(file)] = CudnnCopy(str(file), version(file), origin(host, file))
    return tuple(copies.values())


def _dll_origin(host: Host, file: Path) -> Origin:
    if Path(real_key(file)).is_relative_to(real_key(cudnn_home(host))):
        return "installer"
    origin = origin_of(host, file.parent.parent)
    return origin if origin in ("wheel", "conda") else "unknown"


def _dll_version(file: Path) -> str:
    major = file.stem.partition("_")[2]
    # Up to cuDNN 7, and in some of 8, the version resource holds a number such as 6.14.11.10010 instead.
    resource = file_version(str(file)) if int(major) >= 8 else None
    claims: list[str | None] = [resource.numbers.rpartition(".")[0]] if resource else []
    # Headers lie in include beside bin, or in include\12.9 beside bin\12.9.
    for binaries in (parent for parent in file.parents[:3] if parent.name.lower() == "bin"):
        include = binaries.with_name("include")
        claims += map(header_version, (include / file.relative_to(binaries).parts[0], include))
    return _checked_version(file, major, claims)


def _version(file: Path) -> str:
    if found := re.fullmatch(r"libcudnn\.so\.(\d+\.\d+\.\d+)", os.path.basename(disk.realpath(file))):
        return found[1]
    return _checked_version(file, file.suffix[1:], [header_version(_root(file) / "include")])


def _checked_version(file: Path, major: str, claims: list[str | None]) -> str:
    """Return the first claim that fits the major version in the file's name, or else what its binaries say."""
    claimed = next((claim for claim in claims if claim and claim.startswith(f"{major}.")), None)
    return claimed or version_of_copy(str(file)) or major


def _origin(host: Host, file: Path) -> Origin:
    root = _root(file)
    origin = origin_of(host, root)
    # No toolkit ships cuDNN, so a copy inside one was put there by hand.
    in_usr = root == Path(disk.realpath(host.system_path("/usr")))
    return origin if in_usr or origin in ("wheel", "conda") else "unknown"


def _root(file: Path) -> Path:
    folder = Path(disk.realpath(file)).parent
    return folder.parent.parent if folder.name.endswith("-linux-gnu") else folder.parent
