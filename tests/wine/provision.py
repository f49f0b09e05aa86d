"""Puts Windows Python, the project's dependencies and what Wine lacks into a prefix."""

import shutil
import subprocess
import sys
from pathlib import Path

import uv

from tests.support import mingw

PROJECT = Path(__file__).parents[2]
SHIMS = Path(__file__).with_name("shims")
PYTHON = r"C:\venv\Scripts\python.exe"
PYTHON_310 = r"C:\Python310\python.exe"
_QT = "PySide6-Essentials==6.9.*"
_UI_SETTINGS = r"HKLM\Software\Microsoft\WindowsRuntime\ActivatableClassId\Windows.UI.ViewManagement.UISettings"
_MODULES_NEED = ("ffi*", "lib*", "sqlite3", "zlib*")


def conda():
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def provision(wine):
    _once(wine, "windows", [Path(__file__), *sorted(SHIMS.iterdir())], _install_shims)
    _once(wine, "python311", [], lambda _: _install_python(wine, "3.11"))
    _once(wine, "python310", [], lambda _: _install_python(wine, "3.10"))
    _once(wine, "packages", [Path(__file__), PROJECT / "pyproject.toml"], _install_packages)


def _once(wine, name, inputs, step):
    """Run the step unless its inputs are unchanged. The stamp is written last, so an interrupted one is redone."""
    stamp, state = wine.folder / f"{name}.done", b"".join(path.read_bytes() for path in inputs)
    if not stamp.exists() or stamp.read_bytes() != state:
        print(f"Bench: setting up {name}", file=sys.stderr, flush=True)
        step(wine)
        stamp.write_bytes(state)


def _install_shims(wine):
    wine.run_quietly("wine", "winecfg", "-v", "win10")
    for source in SHIMS.iterdir():
        target = wine.drive_c / "windows/system32" / f"{source.stem}.dll"
        target.unlink(missing_ok=True)
        target.write_bytes(mingw.dll(target.name, source.read_text()))
    wine.run_quietly(
        "wine", "reg", "add", _UI_SETTINGS, "/v", "DllPath", "/d", r"C:\windows\system32\uisettings.dll", "/f"
    )


def _install_python(wine, version):
    """Install conda-forge's build, rearranged to stand alone as python.org's does."""
    home = wine.drive_c / f"Python{version.replace('.', '')}"
    shutil.rmtree(home, ignore_errors=True)
    options = ["--quiet", "--yes", "--prefix", home, "--override-channels", "--channel", "conda-forge"]
    subprocess.run(["env", "CONDA_SUBDIR=win-64", conda(), "create", *options, f"python={version}"], check=True)
    for pattern in _MODULES_NEED:
        for library in home.glob(f"Library/bin/{pattern}.dll"):
            shutil.copy(library, home / "DLLs")
    # Made on Linux, pip lands in a `lib` beside `Lib`, which Windows takes for one folder.
    for site in home.glob("lib/python*/site-packages"):
        shutil.copytree(site, home / "Lib/site-packages", dirs_exist_ok=True)
    for folder in ("lib", "bin", "conda-meta", "Library"):
        shutil.rmtree(home / folder, ignore_errors=True)


def _install_packages(wine):
    venv = wine.drive_c / "venv"
    wine.run_quietly("wine", r"C:\Python311\python.exe", "-m", "venv", "--clear", "--without-pip", r"C:\venv")
    site = venv / "Lib/site-packages"
    command = [uv.find_uv_bin(), "pip", "install", "--quiet", "--system-certs", "--python", sys.executable]
    command += ["--target", site, "--python-platform", "windows", "--python-version", "3.11", "--only-binary", ":all:"]
    subprocess.run([*command, "-r", PROJECT / "pyproject.toml", "--extra", "test", _QT, "pip"], check=True)
    (site / "bin/uv.exe").rename(venv / "Scripts/uv.exe")
    shutil.rmtree(site / "bin")
