"""Finds the prebuilt wheel of an add-on: its makers', or else a third party's."""

import contextlib
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import with_sizes_and_hosts
from gpuenv_gui.download.publishers import listed_files, requirements_of
from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.download.transfer import NotDownloaded
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.publishers import Publisher, publishers_of
from gpuenv_gui.model.errors import DownloadFailure
from gpuenv_gui.model.hosts import host_of
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.prebuilt import Prebuilt, PrebuiltSearch, WheelNeeds
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.plan.prebuilt import accepts_framework, addresses, fitting, merit


class PrebuiltFinder:
    """Each list is fetched once, and a server that has failed is not asked again, so keep one for a whole plan.

    `trusted` are the third parties whose wheels the user has agreed to. Without an index, as offline, nobody is asked.
    """

    def __init__(self, host: Host, sources: Sources, trusted: Sequence[str] = ()) -> None:
        self._host, self._sources, self._trusted = host, sources, trusted
        self._lists: dict[str, list[Wheel]] = {}
        self._requirements: dict[str, list[str]] = {}
        self._unreachable: dict[str, object] = {}  # the cause, by server

    def find(self, wanted: str, needs: WheelNeeds) -> PrebuiltSearch:
        """Return the newest fitting wheel that meets the requirement, such as `flash-attn>=2.7`."""
        requirement = Requirement(wanted)
        known = publishers_of(requirement.name) if self._sources.index_url and not requirement.url else []
        notes: dict[str, Text] = {}
        makers = [publisher for publisher in known if not publisher.is_third_party]
        trusted = [publisher for publisher in known if publisher.is_third_party and publisher.name in self._trusted]
        for group in (makers, trusted):
            if found := self._best_of_each(group, requirement, needs, notes):
                [wheel] = with_sizes_and_hosts(self._host, [found[0].wheel], self._sources)
                return PrebuiltSearch(replace(found[0], wheel=wheel), (), tuple(notes.values()))
        others = [publisher for publisher in known if publisher not in (*makers, *trusted)]
        offers = [
            ThirdPartyOffer(other.publisher, other.wheel.name, other.wheel.version, host_of(other.wheel.url))
            for other in self._best_of_each(others, requirement, needs, notes)
        ]
        return PrebuiltSearch(None, tuple(offers), tuple(notes.values()))

    def _best_of_each(
        self, group: Sequence[Publisher], requirement: Requirement, needs: WheelNeeds, notes: dict[str, Text]
    ) -> list[Prebuilt]:
        """Return each publisher's best wheel, the best first, and add a note for each that could not be asked."""
        name = canonicalize_name(requirement.name)
        places = [(publisher, *place) for publisher in group for place in addresses(publisher, name, needs).items()]
        distinct = {address: publisher for publisher, address, _ in places}
        run_parallel(self._host, [partial(self._read, publisher, address) for address, publisher in distinct.items()])
        found: list[Prebuilt] = []
        for publisher, address, cuda in places:
            fit = fitting(publisher, requirement, self._lists.get(address, ()), cuda, needs)
            if publisher.tied_by == "metadata":
                accepted = run_parallel(self._host, [partial(self._accepts, address, one.wheel, needs) for one in fit])
                fit = [one for one, accepts in zip(fit, accepted, strict=True) if accepts]
            found += fit
            if cause := self._unreachable.get(host_of(address)):
                notes[publisher.name] = msg(
                    "{publisher} may have a ready-made {name}, but {host} could not be asked: {cause}.",
                    publisher=publisher.name,
                    name=name,
                    host=host_of(address),
                    cause=cause,
                )
        best: dict[str, Prebuilt] = {}
        for prebuilt in sorted(found, key=lambda prebuilt: merit(prebuilt, needs), reverse=True):
            best.setdefault(prebuilt.publisher, prebuilt)
        return list(best.values())

    def _read(self, publisher: Publisher, address: str) -> None:
        if address not in self._lists and host_of(address) not in self._unreachable:
            try:
                self._lists[address] = listed_files(self._host, publisher, address, self._sources)
            except DownloadFailure as failure:
                self._give_up(address, failure)

    def _accepts(self, address: str, wheel: Wheel, needs: WheelNeeds) -> bool:
        if wheel.url not in self._requirements and host_of(address) not in self._unreachable:
            try:
                self._requirements[wheel.url] = requirements_of(self._host, wheel, self._sources)
            except DownloadFailure as failure:
                self._give_up(address, failure)
        with contextlib.suppress(InvalidRequirement):
            return accepts_framework(self._requirements.get(wheel.url, ()), needs)
        return False

    def _give_up(self, address: str, failure: DownloadFailure) -> None:
        self._unreachable[host_of(address)] = failure.cause if isinstance(failure, NotDownloaded) else failure.text
