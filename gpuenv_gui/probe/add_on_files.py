"""What several add-ons' probes read from their packages' folders."""

from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.knowledge.components import component_of_library
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.elf import elf_or_none
from gpuenv_gui.loader.pe import pe_or_none
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg


def extensions(folder: Path, stem: str) -> list[str]:
    """Return the folder's extension modules whose names match the pattern `stem`, whatever their Python tags."""
    return [str(path) for path in children(folder, rf"(?:{stem})(\.[\w-]+)?\.(so|pyd)")]


def own_folder(package: GpuPackage) -> Path:
    return Path(package.site, package.module)


def linked_names(path: str) -> tuple[str, ...]:
    binary = pe_or_none(path) if path.lower().endswith((".dll", ".pyd")) else elf_or_none(path)
    return binary.needed if binary else ()


def has_cuda(path: str) -> bool:
    """Tell whether the binary links to one of CUDA's libraries, or holds GPU code."""
    return any(map(component_of_library, linked_names(path))) or bool(fatbin.architectures(path))


def with_build_kind(package: GpuPackage, *, is_for_cuda: bool) -> GpuPackage:
    """Note whether it is a CUDA build. Files that are damaged or lie elsewhere are no sign of a build without it."""
    if package.damage or package.not_checked:
        return package
    if not (is_for_cuda or disk.isfile(own_folder(package) / "__init__.py")):
        return replace(package, cuda_build=None, not_checked=msg("its files are not where its record is"))
    return replace(package, cuda_build=is_for_cuda)
