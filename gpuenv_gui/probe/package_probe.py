"""What a package's `probe` module provides, and how that module is found."""

from collections.abc import Callable
from importlib import import_module

from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.packages.entries import entry_of

Resolve = Callable[[Host, Environment, Framework], Framework]


class PackageProbe(Record, frozen=True):
    """Both functions only read files. They raise OSError or DamagedBinary for one that the package can't do without."""

    read_build: Callable[[Framework, Environment], Framework]  # adds what it was built for
    resolve: Resolve  # adds what it will load, by following its start from `loading.start` to `loading.finish`
    links_to_cuda: bool = False  # its binaries name its libraries, so our table of names need not reach its CUDA
    needs_companions: bool = False  # they are parts of it, so damage to them is damage to it
    cudnn_folders: tuple[str, ...] = ()  # where in site-packages it may carry a cuDNN of its own
    hook_package: str | None = None  # for a hook that is on users' disks under another name than the usual one
    # For a framework that other packages are compiled against, and import before their own binaries:
    imported: Callable[[Host, Environment, Framework], Loader] | None = None  # the process once it is imported
    libraries: str = ""  # pattern of the names of its libraries
    cuda_libraries: str = ""  # pattern of those that only a build with CUDA has
    symbols: bytes = b""  # pattern that is searched for in an ELF symbol, to tell that it is the framework's
    release_in_names: str = ""  # pattern that finds the major and minor in the name of a binary for one release


def probe_of(name: str) -> PackageProbe:
    """Return the PROBE of gpuenv_gui/packages/<name>/probe.py."""
    probe: PackageProbe = import_module(f"gpuenv_gui.packages.{name}.probe").PROBE
    return probe


class AddOnProbe:
    """An add-on's optional `probe.py` defines the subclass `Probe`. Its methods only read files."""

    def prepare(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage | None:
        """Note what the later steps need, or return None if this distribution is not to be listed."""
        return package

    def choose_binaries(self, environment: Environment, package: GpuPackage, binaries: list[str]) -> list[str] | None:
        """Return those of its binaries that it must load here, or None to leave that to the usual judgement."""
        return None

    def before_loading(self, host: Host, environment: Environment, package: GpuPackage, loader: Loader) -> None:
        """Do what its Python code does before it opens its binaries, such as preloading libraries."""

    def opened_by_name(self, package: GpuPackage, names: list[str]) -> list[str]:
        """Return the libraries that it opens as it computes, given those whose names its binaries hold."""
        return names

    def complete(self, host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
        """Add what its binaries don't tell, once they have been followed."""
        return package


def add_on_probe_of(name: str) -> AddOnProbe:
    module = entry_of(name).module("probe")
    probe: AddOnProbe = module.Probe() if module else AddOnProbe()
    return probe
