"""Stale libraries, packages that load them, and the start-up hook as the first release wrote it."""

import json
import shutil

from tests.support import mingw, stack
from tests.support.computer import FORMATS
from tests.support.platforms import WINDOWS
from tests.support.wheels import unpack

CUDNN_NAME = stack.CUDNN_FILE.rpartition("/")[2]
GOOD_VERSION, OLD_VERSION = (8905, 8005) if WINDOWS else (90300, 90100)
NEWER_CUDNN, NEWER_VERSION = ("8.9.7.29", 8907) if WINDOWS else ("9.5.1.17", 90501)


def cudnn_on_search_path(computer, wheels, version=stack.OLD_CUDNN, package=stack.CUDNN):
    unpack(wheels.cuda(package, version), computer.folder / version)
    folder = computer.folder / version / "nvidia/cudnn" / stack.LIBRARY_FOLDER
    computer.search_first(folder)
    return folder


def binary(wheels, name, source="", links=(), rpath=()):
    if WINDOWS:
        return mingw.dll(name, source, imports=links)
    return wheels.library(name, source, links, rpath=rpath)


def replace_wheel(environment, name, wheel=None):
    """Removes a package as pip does, and installs this wheel in its place."""
    (record,) = environment.site.glob(f"{name.replace('-', '_')}-*.dist-info/RECORD")
    for line in record.read_text().splitlines():
        if not line.startswith("nvidia/__init__.py"):
            (environment.site / line.partition(",")[0]).unlink(missing_ok=True)
    shutil.rmtree(record.parent)
    environment.install(*filter(None, [wheel]))


def as_first_released(environment, **changes):
    """Puts the first release's code, and only the settings that it knew, in the place of TensorFlow's hook."""
    folder = environment.site / "_gpuenv_hook"
    settings = json.loads((FORMATS / "hook-1.json").read_text())
    if folder.exists():
        settings |= {
            key: value for key, value in json.loads((folder / "settings.json").read_text()).items() if key in settings
        }
        shutil.rmtree(folder)
    folder.mkdir()
    shutil.copy(FORMATS / "hook-1.py.txt", folder / "__init__.py")
    (folder / "settings.json").write_text(json.dumps(settings | changes))
    start = "try: import _gpuenv_hook; _gpuenv_hook.watch('tensorflow.python')\nexcept Exception: pass"
    folder.with_suffix(".pth").write_text(f"import sys; exec({start!r}, {{}})\n")


def printed(computer, environment, code):
    done = computer.run([environment.python, "-B", "-c", code])
    assert (done.code, done.err) == (0, "")
    return done.out.strip()


def cudnn_after(computer, environment, first="pass"):
    """The version that TensorFlow gets when this code has run before its import."""
    return int(printed(computer, environment, f"{first}\nimport tensorflow; print(tensorflow.cudnn or 0)"))
