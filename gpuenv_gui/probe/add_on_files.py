"""What several add-ons' probes read from their packages' folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.knowledge.components import component_of_library
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.elf import elf_or_none
from gpuenv_gui.loader.pe import pe_or_none
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.packages import recorded_files


def extensions(folder: Path, stem: str, elsewhere: Iterable[str] = ()) -> list[str]:
    """Return the folder's extension modules whose names match the pattern `stem`, whatever their Python tags.

    If it has none, they are picked from `elsewhere`, in a folder of the same name, as for an editable install.
    """
    pattern = rf"(?:{stem})(\.[\w-]+)?\.(so|pyd)"
    moved = (path for path in map(Path, elsewhere) if path.parent.name == folder.name)
    return [str(path) for path in children(folder, pattern) or moved if re.fullmatch(pattern, path.name)]


def own_folder(package: GpuPackage) -> Path:
    return Path(package.site, package.module)


def linked_names(path: str) -> tuple[str, ...]:
    binary = pe_or_none(path) if path.lower().endswith((".dll", ".pyd")) else elf_or_none(path)
    return binary.needed if binary else ()


def has_cuda(path: str) -> bool:
    """Tell whether the binary links to one of CUDA's libraries, or holds GPU code."""
    return any(map(component_of_library, linked_names(path))) or bool(fatbin.architectures(path))


def with_build_kind(environment: Environment, package: GpuPackage, *, is_for_cuda: bool) -> GpuPackage:
    """Note whether it is a CUDA build. Files that are damaged or lie elsewhere are no sign of a build without it."""
    if package.damage or package.not_checked:
        return package
    if is_for_cuda:
        return replace(package, cuda_build=True)
    if not disk.isfile(own_folder(package) / "__init__.py"):
        return replace(package, cuda_build=None, not_checked=msg("its files are not where its record is"))
    installed = environment.distribution(package.distribution)
    if installed and not installed.from_conda:  # conda moves files that pip has recorded
        for path, _ in recorded_files(Path(installed.site, installed.info), r"\.so[\d.]*,", r"\.pyd,", r"\.dll,"):
            if not (disk.isfile(path) and (elf_or_none(path) or pe_or_none(path))):
                return replace(package, damage=msg("{path} is missing, unreadable or cut short.", path=path))
    return replace(package, cuda_build=False)
