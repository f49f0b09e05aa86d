"""A file to fetch, and the other ways by which it could come."""

from typing import Literal

from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import short


class Download(Record, frozen=True):
    url: str
    filename: str
    sha256: str | None = None
    size: int | None = None
    origin: Origin = "other"
    title: str = ""  # for the log, in place of the file's name


class MirrorChoice(Record, frozen=True):
    """A way round a slow or failing server: the same work, with these options."""

    title: Text
    options: IndexOptions
    flag: str = ""  # the same choice on the command line


class Mirror(Record, frozen=True):
    name: str
    title: str
    origin: Origin
    url: str
    flat: bool = False  # one page of links for each CUDA variant, and no index


class Target(Record, frozen=True):
    """A Python to choose wheels for that is not at hand."""

    system: Literal["windows", "linux"]
    python_version: str
    processor: str = "x86_64"
    glibc: str | None = None

    @property
    def title(self) -> Text:
        system = {"windows": "Windows", "linux": "Linux"}[self.system] + " (Arm)" * (self.processor == "aarch64")
        return msg("Python {version} on {system}", version=short(self.python_version), system=system)
