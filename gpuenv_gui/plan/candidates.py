"""The ways in which a problem could be fixed, and the installed packages that would have to change with each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.plan import Choice, Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirements import Demand, can_agree, demands, dependencies_of
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import parts
from gpuenv_gui.packages.frameworks import is_cuda_package

Direction = Literal["newer", "older", "either"]
Decided = Mapping[str, str]  # the versions that the user has decided on, by distribution


class Move(Record, frozen=True):
    """An installed package that has to become another release or build. Only the index can tell which."""

    name: str
    direction: Direction
    why: Text
    specifier: str = ""  # what a table, the user or a rejected plan says of it
    same_version: bool = False  # another build of the installed version may do
    by_binaries: bool = False  # no metadata tells whether a release fits, so its wheel has to be examined
    cuda: str | None = None  # whose major release its binaries must be for
    cudnn: str | None = None  # likewise
    may_stay: bool = False  # it moves only if it pins another that does


class Candidate(Record, frozen=True):
    proposal: Proposal
    moves: tuple[Move, ...] = ()
    build: Build | None = None  # the framework's new one


class Problem(Record, frozen=True):
    """A fault that takes another release of something."""

    subject: Subject
    candidates: tuple[Candidate, ...]  # best first
    obstacles: tuple[Finding, ...] = ()  # what to say if none of them can be had
    causes: tuple[Finding, ...] = ()
    choices: tuple[Choice, ...] = ()
    is_decided: bool = False  # by the user, who is told if it can't be done, and gets nothing else in its place

    @property
    def replaces_build(self) -> bool:
        return any(candidate.build for candidate in self.candidates)


def joined(first: Proposal, second: Proposal) -> Proposal:
    fields: dict[str, Any] = {}
    for name in Proposal.__struct_fields__:
        items = [*getattr(first, name), *getattr(second, name)]  # not all can be hashed
        fields[name] = tuple(item for index, item in enumerate(items) if item not in items[:index])
    asked = {Requirement(line).name for line in fields["requirements"]}
    return Proposal(**fields | {"provided": tuple(name for name in fields["provided"] if name not in asked)})


def of_frameworks(environment: Environment) -> set[str]:
    """Return the distributions of the frameworks and of their companions, whose releases the tables choose."""
    companions = (companion.name for framework in environment.frameworks for companion in framework.companions)
    return {*companions, *(framework.distribution for framework in environment.frameworks)}


def can_move(environment: Environment, name: str, decided: Decided) -> bool:
    installed = environment.distribution(name)
    if installed is None or installed.site != environment.site or decided.get(name) == installed.version:
        return False
    return name not in of_frameworks(environment) and not is_cuda_package(name)


def direction_of(installed: str, specifier: str) -> Direction:
    """Return on which side of the installed version the specifier's bounds lie."""
    bounds = [parts(limit.version) for limit in SpecifierSet(specifier) if limit.operator != "!="]
    return "older" if bounds and max(bounds) <= parts(installed) else "newer"


def moves_for_pins(
    environment: Environment,
    requirements: Sequence[str],
    changing: Collection[str],
    demanded: Mapping[str, list[Demand]],
    decided: Decided,
) -> list[Move]:
    """Return a move for each package that rules out one of the requirements, and is free to move."""
    moves: dict[str, Move] = {}
    for ours in map(Requirement, requirements):
        installed = environment.distribution(ours.name)
        for demand in demanded.get(ours.name, ()):
            if demand.by in changing or can_agree(str(ours.specifier), demand.specifier):
                continue
            if can_move(environment, demand.by, decided):
                names = {"other": demand.by, "theirs": ours.name + demand.specifier, "ours": _shown(ours)}
                why = msg("{other} requires {theirs}, but the repair needs {ours}.", **names)
                direction = direction_of(installed.version, str(ours.specifier)) if installed else "newer"
                moves.setdefault(demand.by, Move(demand.by, direction, why))
    return list(moves.values())


def with_dependents(environment: Environment, moves: Sequence[Move], decided: Decided) -> list[Move]:
    """Add the packages that limit the version of one that moves. They follow it only if they must."""
    demanded, found = demands(environment), list(moves)
    for move in found:
        for demand in demanded.get(move.name, ()):
            is_new = all(other.name != demand.by for other in found)
            if demand.specifier and is_new and can_move(environment, demand.by, decided):
                why = msg("{other} requires {theirs}.", other=demand.by, theirs=move.name + demand.specifier)
                found.append(Move(demand.by, move.direction, why, may_stay=True))
    return found


def needed_by_moves(environment: Environment, moves: Iterable[Move], decided: Decided) -> set[str]:
    """Return the packages that move, and those of their dependencies that a new release may want changed."""
    reached = dependencies_of((move.name for move in moves), environment)
    return {name for name in reached if can_move(environment, name, decided)}


def bounds_of(environment: Environment, move: Move, decided: Decided) -> str:
    """Return the specifier of the releases that the package could move to."""
    if move.name in decided:
        return f"=={decided[move.name]}"
    installed, including = installed_version(environment, move.name).public, "=" * (move.same_version or move.may_stay)
    sides = {"newer": f">{including}{installed}", "older": f"<{including}{installed}"}
    side = sides.get(move.direction, ">=0" if including else f"!={installed}")
    return ",".join(filter(None, (side, move.specifier)))


def installed_version(environment: Environment, name: str) -> Version:
    installed = environment.distribution(name)
    return final_version(installed.version if installed else "0")


def as_proposal(environment: Environment, candidate: Candidate) -> Proposal:
    """Return the candidate as far as it is known without an index, with a range for each move."""
    ranges = tuple(move.name + bounds_of(environment, move, {}) for move in candidate.moves)
    freed = tuple(sorted(needed_by_moves(environment, candidate.moves, {})))
    return joined(candidate.proposal, Proposal(ranges, loosened=freed))


def asking(proposal: Proposal, requirement: str, *, again: bool = False) -> Proposal:
    """Return the proposal with this in the place of its other requirements for that package."""
    name = name_in(requirement)
    others = (line for line in proposal.requirements if name_in(line) != name)
    reinstall = (*proposal.reinstall, name) if again and name not in proposal.reinstall else proposal.reinstall
    return replace(proposal, requirements=(*others, requirement), reinstall=reinstall)


def only_exact(proposal: Proposal, moves: Sequence[Move]) -> Proposal:
    """Turn the other ranges into constraints, so that asking for the lowest releases concerns these moves alone."""
    names = {move.name for move in moves}
    ranges = [
        line for line in proposal.requirements if name_in(line) not in names and not ("==" in line or "@" in line)
    ]
    limits = (name_in(line) + str(Requirement(line).specifier) for line in ranges)
    return replace(
        proposal,
        requirements=tuple(line for line in proposal.requirements if line not in ranges),
        constraints=(*proposal.constraints, *limits),
        loosened=(*proposal.loosened, *map(name_in, ranges)),
    )


def _shown(requirement: Requirement) -> str:
    """Return it without the variants that it excludes."""
    return requirement.name + ",".join(sorted(str(limit) for limit in requirement.specifier if limit.operator != "!="))
