"""The modules that a program imports to use an installed package, read from its files."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.probe.binaries.files import has_code
from gpuenv_gui.probe.packages import recorded_files

_MODULE_FILE = re.compile(r"(\w+)\.(?:py|(?:[\w-]+\.)?pyd|[\w-]+\.so)|((?!lib)\w+)\.so")
# Careless wheels install these beside the package. They are scripts, which act as soon as they are imported.
_STRAY = re.compile(
    r"tests?(_\w*)?|\w+_tests?|testing|docs?|examples?|samples?|demos?|bench\w*|scripts?|tools|bin|build|dist"
    r"|setup|conftest|noxfile|main|manage|__\w+|_editable_impl\w+|\w+__mypyc|(site|user)customize",
    re.IGNORECASE,
)
# How the import hooks of setuptools and of the library `editables` name what they serve.
_MAPPED = re.compile(r"^MAPPING\b.*|map_module\(.*", re.MULTILINE)
_MAPPED_NAME = re.compile(r"""[({,]\s*['"]([\w.]+)['"]\s*[:,]""")
_MOST_MODULES, _DEEPEST_NAMESPACE = 5, 3

_Parts = tuple[str, ...]


def modules_of(distribution: Distribution) -> list[str]:
    """Return the module that is named after the package, or else its public ones. One of libraries alone has none."""
    info = Path(distribution.site, distribution.info)
    recorded = [Path(path) for path, _ in recorded_files(info, r"\.(?:py|pth|so|pyd),", "RECORD")]
    added = [folder for path in recorded if path.suffix == ".pth" for folder in _folders_added_by(path)]
    projects = [folder for folder in added if not folder.is_relative_to(distribution.site)]
    mapped = [name for path in recorded if "editable" in path.name for name in _mapped_by(path)]
    listed = (read_text(info / "top_level.txt") or "").replace("/", ".").split()
    if recorded and not (projects or mapped or has_code(distribution) or any(map(_is_extension, recorded))):
        return []
    files = {parts for path in recorded if (parts := _parts_of(path, [*added, Path(distribution.site)]))}
    tops = {name.partition(".")[0] for name in listed}
    for folder in projects if recorded else [Path(distribution.site)]:
        # A project's folder holds more than the package, and an egg's holds other packages too.
        names = tops or (None if recorded else {distribution.name.replace("-", "_")})
        files.update(_files_in(folder, names))
    return _chosen(distribution.name, files, mapped) or _chosen(distribution.name, set(), listed if not files else [])


def lacks_bytecode(environment: Environment) -> bool:
    """Tell whether each new process would compile a framework anew, as it does after uv has installed one."""
    caches = (os.path.join(found.site, found.name, "__pycache__") for found in environment.frameworks)
    return not all(map(disk.isdir, caches))


def _chosen(name: str, files: set[_Parts], mapped: Iterable[str]) -> list[str]:
    packages = {parts[:-1] for parts in files if parts[-1] == "__init__" and len(parts) > 1}
    outermost = {*(tuple(module.split(".")) for module in mapped), *(_outermost(parts, packages) for parts in files)}
    modules = [parts for parts in outermost if all(part.isidentifier() for part in parts)]
    # Some namespaces, such as backports, have an __init__.py that all their packages share.
    if namesakes := [parts for parts in (*modules, *packages) if canonicalize_name(".".join(parts)) == name]:
        return [".".join(min(namesakes))]
    modules = [parts for parts in modules if not any(map(_STRAY.fullmatch, parts))]
    modules = [parts for parts in modules if not any(part.startswith("_") for part in parts)] or modules
    modules = [parts for parts in modules if parts in packages] or modules
    modules.sort(key=lambda parts: (canonicalize_name(parts[-1]) not in name, len(parts), parts))
    return [".".join(parts) for parts in modules[:_MOST_MODULES]]


def _outermost(parts: _Parts, packages: set[_Parts]) -> _Parts:
    """Return the first regular package on the way to a file. Importing the namespace above it would run nothing."""
    return next((parts[:depth] for depth in range(1, len(parts)) if parts[:depth] in packages), parts)


def _parts_of(path: Path, roots: list[Path]) -> _Parts | None:
    named = _MODULE_FILE.fullmatch(path.name)
    root = next((root for root in roots if path.is_relative_to(root)), None)
    # Inside a folder, a file that ends in a plain .so is as often a plug-in for native code.
    if not (named and root) or (named[2] and path.parent != root):
        return None
    return *path.relative_to(root).parts[:-1], named[1] or named[2]


def _is_extension(path: Path) -> bool:
    return path.suffix != ".py" and bool(_MODULE_FILE.fullmatch(path.name))


def _files_in(folder: Path, names: set[str] | None, above: _Parts = ()) -> Iterator[_Parts]:
    """Yield the modules of a folder that no record lists, without looking inside regular packages."""
    for path in children(folder, r"\w[\w.-]*"):
        if names is not None and path.name.partition(".")[0] not in names:
            continue
        if parts := _parts_of(path, [folder.parents[len(above) - 1] if above else folder]):
            yield parts
        elif disk.isfile(path / "__init__.py"):
            yield *above, path.name, "__init__"
        elif len(above) < _DEEPEST_NAMESPACE - 1 and path.name.isidentifier() and not _STRAY.fullmatch(path.name):
            yield from _files_in(path, None, (*above, path.name))


def _folders_added_by(pth: Path) -> list[Path]:
    lines = (line.strip() for line in (read_text(pth) or "").splitlines())
    paths = (os.path.normpath(pth.parent / line) for line in lines if line and not line.startswith(("#", "import ")))
    return [Path(path) for path in paths if disk.isdir(path)]


def _mapped_by(hook: Path) -> list[str]:
    return [name for line in _MAPPED.findall(read_text(hook) or "") for name in _MAPPED_NAME.findall(line)]
