"""An interpreter on Linux, as its start-up code and `site` would find its folders."""

import contextlib
import os
import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.elf import Elf, elf_or_none, section_or_all
from gpuenv_gui.loader.linux import LinuxSearch
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.discovery.prefixes import base_is_gone
from gpuenv_gui.probe.interpreters import common
from gpuenv_gui.probe.interpreters.common import Build, Interpreter, Unrecognized, Unusable, Venv
from gpuenv_gui.probe.programs import is_script
from gpuenv_gui.probe.settings_files import read_settings

_ELF_MACHINES = {"x86_64": 62, "aarch64": 183, "ppc64le": 21}
_RUNTIME = re.compile(r"lib(?:python|pypy)(\d\.\d+)?[\w.-]*\.so[\d.]*")
_VERSIONED = r"(?:python|pypy)\d\.\d+t?"
_MOST_LINKS = 40


class _Installation(Record, frozen=True):
    program: Path
    build: Build
    library: Path  # the standard library's folder
    pointer_bits: int

    @property
    def prefix(self) -> Path:
        return self.library.parent.parent


def read_interpreter(host: Host, python: Path, program: Path | None = None) -> Interpreter:
    """Describe the interpreter, or raise Unusable. `program` is the real one, if `python` is a wrapper for it."""
    if not disk.isfile(python) or not (is_script(python) or elf_or_none(str(python))):
        raise common.damaged()
    if not disk.access(python, os.X_OK):
        raise common.cannot_start(msg("this account may not run it"))
    venv = common.read_venv(python)
    try:
        base = _installation(host, python, venv, program)
    except Unrecognized:
        base = _behind_wrapper(host, python, venv)
    if venv is None and (venv := common.old_virtualenv(base.prefix, base.library, "bin")):
        base = _installation(host, python, venv)
    if venv:
        _require_same_release(venv, base.build)
    site, sites = _sites(host, base, venv)
    markers = {
        **base.build.markers(_base_executable(base, venv), base.pointer_bits),
        "os_name": "posix",
        "platform_machine": platform.machine(),
        "platform_system": platform.system(),
        "sys_platform": sys.platform,
    }
    managed = disk.isfile(base.library / "EXTERNALLY-MANAGED")
    return Interpreter(str(venv.prefix if venv else base.prefix), str(site), sites, markers, venv is not None, managed)


def _installation(host: Host, python: Path, venv: Venv | None, program: Path | None = None) -> _Installation:
    program = program or Path(disk.realpath(python))
    elf = elf_or_none(str(program))
    if elf is None:
        raise Unrecognized
    if elf.machine not in (None, _ELF_MACHINES.get(platform.machine(), elf.machine)):
        raise common.damaged()
    runtime = _runtime(host, program, elf)
    prefixes = [*_prefixes(python, venv), *runtime.parents[:-1]]
    build = common.read_build(runtime)
    if build is None:
        if b"Py_InitModule4" in section_or_all(str(runtime), b".dynstr"):
            common.require_supported("2")
        raise Unrecognized
    common.require_supported(build.version)
    library = _standard_library(prefixes, build) or _standard_library(_compiled_in_folders(runtime), build)
    if library is None:
        raise common.cannot_start(msg("its standard library is missing"))
    return _Installation(program, build, library, 64 if elf.machine else 32)


def _runtime(host: Host, program: Path, elf: Elf) -> Path:
    """Return the file that holds the interpreter's code: the libpython that it would load, or else the program."""
    if elf.machine is None:  # a 32-bit file, whose dynamic section is not read
        named = _RUNTIME.search(section_or_all(str(program), b".dynstr").decode("latin-1"))
        beside = program.parent.parent / "lib" / named[0] if named else program
        return beside if disk.isfile(beside) else program
    loader = os.fsdecode(section_or_all(str(program), b".interp").partition(b"\0")[0])
    if loader.startswith("/") and not disk.exists(loader):
        raise common.missing_library(loader)
    needed = next((name for name in elf.needed if _RUNTIME.fullmatch(os.path.basename(name))), None)
    if needed is None:
        return program
    name = os.path.basename(needed)
    if release := re.match(r"libpython(\d\.\d+)", name):
        common.require_supported(release[1])
    if "/" in needed:  # as python-build-standalone links it
        copies = [needed.replace("$ORIGIN", str(program.parent))]
    else:
        copies = [path for path, _ in LinuxSearch(host, str(program), elf.machine, platform.machine()).copies(name)]
    # Without ld.so.cache, as on NixOS, libraries are found in ways that are not followed here.
    if not host.linker_cache or program.parent == Path("/usr/bin"):
        folders = ("lib", "lib64", f"lib/{platform.machine()}-linux-gnu")
        copies += filter(disk.isfile, (str(program.parent.parent / folder / name) for folder in folders))
    if not copies or elf_or_none(copies[0]) is None:
        raise common.missing_library(name)
    return Path(disk.realpath(copies[0]))


def _prefixes(python: Path, venv: Venv | None) -> Iterator[Path]:
    """Yield the folders above the program, and above its venv's `home`, in the order that Python tries them."""
    programs = [venv.home / (venv.program or python.name), python] if venv and venv.home else [python]
    if disk.islink(python):
        programs.reverse()
    for program in programs:
        yield from _link_target(program).parents[:-1]
        yield from Path(disk.realpath(program)).parents[:-1]


def _link_target(path: Path) -> Path:
    """Follow the file's own links. Like Python, this leaves links among its folders as they are."""
    for _ in range(_MOST_LINKS):
        if not disk.islink(path):
            break
        path = Path(os.path.normpath(path.parent / disk.readlink(path)))
    return path


def _compiled_in_folders(runtime: Path) -> list[Path]:
    """Return the absolute paths in the file's strings. A Python copied elsewhere falls back on its built-in prefix."""
    paths = re.findall(rb"\0(/[^\0]{1,1000})(?=\0)", section_or_all(str(runtime), b".rodata"))
    return [Path(os.fsdecode(path)) for path in paths[:1000]]


def _standard_library(prefixes: list[Path], build: Build) -> Path | None:
    folders = (prefix / lib / build.folder for prefix in prefixes for lib in ("lib", "lib64"))
    return next(filter(common.has_standard_library, folders), None)


def _behind_wrapper(host: Host, python: Path, venv: Venv | None) -> _Installation:
    """Describe the interpreter of a venv or conda environment in which a wrapper has taken the place of bin/python."""
    prefix, home = python.parent.parent, venv.home if venv else None
    if venv:
        version = venv.version
    else:
        records = children(prefix / "conda-meta", r"python-\d\.\d{1,3}\.\w+-.*\.json")
        version = records[-1].name.split("-")[1] if records else None
    if version is None:
        raise Unrecognized
    common.require_supported(version)
    recorded = Build(version, free_threaded=bool(children(prefix / "lib", r"python3\.\d+t")))
    for folder in filter(None, (python.parent, home)):
        if disk.isfile(folder / recorded.folder):
            with contextlib.suppress(Unrecognized):
                return _installation(host, folder / recorded.folder, venv)
    if home and not disk.isdir(home):
        raise Unusable(base_is_gone(home))
    return _Installation(python, recorded, (home.parent if home else prefix) / "lib" / recorded.folder, 64)


def _require_same_release(venv: Venv, build: Build) -> None:
    """Raise Unusable if a system's upgrade made bin/python a newer Python, which sees none of the venv's packages."""
    made_for = [folder.name for folder in children(venv.prefix / "lib", _VERSIONED)]
    if made_for and build.folder not in made_for:
        old = made_for[0].removeprefix("python")
        raise Unusable(msg("it was made for Python {old}, but now starts Python {new}", old=old, new=build.short))


def _base_executable(base: _Installation, venv: Venv | None) -> str:
    """Return the installation's own program, of which a venv may hold a copy."""
    is_copy = venv is not None and base.program.is_relative_to(disk.realpath(venv.prefix))
    original = base.prefix / "bin" / base.build.folder
    return disk.realpath(original if is_copy and disk.isfile(original) else base.program)


def _sites(host: Host, base: _Installation, venv: Venv | None) -> tuple[Path, tuple[str, ...]]:
    """Return the folder for new packages, and all that are imported from. Debian and Fedora patch both."""
    name, source = base.build.folder, read_settings(base.library / "site.py") or ""
    is_debian, is_fedora = '"dist-packages"' in source, "RPM_BUILD_ROOT" in source

    def usual(prefix: Path) -> Path:
        return prefix / "lib" / name / "site-packages"

    def under(prefix: Path) -> list[Path]:
        if not is_debian:
            return [prefix / base.library.parent.name / name / "site-packages", usual(prefix)]
        folders = (f"local/lib/{name}", "lib/python3", f"lib/{name}")
        return [*([usual(prefix)] if venv else []), *(prefix / folder / "dist-packages" for folder in folders)]

    user, shared = [], under(base.prefix)
    if not host.environ.get("PYTHONNOUSERSITE"):
        user = [usual(Path(host.environ.get("PYTHONUSERBASE") or host.home / ".local"))]
        shared = [*under(base.prefix / "local"), *shared] if is_fedora else shared
    if venv:
        return usual(venv.prefix), common.in_import_order(venv, under(venv.prefix), user, shared)
    site = usual(base.prefix / "local" if is_fedora else base.prefix)
    return shared[0] if is_debian else site, common.in_import_order(None, [], user, shared)
