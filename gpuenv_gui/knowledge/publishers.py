"""Who publishes prebuilt wheels of the add-ons that PyPI has only as source code, or without CUDA."""

from functools import cache

from packaging.utils import canonicalize_name

from gpuenv_gui.knowledge.mirrors import PYTORCH
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import host_of
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import msg


class Publisher(Record, frozen=True):
    """A row of publishers.csv."""

    name: str
    is_third_party: bool
    packages: tuple[str, ...]
    versions: str
    layout: str  # a "page" of links, or "releases" as GitHub lists them
    address: str
    tied_by: str  # what tells a wheel's framework: its "label", "address" or "metadata"; empty if it needs none
    cudas: tuple[str, ...]  # those that it builds for, if not its framework's
    architectures: tuple[str, ...]  # as in Framework; empty if they are its framework's
    glibc: str  # what its wheels need where their tag does not say


@cache
def publishers() -> tuple[Publisher, ...]:
    return tuple(
        Publisher(
            row["publisher"],
            bool(row["third_party"]),
            tuple(row["packages"].split()),
            row["versions"],
            row["layout"],
            row["address"],
            row["tied_by"],
            tuple(row["cudas"].split()),
            tuple(f"compute_{gpu[3:]}" if gpu.startswith("ptx") else f"sm_{gpu}" for gpu in row["gpus"].split()),
            row["glibc"],
        )
        for row in table("publishers")
    )


def publishers_of(package: str) -> list[Publisher]:
    return [publisher for publisher in publishers() if canonicalize_name(package) in publisher.packages]


def is_published_apart(wheel: Wheel) -> bool:
    """Tell whether the wheel comes from one of these publishers' own servers, which no mirror of an index copies."""
    addresses = [publisher.address for publisher in publishers_of(wheel.name)]
    servers = [host_of(address) for address in addresses if not address.startswith(PYTORCH)]
    return bool(servers) and any(f"/{server}/" in wheel.url for server in (*servers, "github.com"))


def third_party_named(typed: str) -> str:
    """Return the publisher's name as the table spells it."""
    known = {publisher.name.lower(): publisher.name for publisher in publishers() if publisher.is_third_party}
    if name := known.get(typed.strip().lower()):
        return name
    names = ", ".join(known.values())
    raise BadInput(msg("“{name}” is not a publisher of wheels. These are: {names}.", name=typed, names=names))
