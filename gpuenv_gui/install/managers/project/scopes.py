"""Says by markers which computers a project's change is for, and checks that the others can still install."""

import re
from collections.abc import Iterable, Iterator, Mapping

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from gpuenv_gui.model.record import Record

Markers = Mapping[str, str]
# By sys_platform and platform_machine: platform_system, os_name, and how the tag of a wheel for it reads.
_PLATFORMS = {
    ("darwin", "arm64"): ("Darwin", "posix", r"macosx_.*_(arm64|universal2)"),
    ("darwin", "x86_64"): ("Darwin", "posix", r"macosx_.*_(x86_64|intel|universal2?)"),
    ("win32", "AMD64"): ("Windows", "nt", r"win_amd64"),
    ("linux", "x86_64"): ("Linux", "posix", r"(many)?linux.*_x86_64"),
    ("linux", "aarch64"): ("Linux", "posix", r"(many)?linux.*_aarch64"),
}
_MINORS = range(8, 16)


class Scope(Record, frozen=True):
    here: str  # the marker of the computers that get the repair
    elsewhere: str  # its negation
    markers: dict[str, str]  # this computer's
    shares_versions: bool = False  # a plain move to another release is for every computer

    def applies_here(self, marker: str | None) -> bool:
        return holds(marker, self.markers)

    def applies_elsewhere(self, marker: str | None) -> bool:
        return any(holds(marker, other) and not holds(self.here, other) for other in computers(self.markers))


def scopes(markers: Markers) -> list[Scope]:
    """Return the scopes to try, the widest first."""
    system, processor, python = markers["sys_platform"], markers["platform_machine"], markers["python_version"]
    here = f"sys_platform == '{system}' and platform_machine == '{processor}'"
    elsewhere = f"sys_platform != '{system}' or platform_machine != '{processor}'"
    found = [Scope(here, elsewhere, dict(markers), shares_versions=True), Scope(here, elsewhere, dict(markers))]
    for holding, failing in ((">=", "<"), ("==", "!=")):
        narrow = f"{here} and python_version {holding} '{python}'"
        found.append(Scope(narrow, f"{elsewhere} or python_version {failing} '{python}'", dict(markers)))
    return found


def holds(marker: str | None, markers: Markers) -> bool:
    return not marker or Marker(marker).evaluate({"extra": "", **markers})


def both(first: str | None, second: str) -> str:
    """Return the marker that holds where both do."""
    terms: list[str] = []
    for marker in filter(None, (first, second)):
        terms += [f"({marker})"] if re.search(r"\bor\b", marker) else marker.split(" and ")
    return " and ".join(dict.fromkeys(terms)) if first else second


def computers(markers: Markers, pythons: str = "") -> Iterator[dict[str, str]]:
    """Yield the markers of colleagues' usual computers, with each of the `pythons`."""
    for minor in _MINORS:
        version = f"3.{minor}.9"
        if version not in SpecifierSet(pythons):
            continue
        for (system, processor), (title, family, _) in _PLATFORMS.items():
            yield {
                **markers,
                "sys_platform": system,
                "platform_system": title,
                "platform_machine": processor,
                "os_name": family,
                "python_version": f"3.{minor}",
                "python_full_version": version,
                "implementation_version": version,
            }


def has_wheel(filenames: Iterable[str], computer: Markers) -> bool:
    """Tell whether one of the files is a wheel for this one of the `computers`."""
    for filename in filenames:
        try:
            if any(_suits(tag, computer) for tag in parse_wheel_filename(filename)[3]):
                return True
        except InvalidWheelFilename:
            continue
    return False


def _suits(tag: Tag, computer: Markers) -> bool:
    platform = _PLATFORMS[computer["sys_platform"], computer["platform_machine"]][2]
    python = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
    if not (python and re.fullmatch(f"any|{platform}", tag.platform)):
        return False
    minor, built_for = int(computer["python_version"].partition(".")[2]), int(python[2] or 0)
    return built_for <= minor if python[1] == "py" or tag.abi == "abi3" else built_for == minor
