"""Installing this project, and real frameworks, as users do."""

import json
import shutil
import subprocess
from pathlib import Path

import uv

from tests.support import mingw
from tests.support.computer import PROJECT
from tests.support.linux_side import BENCH, check_output, linux_path
from tests.support.platforms import UNDER_WINE, WINDOWS

_CLOSE_THE_WINDOW = """#include <windows.h>
int main(void) { return !PostMessageA(FindWindowA(NULL, "GPU Env Assistant"), WM_CLOSE, 0, 0); }
"""


def copy_of_project(folder):
    """What a clone would hold, uncommitted changes included."""
    for name in ("gpuenv_gui", "resources"):
        shutil.copytree(PROJECT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "LICENSE", "README.md", "run.py", ".gitignore"):
        shutil.copy(PROJECT / name, folder)
    return folder


def install_from_pypi(python, *requirements):
    """With uv, whose cache spares a second run the gigabytes."""
    arguments = ["pip", "install", "--system-certs", "--quiet"]
    if not UNDER_WINE:
        subprocess.run([uv.find_uv_bin(), *arguments, "--python", python, *requirements], check=True)
        return
    # Linux's uv is many times quicker, and links files from its cache.
    ask = "import json, site, sys; print(json.dumps([site.getsitepackages()[-1], '%d.%d' % sys.version_info[:2]]))"
    site, version = json.loads(subprocess.check_output([python, "-c", ask]))
    arguments += ["--python", BENCH["python"], "--python-platform", "windows", "--python-version", version]
    arguments += ["--only-binary", ":all:", *([] if "--target" in requirements else ["--target", Path(site)])]
    words = [linux_path(word) if isinstance(word, Path) else word for word in (*arguments, *requirements)]
    check_output([BENCH["uv"], *words], PROJECT)


def opens_a_window(command, computer):
    """The window starts its scan once it is shown, and the scan runs this `python`, which then closes it."""
    if WINDOWS:
        computer.write(computer.bin / "python.exe", mingw.program(_CLOSE_THE_WINDOW))
    else:
        computer.write(computer.bin / "python", "#!/bin/sh\nkill -TERM $PPID\n")
    done = subprocess.run(command, env=computer.environ, capture_output=True, text=True, timeout=120)
    return (done.returncode, done.stdout, "Traceback" in done.stderr) == (0, "", False)
