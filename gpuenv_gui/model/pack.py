"""An offline pack: what one computer needs, and the files that another has fetched for it."""

from gpuenv_gui.model.download import Target
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions, Proposal, Wheel, total_size
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Distribution

REQUEST, CONTENTS = "gpuenv-request.json", "gpuenv-pack.json"


class PackRequest(Record, frozen=True):
    """What the offline computer needs. It holds none of that computer's paths."""

    title: str
    target: Target
    proposal: Proposal
    installed: tuple[Distribution, ...] = ()
    setup: str | None = None  # NAME==VERSION for a new environment; None for a repair
    machine: Machine | None = None  # its GPUs and driver, if `setup` is a package that has to be solved for online


class PackedFile(Record, frozen=True):
    name: str
    sha256: str
    size: int


class PackContents(Record, frozen=True):
    target: Target
    files: tuple[PackedFile, ...]


class PackPlan(Record, frozen=True):
    request: PackRequest
    wheels: tuple[Wheel, ...]
    options: IndexOptions

    @property
    def download_bytes(self) -> int | None:
        return total_size(self.wheels)
