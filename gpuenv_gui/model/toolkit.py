"""Giving an environment a CUDA toolkit: what is planned, what is installed, and the tie between the two."""

from typing import Literal

from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text

RECEIPT = "gpuenv-toolkit.json"  # in the folder of each toolkit that this program has installed
TIE = "tie"  # as a Toolkit's `chosen_by`
HOME_VARIABLES = ("CUDA_HOME", "CUDA_PATH")  # in the order in which PyTorch reads them
OFF_SWITCH = "GPUENV_NO_TOOLKIT"
Verdict = Literal["not-needed", "fits", "tie", "install", "recover"]


class Tie(Record, frozen=True):
    """The settings of the start-up hook that points an environment's builds at a toolkit."""

    root: str


class ArchiveOptions(Record, frozen=True):
    address: str | None = None  # or a folder, in place of NVIDIA's server; it may hold a password
    no_proxy: bool = False


class Archive(Record, frozen=True):
    component: str
    version: str
    path: str  # relative to the manifest
    sha256: str
    size: int
    licence: str | None = None

    @property
    def filename(self) -> str:
        return self.path.rpartition("/")[2]


class Licence(Record, frozen=True):
    name: str
    text: str | None  # None if the archive holds none


class ToolkitPlan(Record, frozen=True):
    environment: Environment
    verdict: Verdict
    reasons: tuple[Text, ...] = ()
    cuda: str | None = None  # where none is needed, the release that would suit
    root: str | None = None
    warnings: tuple[Text, ...] = ()
    label: str | None = None  # NVIDIA's name for the update, such as 12.4.1
    platform: str = ""
    options: ArchiveOptions = ArchiveOptions()
    source: str = ""  # as it may be shown
    archives: tuple[Archive, ...] = ()
    licences: tuple[Licence, ...] = ()

    @property
    def changes_something(self) -> bool:
        return self.verdict in ("tie", "install", "recover")

    @property
    def download_bytes(self) -> int:
        return sum(archive.size for archive in self.archives)

    @property
    def disk_bytes(self) -> int:
        """Estimate the size once unpacked: xz packs these libraries tighter than zip does."""
        return sum(archive.size * (2 if archive.path.endswith(".zip") else 3) for archive in self.archives)


class Trial(Record, frozen=True):
    """Whether nvcc compiled a small kernel."""

    status: Literal["passed", "failed", "skipped"]
    detail: Text


class ToolkitResult(Record, frozen=True):
    diagnosis: Diagnosis
    trial: Trial | None = None

    def obstacles(self, python: str) -> list[Finding]:
        """Return the findings that would still stop a build."""
        return [
            finding for finding in self.diagnosis.findings_for(python) if finding.code == "host-compiler-unsupported"
        ]


class Receipt(Record, frozen=True):
    """Saved in a toolkit's folder, where it marks the folder as this program's."""

    label: str
    components: dict[str, str] = {}  # noqa: RUF012 - msgspec copies mutable defaults
    sites: tuple[str, ...] = ()  # the site-packages of every environment that has been tied to it


class StoredToolkit(Record, frozen=True):
    label: str
    root: str
    size: int
    tied: tuple[str, ...] = ()  # the site-packages of the environments that use it now
