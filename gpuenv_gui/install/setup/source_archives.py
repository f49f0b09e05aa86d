"""Reads what a source archive needs in order to be built, without running any of its code."""

import ast
import contextlib
import io
import os
import re
import sys
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from email.parser import HeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.download.downloader import cached_path
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import fetch_document
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.probe.discovery.prefixes import is_environment

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST_ARCHIVE, _LARGEST_FILE, _MOST_ENTRIES, _MOST_FOLDERS = 300_000_000, 2_000_000, 200_000, 2000
_READ = r"PKG-INFO|pyproject\.toml|setup\.py|CMakeLists\.txt|meson\.build|(src/)?[^/]+\.egg-info/requires\.txt"
_NOT_BUILT = r"(?:^|/)(?:third_?party|3rdparty|extern|vendor|cutlass|examples?|samples?|tests?|benchmarks?|docs?)/"
_COMPILES = r"Extension\b|ext_modules|cythonize|cffi_modules|[Cc][Mm]ake|scikit.build|mesonpy"
_COMPILES_CUDA = r"CUDAExtension|\bnvcc\b|LANGUAGES[^)]*\bCUDA\b|enable_language\(\s*CUDA"
# Extensions that are built only if the user asks: under an `if` that is not about the GPU, and otherwise none.
_ON_REQUEST = (
    r"(?m)^( *)if (?!not |.*(?:is_available|CUDA_HOME|FORCE_CUDA)).*:\s*?\n"
    r"(?:\1 .*\n|\r?\n)+\1else:\s+ext_modules = \[\]"
)
# Modules that a setup.py often imports without saying that it needs them. setuptools 81 is the last with the second.
_BUILD_MODULES = {"Cython": "cython", "pkg_resources": "setuptools<81", "skbuild": "scikit-build"}
_BUILD_MODULES |= {name: name for name in ("numpy", "packaging", "psutil", "pybind11")}
_seen: dict[str, SourceFacts] = {}  # by checksum, since a plan is made again after each of the user's choices


def read_source(host: Host, archive: Wheel, sources: Sources) -> SourceFacts:
    """Fetch the archive into memory, and read it. One that can't be read gives no facts. Raises DownloadFailure."""
    if archive.sha256 in _seen:
        return _seen[archive.sha256]
    facts = SourceFacts()
    if not archive.filename.endswith(".whl") and (archive.size or 0) <= _LARGEST_ARCHIVE:
        cached = cached_path(host, archive)
        url = cached.as_uri() if cached.exists() else archive.url
        data = fetch_document(host, url, sources, _LARGEST_ARCHIVE, "pypi")
        with contextlib.suppress(tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError):
            facts = _facts(dict(_contents(data)))
    facts = entry_of(archive.name).source_facts(facts, archive.version)
    if archive.sha256:
        _seen[archive.sha256] = facts
    return facts


def read_folder(folder: str) -> SourceFacts:
    """Read a project's own source code, passing over hidden folders and environments."""
    files = {}
    for (parent, folders, names), _ in zip(os.walk(folder), range(_MOST_FOLDERS), strict=False):
        folders[:] = [name for name in folders if name[0] != "." and not is_environment(Path(parent, name))]
        for name in names:
            path = Path(parent, name).relative_to(folder).as_posix()
            files[path] = (read_text(Path(parent, name)) or "") if re.fullmatch(_READ, path) else ""
    return _facts(files)


def _contents(data: bytes) -> Iterator[tuple[str, str]]:
    """Yield each file's path below the top folder, with the text of those that say how it is built."""

    def is_read(path: str, size: int) -> bool:
        return size <= _LARGEST_FILE and re.fullmatch(_READ, path) is not None

    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            for entry in zipped.infolist()[:_MOST_ENTRIES]:
                path = entry.filename.partition("/")[2]
                yield path, zipped.read(entry).decode("utf-8-sig", "replace") if is_read(path, entry.file_size) else ""
        return
    with tarfile.open(fileobj=io.BytesIO(data)) as tarred:
        for member, _ in zip(tarred, range(_MOST_ENTRIES), strict=False):
            path = member.name.removeprefix("./").partition("/")[2]
            file = tarred.extractfile(member) if member.isfile() and is_read(path, member.size) else None
            yield path, file.read().decode("utf-8-sig", "replace") if file else ""


def _facts(files: Mapping[str, str]) -> SourceFacts:
    declared = _declared_tools(files.get("pyproject.toml", ""))
    imported, setup_requires = _read_setup(files.get("setup.py", ""))
    names = {canonicalize_name(Requirement(line).name) for line in declared}
    script = "\n".join([*(files.get(name, "") for name in ("setup.py", "CMakeLists.txt", "meson.build")), *declared])
    needs_framework = EXTENDED_FRAMEWORK in {*imported, *names} or "find_package(Torch" in script
    tools = [tool for module, tool in _BUILD_MODULES.items() if module in imported]
    undeclared = [tool for tool in tools if tool not in names]
    built = [path for path in files if re.search(r"\.(c|cc|cpp|cxx|cu|pyx)$", path)]
    compiles = bool(built and re.search(_COMPILES, script)) and not re.search(_ON_REQUEST, files.get("setup.py", ""))
    units = sum(not re.search(_NOT_BUILT, path) for path in built) if compiles else 0
    # Backends ask for these only while they run, which a build without isolation does not let them.
    more = ["setuptools", "wheel", *["ninja"] * compiles, *["cmake"] * (compiles and "CMakeLists.txt" in files)]
    return SourceFacts(
        tuple(_valid(_requires(files))),
        tuple(dict.fromkeys([*declared, *setup_requires, *undeclared, *more])),
        needs_framework,
        # With a list of its own, an import that is missing from that is taken to be optional.
        is_isolated=not needs_framework and "pkg_resources" not in imported and not (undeclared and not declared),
        compiles=compiles,
        needs_toolkit=compiles
        and any(path.endswith(".cu") for path in built)
        and bool(re.search(_COMPILES_CUDA, script)),
        minutes=units if needs_framework else units // 10,  # the framework's headers take a minute a file
        switches=tuple(dict.fromkeys(re.findall(r"[\"'](\w+_FORCE_BUILD)[\"']", script))),
    )


def _declared_tools(pyproject: str) -> list[str]:
    with contextlib.suppress(tomllib.TOMLDecodeError, AttributeError, TypeError):
        return _valid(tomllib.loads(pyproject).get("build-system", {}).get("requires", ()))
    return []


def _read_setup(source: str) -> tuple[set[str], list[str]]:
    """Return the top modules that a setup.py imports, and its `setup_requires` where they are written out."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of invalid escapes
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return set(re.findall(r"^\s*(?:import|from)\s+(\w+)", source, re.MULTILINE)), []
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    lists = (node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "setup_requires")
    lines = (
        item.value
        for value in lists
        if isinstance(value, ast.List)
        for item in value.elts
        if isinstance(item, ast.Constant)
    )
    return {module.partition(".")[0] for module in modules}, _valid(lines)


def _requires(files: Mapping[str, str]) -> list[str]:
    if listed := HeaderParser().parsestr(files.get("PKG-INFO", "")).get_all("Requires-Dist"):
        return list(map(str, listed))
    # Older setuptools wrote them only here, with those of extras and markers after a heading.
    text = next((text for path, text in files.items() if path.endswith("requires.txt") and text), "")
    lines, markers = [], []
    for line in map(str.strip, text.splitlines()):
        if heading := re.fullmatch(r"\[([^:]*):?(.*)\]", line):
            markers = [
                *([f'extra == "{heading[1]}"'] if heading[1] else ()),
                *([f"({heading[2]})"] if heading[2] else ()),
            ]
        elif line:
            lines.append(f"{line} ; {' and '.join(markers)}" if markers else line)
    return lines


def _valid(lines: Iterable[object]) -> list[str]:
    valid = []
    for line in lines:
        with contextlib.suppress(InvalidRequirement):
            valid.append(str(Requirement(str(line))))
    return valid
