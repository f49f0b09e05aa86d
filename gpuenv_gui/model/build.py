"""A GPU build that a framework has published."""

from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.catalogue import title_of


class PythonRange(Record, frozen=True):
    first: str
    last: str

    def __contains__(self, version: str) -> bool:
        return release(self.first) <= release(version) <= release(self.last)


class Platform(Record, frozen=True):
    """A build's wheels for one operating system and processor."""

    python: PythonRange
    architectures: tuple[str, ...]  # as in Framework; empty when unknown
    estimated: bool  # the architectures were not read from these wheels or their makers' list
    glibc: str | None
    index_url: str | None
    find_links: str | None

    @property
    def on_pypi(self) -> bool:
        return not (self.index_url or self.find_links)


class Build(Record, frozen=True):
    framework: str
    version: str  # without a local part
    variant: str  # such as cu126
    package: str
    cuda: str
    cudnn: str | None  # the oldest that it accepts, which may be a major alone; None if it uses none
    linux: Platform | None
    windows: Platform | None
    aarch64: Platform | None
    brings_libraries: bool  # they are inside its wheel, or among its plain dependencies
    extras: tuple[str, ...]  # those that install its CUDA libraries
    cudnn_range: str  # what those extras allow
    numpy: str  # what its metadata asks for
    companions: tuple[tuple[str, str], ...]  # their names and versions
    companion_python: PythonRange | None  # where those serve fewer Pythons than the framework
    confirmed: bool  # its wheels are known to exist
    defect: str | None  # "extra" or "search", as in defects.csv
    defect_cause: str
    judged_as: str | None = None  # for a patch release that the tables lack: the one whose row stands in

    @property
    def title(self) -> str:
        return f"{title_of(self.framework)} {self.version}"

    def on(self, machine: Machine) -> Platform | None:
        """Return its wheels for this machine, or None if it has none with CUDA."""
        processor = machine.processor.lower()
        if machine.os == "other":
            return None
        if processor in ("x86_64", "amd64"):
            return self.windows if machine.os == "windows" else self.linux
        return self.aarch64 if processor in ("aarch64", "arm64") and machine.os != "windows" else None

    def has_companions_for(self, python: str | None) -> bool:
        return not (python and self.companion_python) or python in self.companion_python
