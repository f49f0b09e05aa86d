"""Chooses the release that each package moves to: the nearest that its pins, its publishers or its binaries allow."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import with_sizes_and_hosts
from gpuenv_gui.download.publishers import requirements_of
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.inspection import inspect
from gpuenv_gui.install.listing import file_names, releases_among
from gpuenv_gui.install.prebuilt import PrebuiltFinder
from gpuenv_gui.install.pylock import ONLY_WHEELS, LockedPackage, lock
from gpuenv_gui.knowledge.publishers import publishers_of
from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import DownloadFailure, Failure, Unsatisfiable
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Proposal, Wheel
from gpuenv_gui.model.prebuilt import Prebuilt, WheelNeeds
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.candidates import (
    Candidate,
    Decided,
    Move,
    asking,
    bounds_of,
    installed_version,
    needed_by_moves,
    only_exact,
    with_dependents,
)
from gpuenv_gui.plan.described import target_on
from gpuenv_gui.plan.package_releases import (
    Misfit,
    extended_framework,
    framework_pin,
    has_upper_end,
    misfit_of,
    with_libraries,
)
from gpuenv_gui.plan.release_search import in_order_of_nearness, nearest_fitting, series_of
from gpuenv_gui.probe.origins import origins

_MOST_BYTES = 3_000_000_000  # of wheels that are downloaded to be examined, for one plan


class NoRelease(Failure):
    """No release of `packages` can be had that would fit."""

    def __init__(self, text: Text, packages: Iterable[str]) -> None:
        super().__init__(text)
        self.packages = tuple(packages)


@dataclass
class ReleaseChooser:
    host: Host
    machine: Machine
    environment: Environment
    sources: Sources
    finder: PrebuiltFinder
    decided: Decided
    offers: list[ThirdPartyOffer] = field(default_factory=list)  # for add-ons of which only a third party has a wheel
    _downloaded: dict[str, int] = field(default_factory=dict)

    def settle(self, candidate: Candidate) -> Proposal:
        """Return the candidate's proposal with a release for each move. Raises NoRelease or Unsatisfiable."""
        if not candidate.moves:
            return candidate.proposal
        moves = with_dependents(self.environment, candidate.moves, self.decided)
        moves = [move for move in moves if not (move.may_stay and self.is_users_own(move.name))]
        freed = (name for name in needed_by_moves(self.environment, moves, self.decided) if not self.is_users_own(name))
        proposal = replace(candidate.proposal, loosened=(*candidate.proposal.loosened, *sorted(freed)))
        for move in moves:
            proposal = asking(proposal, move.name + self._bounds(move), again=move.same_version)
        remarks: list[Text] = []
        from_index = []
        for move in moves:
            if prebuilt := self._prebuilt(move, candidate.build, remarks):
                proposal = asking(proposal, prebuilt.requirement, again=True)
                if not (candidate.build or any(publisher.tied_by for publisher in publishers_of(move.name))):
                    # Such a wheel links to CUDA's libraries, and neither brings nor requires them.
                    proposal = with_libraries(proposal, self._inspected(prebuilt.wheel))
            else:
                from_index.append(move)
        try:
            proposal = self._from_index(proposal, from_index, candidate.build)
        except (NoRelease, Unsatisfiable) as failure:
            failure.text = paragraph([failure.text, *remarks])
            raise
        return proposal

    def _from_index(self, proposal: Proposal, moves: Sequence[Move], build: Build | None) -> Proposal:
        for move in moves:
            if not move.may_stay:
                self._require_published(move)
            if move.by_binaries:
                proposal = self._examined(proposal, move, build)
        by_pins = [move for move in moves if not move.by_binaries]
        if newer := [move for move in by_pins if move.direction == "newer"]:
            locked = self._lock(only_exact(proposal, newer), "--resolution", "lowest-direct")
            for move in newer:
                # The nearest series, and there the release with the most fixes.
                lowest, limits = Version(locked[move.name].version), self._bounds(move)
                proposal = asking(proposal, f"{move.name}{limits},>={lowest.public},=={series_of(lowest)}.*")
        locked = self._lock(proposal) if by_pins else {}
        for move in by_pins:
            chosen = locked[move.name]
            if move.may_stay and Version(chosen.version) != self._installed(move):
                self._require_published(move)
            self._require_plausible(move, chosen)
            proposal = asking(proposal, f"{move.name}=={chosen.version}")
        return proposal

    def _bounds(self, move: Move) -> str:
        return bounds_of(self.environment, move, self.decided)

    def _installed(self, move: Move) -> Version:
        return installed_version(self.environment, move.name)

    def _prebuilt(self, move: Move, build: Build | None, remarks: list[Text]) -> Prebuilt | None:
        """Return a publisher's wheel, unless PyPI's are the ones for this framework."""
        if move.may_stay or not publishers_of(move.name) or self._origins.get(move.name) == "editable":
            return None
        framework = extended_framework(self.environment)
        version, cuda = (framework.version, framework.cuda) if framework else (None, None)
        if build and build.framework == EXTENDED_FRAMEWORK:
            version, cuda = build.version, build.cuda
        usual = known_build(EXTENDED_FRAMEWORK, version, None) if version else None
        if framework_pin(self.environment, move.name) and usual and usual.cuda == cuda:
            return None
        installed = self.environment.distribution(EXTENDED_FRAMEWORK)
        from_conda = bool(installed and installed.from_conda and not build)
        needs = WheelNeeds(self.machine, self._target, version, cuda, True if from_conda else None)
        present = self._installed(move)
        tried = [f"=={present.public}", f"=={series_of(present)}.*"] if move.same_version else []
        for limits in (*tried, "" if move.same_version else self._bounds(move)):
            wanted = move.name + ",".join(filter(None, (limits, move.specifier)))
            if (search := self.finder.find(wanted, needs)).found:
                return search.found
        self.offers += [offer for offer in search.offers if offer not in self.offers]
        remarks += search.notes
        return None

    def _examined(self, proposal: Proposal, move: Move, build: Build | None) -> Proposal:
        """Return the proposal with the nearest release whose binaries fit, and the libraries that it lacks."""
        listed = releases_among(file_names(self.host, self.sources, move.name), move.name, self._target)
        allowed = [version for version in listed if SpecifierSet(self._bounds(move)).contains(version)]
        reasons: list[Text] = []
        seen: dict[Version, Subject | None] = {}

        def judge(version: Version) -> Misfit | None:
            try:
                locked = self._lock(asking(proposal, f"{move.name}=={version}"))[move.name]
            except Unsatisfiable:
                if move.name in self.decided:
                    raise
                raise LookupError(version) from None
            seen[version] = subject = self._inspected(locked.files[0])
            no_code = msg("{name} {version} holds no GPU code.", name=move.name, version=version)
            if misfit := misfit_of(subject, move, framework_stays=not build) if subject else Misfit(no_code, "either"):
                reasons.append(misfit.why)
            return misfit

        ordered = in_order_of_nearness(allowed, self._installed(move), move.direction)
        if found := nearest_fitting(ordered, move.direction, judge):
            proposal = asking(proposal, f"{move.name}=={found}")
            return proposal if build else with_libraries(proposal, seen[found])
        if move.name in self.decided:
            absent = msg("{index} has no such wheel for this Python and system.", index=self.sources.name)
            raise NoRelease(paragraph(reasons or [absent]), [move.name])
        raise NoRelease(self._none_fits(move.name), [move.name])

    def _inspected(self, wheel: Wheel) -> Subject | None:
        """Return the wheel's package as it would be here, or None if that release is no GPU package."""
        [wheel] = with_sizes_and_hosts(self.host, [wheel], self.sources)
        self._downloaded[wheel.url] = wheel.size or 0
        if sum(self._downloaded.values()) > _MOST_BYTES:
            raise NoRelease(self._none_fits(wheel.name), [wheel.name])
        after = inspect(self.host, self.environment, wheel, self.sources)
        packages = (package for package in after.packages if package.distribution == wheel.name)
        return next((Subject(self.machine, after, package) for package in packages), None)

    def _require_published(self, move: Move) -> None:
        """Raise unless the index's package of this name is the installed one, and not a stranger's namesake."""
        if move.name in self.decided:
            return
        is_known = entry_of(move.name.replace("-", "_")).is_listed
        if self.is_users_own(move.name):
            text = msg("{name} was installed from a folder or a repository, so it is left as it is.", name=move.name)
            raise NoRelease(text, [move.name])
        if self.sources.index_url and not is_known:
            stems = tuple(f"-{self._installed(move).public}{end}" for end in ("-", "+", ".tar", ".zip"))
            if not any(stem in file for file in file_names(self.host, self.sources, move.name) for stem in stems):
                names = {"name": move.name, "index": self.sources.name}
                raise NoRelease(msg("{name} did not come from {index}, so it is left as it is.", **names), [move.name])

    def _require_plausible(self, move: Move, chosen: LockedPackage) -> None:
        """Raise for a release that the resolver accepts only because it is a preview, or older than its pins."""
        version = Version(chosen.version)
        if move.name in self.decided or final_version(chosen.version) == self._installed(move):
            return
        is_loose = False
        if version < self._installed(move) and framework_pin(self.environment, move.name) and not move.may_stay:
            with contextlib.suppress(DownloadFailure, OSError, InvalidRequirement):
                lines = requirements_of(self.host, chosen.files[0], self.sources)
                limits = [Requirement(line).specifier for line in lines if name_in(line) == EXTENDED_FRAMEWORK]
                is_compiled = "-none-any" not in chosen.files[0].filename
                is_loose = bool(lines) and is_compiled and not any(has_upper_end(str(limit)) for limit in limits)
        if version.is_prerelease or is_loose:
            raise NoRelease(self._none_fits(move.name), [move.name])

    def _none_fits(self, name: str) -> Text:
        return msg("No release of {name} that fits was found at {index}.", name=name, index=self.sources.name)

    def is_users_own(self, name: str) -> bool:
        return self._origins.get(name) in ("source", "editable")

    @cached_property
    def _origins(self) -> dict[str, str]:
        return {origin.package.name: origin.kind for origin in origins(self.host, self.environment)}

    def _lock(self, proposal: Proposal, *options: str) -> dict[str, LockedPackage]:
        packages = lock(self.host, self.environment, proposal, self.sources, None, (*ONLY_WHEELS, *options))
        return {package.name: package for package in packages}

    @property
    def _target(self) -> Target:
        return target_on(self.machine, self.environment.python_version or "")
