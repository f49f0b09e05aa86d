"""An interpreter on Windows: python.org's, conda's, the Store's, an embedded one, or a venv of any of them."""

import os
import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.pe import X64, pe_or_none
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.probe.discovery.prefixes import base_is_gone
from gpuenv_gui.probe.interpreters import common
from gpuenv_gui.probe.interpreters.common import Build, Interpreter, Unrecognized, Unusable, Venv
from gpuenv_gui.probe.settings_files import read_settings
from gpuenv_gui.probe.windows.variables import windows_processor

_X86, _ARM64 = 0x14C, 0xAA64
_PROCESSORS = {X64: "AMD64", _ARM64: "ARM64", _X86: "x86"}
_RUNTIME = re.compile(r"(?:lib)?(?:python|pypy)(\d)\.?(\d+)(?:t|_d|-c)*\.dll")
# The folder of a Store package's aliases, or that of its files, whose name also has a version and a processor.
_STORE_FOLDER = re.compile(r"(PythonSoftwareFoundation\.Python\.(3\.\d+))_(?:3\.\d+\.(\d+)\.\d+_(\w+?)__)?(\w+)", re.I)
_STORE_PACKAGES = (
    r"HKCU\Software\Classes\Local Settings\Software\Microsoft\Windows\CurrentVersion\AppModel\Repository\Packages"
)


class _Installation(Record, frozen=True):
    program: Path
    build: Build
    machine: int
    prefix: Path
    runtime: Path | None = None
    store_family: str | None = None  # the package's name, for one from the Microsoft Store

    def site_under(self, prefix: Path) -> Path:
        is_msys = self.runtime is not None and self.runtime.name.startswith("libpython")
        return prefix / (f"lib/{self.build.folder}" if is_msys else "Lib") / "site-packages"


def read_interpreter(host: Host, python: Path) -> Interpreter:
    """Describe the interpreter, or raise Unusable."""
    venv = common.read_venv(python) or common.old_virtualenv(python.parent.parent, python.parent.parent / "Lib", "")
    base = _from_store(host, python.parent, None) or _installation(host, python, venv)
    markers = {
        **base.build.markers(base.program, 32 if base.machine == _X86 else 64),
        "os_name": "nt",
        "platform_machine": windows_processor(host) or _PROCESSORS[base.machine],
        "platform_system": "Windows",
        "sys_platform": "win32",
    }
    prefix = venv.prefix if venv else base.prefix
    site = base.site_under(prefix)
    if (lines := _fixed_path(base)) is not None:
        runs_site = "import site" in lines
        listed = [os.path.normpath(base.prefix / line) for line in lines if line and not line.startswith("import ")]
        # The user's own site-packages are left out, as by the -s that such programs are started with.
        sites = (*listed, str(site)) if runs_site else tuple(listed)
        markers["runs_pth_files"] = "yes" if runs_site else "no"
        return Interpreter(str(prefix), str(site), sites, markers, venv is not None, isolated=True)
    library = base.site_under(base.prefix).parent
    if base.runtime and not (common.has_standard_library(library) or disk.isfile(base.runtime.with_suffix(".zip"))):
        raise common.cannot_start(msg("its standard library is missing"))
    shared = [base.prefix, base.site_under(base.prefix)]
    sites = common.in_import_order(venv, [prefix, site], _user_sites(host, base), shared)
    # Nobody may write into a Python from the Microsoft Store.
    managed = base.store_family is not None or disk.isfile(library / "EXTERNALLY-MANAGED")
    return Interpreter(str(prefix), str(site), sites, markers, venv is not None, managed)


def _installation(host: Host, python: Path, venv: Venv | None) -> _Installation:
    """Describe the real interpreter. A venv's python.exe launches the one in `home`; up to 3.7.1 it is a copy."""
    home = venv.home if venv else None
    try:
        return _linked_to_runtime(host, python, home)
    except Unrecognized:
        if venv is None or home is None:
            raise
    if store := _from_store(host, home, venv.version):
        return store
    for program in (home / name for name in (venv.program, "python.exe") if name):
        if disk.isfile(program):
            return _linked_to_runtime(host, program, None)
    raise Unusable(base_is_gone(home))


def _linked_to_runtime(host: Host, program: Path, home: Path | None) -> _Installation:
    if disk.islink(program):
        program = Path(disk.realpath(program))
    header = pe_or_none(str(program))
    if header is None or header.machine not in _PROCESSORS:
        raise common.damaged()
    named = next(filter(None, map(_RUNTIME.fullmatch, header.needed)), None)
    if named is None:
        raise Unrecognized
    common.require_supported(f"{named[1]}.{named[2]}")
    prefix = home or program.parent
    if named[0].startswith("libpython"):  # MSYS2's has Linux's layout
        prefix = prefix.parent
    folders = [program.parent, host.windows_folder / "System32", *map(Path, host.dll_path())]
    runtime = next(filter(disk.isfile, (folder / named[0] for folder in folders)), None)
    if runtime is None or pe_or_none(str(runtime)) is None:
        raise common.missing_library(named[0])
    build = common.read_build(runtime)
    if build is None:
        raise Unrecognized
    return _Installation(program, build, header.machine, prefix, runtime)


def _from_store(host: Host, folder: Path, version: str | None) -> _Installation | None:
    """Describe a Store Python from its package's full name, since its aliases can't be read nor its folder listed."""
    alias = _STORE_FOLDER.fullmatch(folder.name) if folder.parent.name.lower() == "windowsapps" else None
    if alias is None:
        return None
    package, short, publisher = alias[1], alias[2], alias[5]
    registered = host.registry.values(rf"HKCU\Software\Python\PythonCore\{short}\InstallPath").text()
    roots = [Path(registered)] if registered else []
    for name in host.registry.subkeys(_STORE_PACKAGES) or ():
        if name.lower().startswith(f"{package.lower()}_"):
            root = host.registry.values(rf"{_STORE_PACKAGES}\{name}").text("PackageRootFolder")
            roots.append(Path(root or host.program_files / "WindowsApps" / name))
    build, machine = Build(version or short), X64
    for root_folder in (*roots, folder):
        if (full := _STORE_FOLDER.fullmatch(root_folder.name)) and full[3]:
            # 3.11.9 is 3.11.2544.0, with the third number as in sys.hexversion.
            build, folder = Build(f"{short}.{int(full[3]) >> 8}"), root_folder
            machine = {"arm64": _ARM64, "x86": _X86}.get(full[4].lower(), X64)
            break
    return _Installation(folder / f"python{short}.exe", build, machine, folder, store_family=f"{package}_{publisher}")


def _fixed_path(base: _Installation) -> list[str] | None:
    """Return the lines of the ._pth file that replaces sys.path in an embedded Python, if there is one."""
    for file in filter(None, (base.runtime, base.program)):
        if (text := read_settings(file.with_suffix("._pth"))) is not None:
            return [line.partition("#")[0].strip() for line in text.splitlines()]
    return None


def _user_sites(host: Host, base: _Installation) -> list[Path]:
    if host.environ.get("PYTHONNOUSERSITE"):
        return []
    name = "PyPy" if base.build.pypy else "Python"
    top = (host.folder("APPDATA") or host.home) / name
    if base.store_family and (local := host.folder("LOCALAPPDATA")):
        top = local / "Packages" / base.store_family / "LocalCache/local-packages"
    tag = base.build.short.replace(".", "") + ("t" if base.build.free_threaded else "")
    if release(base.build.short) >= (3, 10):
        tag += {_X86: "-32", _ARM64: "-arm64"}.get(base.machine, "")
    return [Path(host.environ.get("PYTHONUSERBASE") or top, f"{name}{tag}", "site-packages")]
