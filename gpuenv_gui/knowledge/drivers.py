"""Which driver branches run which GPUs, and how distributions package them."""

import re
from collections.abc import Iterable

from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.machine import OsRelease
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.versions import major, release

JETSON_CAPABILITIES = ("5.3", "6.2", "7.2", "8.7", "11.0")


class Recipe(Record, frozen=True):
    """How one distribution installs one driver."""

    source: str
    branch: str  # a number, "newest", or "any" where the distribution's tool chooses
    module: str  # "open", "proprietary" or "any"
    commands: tuple[str, ...]


def branches_for(capabilities: Iterable[str]) -> tuple[int | None, int | None]:
    """Return the first and last branch that run all of these GPUs. None where there is no known limit."""
    rows = [_row(capability) for capability in capabilities]
    return (
        max((int(row["first"]) for row in rows), default=None),
        min((int(row["last"]) for row in rows if row["last"]), default=None),
    )


def nvidia_version(windows_version: str) -> str | None:
    """Convert the number that Device Manager shows: 31.0.15.3623 is 536.23."""
    found = re.fullmatch(r"\d\d\.\d{1,2}\.1([2-9])\.(\d{1,4})", windows_version.strip(), re.ASCII)
    digits = found[1] + found[2].zfill(4) if found else ""
    return f"{digits[:3]}.{digits[3:]}" if found else None


def generation_of(capability: str) -> str:
    return _row(capability)["generation"]


def modules_for(capabilities: Iterable[str]) -> set[str]:
    """Return which of the open and the proprietary kernel module run all of these GPUs."""
    return {"open", "proprietary"}.intersection(*(_row(capability)["modules"].split() for capability in capabilities))


def is_driver_package(name: str) -> bool:
    """Tell whether a Debian package belongs to the driver, and not to the toolkit or the container toolkit."""
    stems = r"cuda-drivers|nvidia-(driver|open|headless|dkms|kernel|utils|compute-utils|smi)|libnvidia-(compute|gl)"
    return bool(re.fullmatch(rf"({stems})(-[a-z0-9.]+)*|libcuda1(-[0-9]+)?|libnvidia-(ml|ptxjitcompiler)1", name))


def family_of(system: OsRelease | None) -> str | None:
    """Return the distribution whose packages this one uses."""
    if system is None or system.immutable:
        return None
    families = {row["family"] for row in table("driver_packages")}
    # Those that only resemble Fedora, such as Amazon Linux, can't use its repositories.
    names = [system.id, *(name for name in system.like if name != "fedora")]
    return next((name for name in names if name in families), None)


def recipes_for(system: OsRelease | None) -> list[Recipe]:
    """Return this distribution's ways of installing a driver, the preferred one first."""
    if system is None:
        return []
    family = family_of(system)
    return [
        Recipe(
            row["source"],
            row["branch"],
            row["module"],
            tuple(row["commands"].replace("{release}", str(major(system.version))).split(" ; ")),
        )
        for row in table("driver_packages")
        if row["family"] == family and _covers(row["releases"].split(), system)
    ]


def _covers(releases: list[str], system: OsRelease) -> bool:
    number = major(system.version)
    return not releases or any(
        number >= int(name[:-1]) if name.endswith("+") else name in (str(number), system.codename) for name in releases
    )


def _row(capability: str) -> dict[str, str]:
    rows = table("drivers")
    return next((row for row in reversed(rows) if release(row["from_capability"]) <= release(capability)), rows[0])
