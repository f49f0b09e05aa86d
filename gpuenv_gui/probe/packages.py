"""What is installed in an environment, read from its files."""

import csv
import os
import re
from collections.abc import Iterator
from email.parser import HeaderParser
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text, read_utf8
from gpuenv_gui.knowledge.components import are_twins, component_of_package
from gpuenv_gui.loader.elf import elf_or_none
from gpuenv_gui.loader.pe import pe_or_none
from gpuenv_gui.model.encoding import decode_text
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework

# How a .pth file lends one environment's packages to another.
_ADDED_FOLDER = re.compile(r"""(?:addsitedir|sys\.path\.append)\(r?(["'])((?:/|\w:)[^"']*)\1\)""")


def import_path(python_path: list[str], sites: list[str]) -> list[str]:
    """Return sys.path without the standard library. Lines of a .pth file that are code are not run."""
    folders = [os.path.abspath(entry) for entry in python_path]
    for site in sites:
        folders.append(site)
        for file in children(site, r"[^.].*\.pth"):
            lines = (read_text(file) or "").splitlines()
            plain = (line.rstrip() for line in lines if not line.startswith(("#", "import ", "import\t")))
            folders += [os.path.normpath(os.path.join(site, line)) for line in plain if line]
            code = (line for line in lines if line.startswith(("import ", "import\t")))
            folders += [found[2] for line in code for found in _ADDED_FOLDER.finditer(line)]
    return list(dict.fromkeys(disk.realpath(folder) for folder in folders if disk.isdir(folder)))


def read_distributions(folders: list[str]) -> tuple[tuple[Distribution, ...], tuple[str, ...]]:
    """Return the copy of each package that Python would import, and the paths that could not be read."""
    found: dict[str, Distribution] = {}
    unreadable = [folder for folder in folders if not disk.access(folder, os.R_OK | os.X_OK)]
    for folder in folders:
        # Of two records of one package, the newer describes the files.
        records = children(folder, "EGG-INFO") if folder.endswith(".egg") else package_records(folder)
        for info in sorted(records, key=modified, reverse=True):
            if distribution := read_distribution(info):
                first = found.setdefault(distribution.name, distribution)
                if first.site != distribution.site and first.hides is None:
                    found[first.name] = replace(first, hides=str(info))
            else:
                unreadable.append(str(info))
    wheels = [package for package in found.values() if component_of_package(package.name)]
    found |= {wheel.name: _mark_if_overwritten(wheel, wheels) for wheel in wheels}
    return tuple(found[name] for name in sorted(found)), tuple(unreadable)


def _mark_if_overwritten(wheel: Distribution, wheels: list[Distribution]) -> Distribution:
    """Mark the wheel as damaged if its counterpart for another CUDA has written over its files."""
    for other in wheels:
        if other.site == wheel.site and are_twins(wheel.name, other.name):
            ours, theirs = (_cuda_binaries(Path(package.site, package.info)) for package in (wheel, other))
            if any(has_size(path, theirs[path]) and not has_size(path, ours[path]) for path in ours.keys() & theirs):
                return replace(wheel, damaged=True, overwritten_by=other.name)
    return wheel


def package_records(folder: str | Path) -> list[Path]:
    # pip renames what it is about to remove to "~...".
    return children(folder, r"[^~].*\.(dist|egg)-info")


def recorded_files(info: Path, *only: str) -> Iterator[tuple[str, int | None]]:
    """Yield each absolute path in a package's RECORD, with its size.

    `only` picks, of up to 15,000 lines, those in which one of these patterns ends. A literal start makes one fast.
    """
    text, site = f"\n{read_text(info / 'RECORD', _decode_record) or ''}\n", str(info.parent)
    starts = {text.rfind("\n", 0, found.end()) + 1 for pattern in only for found in re.finditer(pattern, text)}
    lines = [text[start : text.find("\n", start)] for start in sorted(starts)] if only else text.splitlines()
    try:
        rows = list(csv.reader(lines))
    except csv.Error:
        return
    for row in rows:
        if row and row[0] and "\0" not in row[0]:
            size = int(row[2]) if len(row) > 2 and row[2].isdecimal() else None
            yield os.path.normpath(os.path.join(site, row[0])), size


def _decode_record(data: bytes) -> str:
    """Try the prescribed UTF-8 first, since guessing an encoding is slow. Old installers wrote the system's own."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return decode_text(data)


def _cuda_binaries(info: Path) -> dict[str, int | None]:
    try:
        status = disk.stat(info / "RECORD")
    except OSError:
        return {}
    return _recorded_binaries(info, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=128)
def _recorded_binaries(info: Path, _state: tuple[int, ...]) -> dict[str, int | None]:
    """Read a record once, since it is asked about for every GPU package."""
    return {
        path: size
        for path, size in recorded_files(info, r"\.(so|dll|bc)", "ptxas")
        if ".so" in os.path.basename(path) or path.endswith((".dll", ".bc", "ptxas", "ptxas.exe"))
    }


def installed_cuda_binaries(environment: Environment) -> list[tuple[Distribution, str, int | None]]:
    """Return each binary of each CUDA wheel: its wheel, path and recorded size."""
    return [
        (wheel, path, size)
        for wheel in environment.distributions
        if component_of_package(wheel.name)
        for path, size in _cuda_binaries(Path(wheel.site, wheel.info)).items()
    ]


def wheel_sites(environment: Environment, framework: Framework) -> list[str]:
    """Return the folders that may hold NVIDIA's wheels, with the framework's own first."""
    wheels = (package for package in environment.distributions if package.name.startswith("nvidia-"))
    return list(dict.fromkeys([framework.site, *(wheel.site for wheel in wheels)]))


def read_required_text(path: Path) -> str:
    """Read a file that every whole install has, or raise FileNotFoundError."""
    text = read_text(path)
    if text is None:
        raise FileNotFoundError(path)
    return text


def has_size(path: str, size: int | None) -> bool:
    return disk.isfile(path) and size in (None, disk.getsize(path))


def _is_intact(path: str, size: int | None) -> bool:
    # A larger file is no sign of damage: patchelf and stores such as Nix make them.
    if not disk.isfile(path) or disk.getsize(path) < (size or 0):
        return False
    if path.endswith("ptxas"):
        return disk.access(path, os.X_OK)
    if path.endswith(".dll"):
        return pe_or_none(path) is not None
    return ".so" not in os.path.basename(path) or elf_or_none(path) is not None


def modified(path: Path) -> float:
    try:
        return disk.getmtime(path)
    except OSError:
        return 0


def read_distribution(info: Path) -> Distribution | None:
    """Read a .dist-info or an .egg-info, which in old packages is itself the file. Return None if it is damaged."""
    text = read_utf8(info / "METADATA") or read_utf8(info / "PKG-INFO") or read_utf8(info) or ""
    headers = HeaderParser().parsestr(text.partition("\n\n")[0])
    names, versions, requires = (
        [" ".join(value.split()) for value in headers.get_all(field, [])]
        for field in ("Name", "Version", "Requires-Dist")
    )
    if not (names and versions):
        return None
    if not requires and info.name.lower().endswith("egg-info"):
        requires = _egg_requirements(info)
    name = canonicalize_name(names[0])
    from_conda = (read_text(info / "INSTALLER") or "").strip() == "conda"
    # conda rewrites binaries as it installs them, and leaves RECORD as it was.
    binaries = _cuda_binaries(info) if component_of_package(name) and not from_conda else {}
    damaged = not all(_is_intact(path, size) for path, size in binaries.items())
    return Distribution(
        name, versions[0], str(info.parent), info.name, tuple(requires), damaged=damaged, from_conda=from_conda
    )


def _egg_requirements(info: Path) -> list[str]:
    from importlib.metadata import PathDistribution  # slow to import, and eggs are rare

    class Egg(PathDistribution):
        def read_text(self, filename: object) -> str:
            return read_utf8(info / str(filename)) or ""

    try:
        return Egg(info).requires or []
    except (OSError, ValueError, TypeError, AttributeError):  # which one varies with our Python's version
        return []
