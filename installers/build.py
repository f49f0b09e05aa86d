"""Freezes the app for this system, and packages it.

    python -m installers.build [--into DIR] [--freeze-only | --package FOLDER]

On Windows that gives a set-up program and a zip, and on Linux an archive. It needs `pip install ".[bundle]"`.
"""

import argparse
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from gpuenv_gui import __version__
from installers import windows_resources
from installers.contents import PROJECT

HERE = PROJECT / "installers"
NAME = f"gpuenv-{__version__}"


def freeze(into: Path) -> Path:
    if sys.platform == "linux":
        from gpuenv_gui.host import desktop

        if missing := desktop.missing_qt_packages(x11=True):  # PyInstaller would leave them out, with only a warning
            sys.exit(f"Libraries that go into the bundle are missing: {desktop.install_command(missing)}")
    with tempfile.TemporaryDirectory() as work:
        options = ["--noconfirm", "--log-level=WARN", f"--distpath={into}", f"--workpath={work}"]
        subprocess.run([sys.executable, "-m", "PyInstaller", *options, str(PROJECT / "build_exe.spec")], check=True)
    return into / "gpuenv"


def for_windows(folder: Path, into: Path) -> list[Path]:
    makensis = shutil.which("makensis") or shutil.which("makensis", path=r"C:\Program Files (x86)\NSIS")
    if not makensis:
        sys.exit("The set-up program needs NSIS: install it, and put makensis on PATH.")
    setup = into / f"{NAME}-windows-x64-setup.exe"
    with tempfile.TemporaryDirectory() as work:
        values = {
            "VERSION": __version__,
            "NUMBERS": ".".join(map(str, windows_resources.version_numbers())),
            "FOLDER": folder,
            "KILOBYTES": sum(path.stat().st_size for path in folder.rglob("*")) // 1024,
            "ICON": windows_resources.write_icon(Path(work, "gpuenv.ico")),
            "PICTURE": windows_resources.write_side_picture(Path(work, "side.bmp")),
            "OUTPUT": setup,
            # NSIS for Windows comes with 32-bit parts alone, and 64-bit Wine runs only the others.
            "TARGET": "x86-unicode" if sys.platform == "win32" else "amd64-unicode",
        }
        defines = [f"-D{name}={value}" for name, value in values.items()]
        subprocess.run([makensis, "-V2", "-WX", "-INPUTCHARSET", "UTF8", *defines, HERE / "windows.nsi"], check=True)
    portable = shutil.make_archive(str(into / f"{NAME}-windows-x64-portable"), "zip", folder.parent, folder.name)
    return [setup, Path(portable)]


def for_linux(folder: Path, into: Path) -> list[Path]:
    archive = into / f"{NAME}-linux-{platform.machine()}-glibc{oldest_glibc(folder)}.tar.gz"
    besides = (HERE / "add-to-menu.sh", HERE / "gpuenv-gui.desktop", PROJECT / "resources/icons/gpuenv.svg")
    with tarfile.open(archive, "w:gz", compresslevel=6) as written:
        for path, name in ((folder, ""), *((path, path.name) for path in besides)):
            written.add(path, f"gpuenv/{name}", filter=_unowned)
    return [archive]


def oldest_glibc(folder: Path) -> str:
    """Return the newest glibc that any of the folder's files asks for."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    binaries = (data for path in files if (data := path.read_bytes()).startswith(b"\x7fELF"))
    return f"2.{max(int(minor) for data in binaries for minor in re.findall(rb'GLIBC_2[.]([0-9]+)', data))}"


def _unowned(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--into", metavar="DIR", type=Path, default=PROJECT / "dist")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--freeze-only", action="store_true", help="make only the folder DIR/gpuenv")
    part.add_argument("--package", metavar="FOLDER", type=Path, help="package a folder that is frozen already")
    arguments = parser.parse_args()
    into = arguments.into.resolve()
    into.mkdir(parents=True, exist_ok=True)
    folder = arguments.package.resolve() if arguments.package else freeze(into)
    if not (folder / "_internal").is_dir():
        parser.error(f"{folder} is not a frozen app")
    package = for_windows if (folder / "gpuenv.exe").exists() else for_linux
    for path in [folder] if arguments.freeze_only else package(folder, into):
        print(path)


if __name__ == "__main__":
    main()
