"""The one shape of every operation that changes the computer: a plan to show, and then applying it.

The terminal's `Runner` and the window's `Flow` know no more of an operation than this.
"""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.plan import Choice, IndexOptions, Step
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.third_party import ThirdPartyOffer

P = TypeVar("P")  # an operation's exact plan
R = TypeVar("R")  # its result


class PlanSection(Record, frozen=True):
    """What will be done in one place."""

    title: Text
    steps: tuple[Step, ...]
    folder: str | None = None  # the environment's, if every change is made there
    cautions: tuple[Text, ...] = ()  # to be read before the steps
    recommendation: Text | None = None  # what was chosen for a new environment
    reasons: tuple[Text, ...] = ()  # for the recommendation


class PlanView(Record, Generic[P], frozen=True):
    """What the user is shown before agreeing. Without sections, there is nothing to apply."""

    details: P
    sections: tuple[PlanSection, ...] = ()
    summary: tuple[Text, ...] = ()  # why a change is needed, or why none is
    broken_requirements: tuple[Text, ...] = ()
    obstacles: tuple[Finding, ...] = ()  # problems that the plan does not fix
    findings: tuple[Finding, ...] = ()  # problems to know of, which do not stop it
    warnings: tuple[Text, ...] = ()
    notes: tuple[Text, ...] = ()  # sizes, hosts, and what stays as it is
    diffs: tuple[str, ...] = ()  # of the user's own files
    choices: tuple[Choice, ...] = ()  # other ways than this plan
    offers: tuple[ThirdPartyOffer, ...] = ()  # wheels that it does without, for want of their own consent
    licence: str | None = None  # the full text of one that must be accepted
    recovers: bool = False  # it only reverses an interrupted repair, and the operation is planned again afterwards


class Operation(ABC, Generic[P, R]):
    @property
    def prefix(self) -> str:
        """Return the folder of the environment whose own pip settings apply, if there is one."""
        return ""

    @abstractmethod
    def plan(self, host: Host, options: IndexOptions) -> PlanView[P]:
        """Work out what would be done. This may ask an index, and installs nothing."""

    @abstractmethod
    def apply(self, host: Host, plan: P, options: IndexOptions, on_progress: OnProgress) -> R:
        """Carry out a view's `details`. It may be called again after a failure, with options that name a mirror."""


def plan_title(folder: str) -> Text:
    return msg("Plan for {path}", path=folder)


def recovered_notice() -> Text:
    return msg("The interrupted repair is cleared up. What follows starts from there.")
