"""Tries a problem's candidates against the index, best first, until one gives a plan."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources, sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.prebuilt import PrebuiltFinder
from gpuenv_gui.install.pylock import LockedPackage, lock
from gpuenv_gui.install.releases import NoRelease, ReleaseChooser
from gpuenv_gui.install.resolver_inputs import pinned_packages
from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.hosts import host_of
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import RepairBlocked
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.candidates import Candidate, Decided, Move, Problem, as_proposal, can_move, joined
from gpuenv_gui.plan.choices import choice_of
from gpuenv_gui.plan.rejections import after_rejections, was_rejected

_MOST_CONFLICTS = 10


class Conflict(Failure):
    """The index has the packages, and they disagree with what is installed. No mirror would help."""

    def __init__(self, text: Text, candidate: Candidate, obstacles: Sequence[Finding] = ()) -> None:
        super().__init__(text)
        self.candidate, self.obstacles = candidate, tuple(obstacles)


@dataclass
class Search:
    host: Host
    machine: Machine
    environment: Environment
    options: IndexOptions
    decided: Decided
    rejected: Sequence[Rejection]
    constraints: tuple[RequirementLine, ...]
    resolve: Callable[[Proposal], Plan]
    _unreachable: set[str] = field(default_factory=set)  # makers' servers

    @property
    def offers(self) -> tuple[ThirdPartyOffer, ...]:
        return tuple(self._chooser.offers) if "_chooser" in vars(self) else ()

    def best(self, problem: Problem, onto: Proposal) -> tuple[Proposal, Plan]:
        """Return `onto` with the first candidate that can be had, and its plan. Otherwise raise the cause."""
        failures: list[tuple[Candidate, Failure]] = []
        for candidate in problem.candidates:
            if self._servers(candidate) & self._unreachable:
                continue
            try:
                proposal, plan = self.attempt(candidate, onto)
            except (BadInput, Cancelled, RepairBlocked):
                raise
            except Failure as failure:
                failures.append((candidate, failure))
                if isinstance(failure, IndexFailure) and not isinstance(failure, Unsatisfiable):
                    if failure.origin == "pypi" or not self._servers(candidate):
                        raise
                    self._unreachable |= self._servers(candidate)
                if sum(isinstance(failure, Conflict) for _, failure in failures) >= _MOST_CONFLICTS:
                    break
            else:
                return proposal, _explained(plan, candidate, failures)
        if not failures:
            raise Failure(msg("The server that has this build could not be reached."))
        # A conflict that the index has confirmed says more than a build that it lacks.
        telling = (failure for _, failure in failures if not isinstance(failure, Unsatisfiable))
        if self.offers:  # a third party's wheel may be all that is lacking, and a plan has to ask for that
            telling = (failure for _, failure in failures if isinstance(failure, Conflict))
        raise next(telling, failures[0][1])

    def attempt(self, candidate: Candidate, onto: Proposal) -> tuple[Proposal, Plan]:
        """Return `onto` with the candidate's exact releases, and the plan for that."""
        whole = replace(
            candidate, proposal=replace(joined(onto, candidate.proposal), user_constraints=self.constraints)
        )
        tried = msg("This was tried, and taken back.")
        if (allowed := after_rejections(self.environment, whole, self.rejected, self.decided)) is None:
            raise Conflict(tried, candidate)
        try:
            with file_errors():
                proposal = self._chooser.settle(allowed) if allowed.moves else allowed.proposal
            plan = self.resolve(proposal)
        except NoRelease as failure:
            raise Conflict(failure.text, replace(allowed, moves=_named(allowed, failure.packages))) from None
        except IndexFailure as failure:
            if self._is_conflict(whole.proposal, failure):
                if freed := self._newly_required(allowed):
                    looser = joined(candidate.proposal, Proposal(loosened=freed))
                    with contextlib.suppress(Conflict):  # the first cause is the plainer
                        return self.attempt(replace(candidate, proposal=looser), onto)
                text = failure.text if isinstance(failure, Unsatisfiable) else self._conflict_text(allowed.proposal)
                raise Conflict(text, allowed) from None
            raise
        if not plan.steps and (clashes := [found for found in plan.obstacles if found not in proposal.obstacles]):
            raise Conflict(clashes[0].title, allowed, clashes)
        if was_rejected(plan, self.rejected):
            raise Conflict(tried, candidate)
        reasons = (move.why for move in allowed.moves if move.name in plan.changed_packages - self.decided.keys())
        notes = (*proposal.notes, *reasons) if candidate.build or candidate.proposal.requirements else proposal.notes
        return replace(proposal, notes=notes), replace(plan, notes=tuple(_distinct((*plan.notes, *notes))))

    def frameworks_needed(self) -> dict[str, str]:
        """Return the frameworks' releases that the packages which the user has decided on ask for, if others."""
        frameworks = {found.distribution: found.version for found in self.environment.frameworks}
        wanted = Proposal(tuple(f"{name}=={version}" for name, version in self.decided.items()))
        kept = tuple(f"{name}=={version.partition('+')[0]}" for name, version in frameworks.items())
        if self._alone(replace(wanted, constraints=kept)) is not None:
            return {}
        locked = self._alone(wanted) or ()
        return {found.name: found.version for found in locked if found.name in frameworks.keys() - self.decided.keys()}

    def _alone(self, proposal: Proposal) -> list[LockedPackage] | None:
        try:
            return lock(self.host, replace(self.environment, distributions=()), proposal, self._sources, None)
        except Failure:
            self.host.cancel.check()
            return None

    def _newly_required(self, candidate: Candidate) -> tuple[str, ...]:
        """Return the installed packages that only the new releases require, and would take in another version.

        Once freed, they keep their versions if they can, and stay within the limits of all that requires them.
        """
        proposal = as_proposal(self.environment, candidate)
        if not (proposal.requirements and proposal.loosened):
            return ()
        held = set(pinned_packages(self.environment, proposal))
        alone = Proposal(proposal.requirements, provided=proposal.provided, user_constraints=self.constraints)
        locked = self._alone(replace(alone, index_urls=proposal.index_urls, find_links=proposal.find_links)) or ()
        return tuple(
            found.name
            for found in locked
            if found.name in held
            and (installed := self.environment.distribution(found.name))
            and installed.version != found.version
            and can_move(self.environment, found.name, self.decided)
            and not (installed.from_conda or self._chooser.is_users_own(found.name))
        )

    def _is_conflict(self, proposal: Proposal, failure: IndexFailure) -> bool:
        """Tell whether the sources could supply the proposal to an empty environment."""
        is_answer = isinstance(failure, Unsatisfiable)
        if not is_answer and failure.origin == "pypi":
            return False
        if not proposal.requirements:
            return is_answer and not proposal.private
        alone = Proposal(proposal.requirements, provided=proposal.provided, user_constraints=self.constraints)
        if is_answer:  # otherwise a maker's server was asked in the hope that it had more, and is out of reach
            alone = replace(alone, index_urls=proposal.index_urls, find_links=proposal.find_links)
        return self._alone(alone) is not None

    def _conflict_text(self, proposal: Proposal) -> Text:
        """Return the resolver's reason, which a maker's unreachable server has hidden."""
        try:
            self.resolve(replace(proposal, index_urls=(), find_links=()))
        except Unsatisfiable as failure:
            return failure.text
        return msg("No fitting set of packages was found.")

    def _servers(self, candidate: Candidate) -> set[str]:
        proposal = candidate.proposal
        return set(map(host_of, (*proposal.index_urls, *proposal.find_links))) if candidate.build else set()

    @cached_property
    def _sources(self) -> Sources:
        return sources_for(self.host, self.environment.prefix, self.options)

    @cached_property
    def _chooser(self) -> ReleaseChooser:
        finder = PrebuiltFinder(self.host, self._sources, self.options.third_parties)
        return ReleaseChooser(self.host, self.machine, self.environment, self._sources, finder, self.decided)


def _explained(plan: Plan, taken: Candidate, failures: Sequence[tuple[Candidate, Failure]]) -> Plan:
    """Say why the best build was passed over, and offer it if only its source was at fault."""
    if not (failures and taken.build and (passed := failures[0][0].build)):
        return plan
    best, failure = failures[0]
    names = {"build": passed.title, "cuda": passed.cuda}
    if isinstance(failure, IndexFailure):
        note = msg("{build} for CUDA {cuda} would be a smaller change, but its server did not supply it.", **names)
        detail = msg("That needs a connection to its server, or a mirror.")
        return replace(plan, notes=(*plan.notes, note), choices=(*plan.choices, *choice_of(best, detail)))
    moves = failure.candidate.moves if isinstance(failure, Conflict) else ()
    if others := ", ".join(move.name for move in moves):
        note = msg(
            "{build} for CUDA {cuda} would be nearer, but no release of {others} goes with it.", others=others, **names
        )
    else:
        note = msg(
            "{build} for CUDA {cuda} would be nearer, but other packages or your constraints rule it out.", **names
        )
    return replace(plan, notes=(*plan.notes, note))


def _named(candidate: Candidate, names: Sequence[str]) -> tuple[Move, ...]:
    return tuple(move for move in candidate.moves if move.name in names) or candidate.moves


def _distinct(notes: Sequence[Text]) -> Iterator[Text]:
    return (note for index, note in enumerate(notes) if note not in notes[:index])
