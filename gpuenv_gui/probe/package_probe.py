"""What a package's `probe` module provides, and how that module is found."""

from collections.abc import Callable
from importlib import import_module

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework

Resolve = Callable[[Host, Environment, Framework], Framework]


class PackageProbe(Record, frozen=True):
    """Both functions only read files. They raise OSError or DamagedBinary for one that the package can't do without."""

    read_build: Callable[[Framework, Environment], Framework]  # adds what it was built for
    resolve: Resolve  # adds what it will load, by following its start from `loading.start` to `loading.finish`
    links_to_cuda: bool = False  # its binaries name its libraries, so our table of names need not reach its CUDA
    needs_companions: bool = False  # they are parts of it, so damage to them is damage to it
    cudnn_folders: tuple[str, ...] = ()  # where in site-packages it may carry a cuDNN of its own
    hook_package: str | None = None  # for a hook that is on users' disks under another name than the usual one


def probe_of(name: str) -> PackageProbe:
    """Return the PROBE of gpuenv_gui/packages/<name>/probe.py."""
    probe: PackageProbe = import_module(f"gpuenv_gui.packages.{name}.probe").PROBE
    return probe
