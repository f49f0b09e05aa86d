"""Runs the tests under Windows Python in Wine, first building in FOLDER whatever is not there yet.

Other arguments go to pytest.
"""

import argparse
import glob
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import uv

from tests.support import mingw
from tests.wine import provision, wine

_MARK = "gpuenv-bench"
_FOR_LINUX_TOOLS = ("PATH", "HOME", "XDG_CACHE", "UV_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_TEMPORARY = {1252: "Temp", 936: "王 小明", 950: "許 功蓋"}  # in Big5 each of these three ends in a backslash


def main(arguments):
    parser = argparse.ArgumentParser("python -m tests.wine.bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--code-page", type=int, choices=wine.LOCALES, default=1252, help="Windows' ANSI code page")
    parser.add_argument("--python", nargs=argparse.REMAINDER, help="run Python with what follows, instead of pytest")
    options, for_pytest = parser.parse_known_args(arguments)
    folder = options.folder.resolve()
    if missing := _missing():
        parser.exit(2, f"The bench needs {missing}\n")
    if folder.exists() and not (folder / _MARK).exists() and (not folder.is_dir() or any(folder.iterdir())):
        parser.exit(2, f"{folder} is not a bench: name an empty or a new folder.\n")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.default_int_handler)
    try:
        with filelock.FileLock(folder / "lock", blocking=False), wine.running(folder, options.code_page) as bench:
            provision.provision(bench)
            return _run(bench, options, for_pytest)
    except filelock.Timeout:
        parser.exit(2, f"Another run is using {folder}.\n")
    except subprocess.SubprocessError as error:
        parser.exit(2, f"The bench could not be built: {error}\n")
    except KeyboardInterrupt:
        return 130


def _missing():
    present = {
        "wine wine64": shutil.which("wine") and shutil.which("wineserver"),
        "xvfb": shutil.which("Xvfb"),
        "gcc-mingw-w64-x86-64-win32": shutil.which(f"{mingw.CROSS}gcc"),
        "fonts-liberation": glob.glob("/usr/share/fonts/**/LiberationSans*", recursive=True),
    }
    if packages := [package for package, found in present.items() if not found]:
        return f"system packages. On Debian: sudo apt-get install --no-install-recommends {' '.join(packages)}"
    return None if provision.conda() else "micromamba, mamba or conda on PATH."


def _run(bench, options, for_pytest):
    # For tests/support/linux_side.py, which runs the compiler and uv outside Wine.
    environ = {name: value for name, value in os.environ.items() if name.upper().startswith(_FOR_LINUX_TOOLS)}
    linux = {"environ": environ, "uv": uv.find_uv_bin(), "python": sys.executable}
    bench.environ.update(BENCH_LINUX=json.dumps(linux), BENCH_PYTHON_310=provision.PYTHON_310)
    temporary = bench.drive_c / "users" / _TEMPORARY[options.code_page]
    temporary.mkdir(exist_ok=True)
    bench.environ["PYTEST_DEBUG_TEMPROOT"] = rf"C:\users\{temporary.name}"
    if options.python is not None:
        return bench.run(provision.PYTHON, *options.python)
    os.chdir(provision.PROJECT)
    utf_8 = "import sys, pytest; sys.stdout.reconfigure(encoding='utf-8', newline='\\n'); sys.exit(pytest.main())"
    return bench.run(provision.PYTHON, "-c", utf_8, "-o", r"cache_dir=C:\pytest-cache", *for_pytest)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
