"""Environments and projects that several tests start from."""

import shutil
import sys
from pathlib import Path

from tests.support.computer import Environment
from tests.support.platforms import WINDOWS
from tests.support.wheels import TENSORFLOW_PINS


def standalone(computer, wheels):
    """A Python that is not a virtual environment: a copy of the interpreter over links to its standard library."""
    base, prefix = Path(sys.base_prefix), computer.home / "base"
    if WINDOWS:
        shutil.copytree(base, prefix, ignore=shutil.ignore_patterns("site-packages", "test", "*.pdb", "Doc", "tcl"))
        (prefix / "Lib/site-packages").mkdir()
        environment = Environment(prefix)
        environment.python = str(prefix / "python.exe")
        return environment.install(wheels.tensorflow())
    library = "lib/python{}.{}".format(*sys.version_info)
    (prefix / library / "site-packages").mkdir(parents=True)
    for entry in (base / library).iterdir():
        if entry.name not in ("site-packages", "dist-packages", "EXTERNALLY-MANAGED"):
            (prefix / library / entry.name).symlink_to(entry)
    for shared in base.glob("lib/libpython*"):
        (prefix / "lib" / shared.name).symlink_to(shared)
    computer.write(prefix / "bin/python", Path(sys.executable).resolve().read_bytes())
    environment = Environment(prefix)
    asked = computer.run([environment.python, "-B", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"])
    environment.site = Path(asked.out.strip())  # Debian's Python has a layout of its own
    assert environment.site.is_relative_to(prefix)
    return environment.install(wheels.tensorflow())


CUDNN, NVCC, NVJITLINK = "nvidia-cudnn-cu12", "nvidia-cuda-nvcc-cu12", "nvidia-nvjitlink-cu12"


def cuda_set(minor, cudnn):
    versions = {name: f"{pin.split('.')[0]}.{minor}.1" for name, pin in TENSORFLOW_PINS.items() if name != NVCC}
    return {**versions, CUDNN: cudnn}


def with_torch(computer, wheels, cuda, pins, missing=()):
    installed = [wheels.cuda(*pin) for pin in pins.items() if pin[0] not in missing]
    return computer.environment(wheels.tensorflow(), wheels.torch("2.7.1", cuda, tuple(pins.items())), *installed)
