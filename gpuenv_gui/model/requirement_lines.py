"""Lines of the user's requirements and constraints files, and the failures that name them."""

from collections.abc import Iterable, Mapping, Sequence

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirements import can_agree
from gpuenv_gui.model.text import Text, msg, paragraph


class RequirementLine(Record, frozen=True):
    name: str  # normalised; empty for a path that names no package
    requirement: str  # as the resolver takes it, without the marker
    file: str
    number: int
    shown: str  # as it was written, without passwords or hashes
    marker: str = ""
    hashes: tuple[str, ...] = ()  # ALGORITHM:DIGEST; a file has to match one of them
    only_file: str | None = None  # set when the hash is part of an address, and so speaks of that file alone

    @property
    def place(self) -> dict[str, object]:
        """Return the parameters of a message that names the line."""
        return {"number": self.number, "path": self.file, "line": self.shown}


class Forbidden(Failure):
    """The user's constraints rule out the packages that are needed."""

    def __init__(self, lines: Sequence[RequirementLine], needed: Sequence[Text | str]) -> None:
        sentences = [
            msg("Line {number} of {path}, “{line}”, is a constraint that forbids {needed}.", needed=what, **line.place)
            for line, what in zip(lines, needed, strict=True)
        ]
        super().__init__(paragraph([*sentences, msg("Nothing was changed: loosen that constraint, and try again.")]))


class HashMismatch(Failure):
    """A file is not one of those that a line allows."""

    def __init__(self, line: RequirementLine, filename: str, sha256: str) -> None:
        text = msg(
            "{file} matches no hash in line {number} of {path}, “{line}”, so nothing was changed. Its SHA-256 is "
            "{sha256}. Put that in the line only if you trust this file.",
            file=filename,
            sha256=sha256,
            **line.place,
        )
        super().__init__(text)
        self.line, self.filename = line, filename


def limit_text(line: RequirementLine) -> Text:
    return msg("Line {number} of {path}, “{line}”, limits the choice.", **line.place)


def require_none_missing(missing: Sequence[RequirementLine]) -> None:
    sentences = [
        msg("Line {number} of {path}, “{line}”, names a path that is not on this computer.", **line.place)
        for line in missing[:5]
    ]
    if missing:
        advice = msg(
            "Nothing was changed: copy it here or correct the line. A package of the same name on the index may be "
            "someone else's."
        )
        raise BadInput(paragraph([*sentences, advice]))


def applying(lines: Iterable[RequirementLine], markers: Mapping[str, str]) -> tuple[RequirementLine, ...]:
    return tuple(line for line in lines if _applies(line, markers))


def clashes(requirements: Iterable[str], constraints: Sequence[RequirementLine]) -> list[tuple[RequirementLine, str]]:
    """Return each constraint that can't be met together with one of the requirements, and that requirement."""
    return [
        (line, asked.name + _without_exclusions(asked))
        for asked in map(Requirement, requirements if constraints else ())
        if not asked.marker
        for line in constraints
        if line.name == canonicalize_name(asked.name)
        and not can_agree(str(asked.specifier), str(Requirement(line.requirement).specifier))
    ]


def _applies(line: RequirementLine, markers: Mapping[str, str]) -> bool:
    try:
        return not line.marker or Marker(line.marker).evaluate({**markers, "extra": ""})
    except (UndefinedComparison, UndefinedEnvironmentName):
        return True


def _without_exclusions(requirement: Requirement) -> str:
    """Leave out the other builds of PyTorch, which only the resolver needs to be told of."""
    return ",".join(sorted(str(limit) for limit in requirement.specifier if limit.operator != "!="))
