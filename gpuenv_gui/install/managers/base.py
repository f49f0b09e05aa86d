"""The interface of an environment manager."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg


class ProjectDisagrees(RepairBlocked):
    """The project can't be made to keep the repair. The environment alone can still be repaired."""


class ProjectRequest(Record, frozen=True):
    options: IndexOptions
    env_only: bool  # the project's files are to be left alone
    at_risk: tuple[str, ...]  # the packages with which the next sync would undo what works now


class Manager:
    """A manager overrides `owns`, and those checks in which it has a say. A check refuses by raising RepairBlocked."""

    def owns(self, environment: Environment) -> bool:
        """Return whether this manager owns the environment, or any package in it."""
        raise NotImplementedError

    def check_environment(
        self, environment: Environment, frameworks: Collection[str], instead: Sequence[NewEnvironment]
    ) -> None:
        """Refuse an environment that can't be changed for these frameworks, whatever the plan."""

    def check_plan(self, host: Host, plan: Plan, proposal: Proposal, instead: Sequence[NewEnvironment]) -> None:
        """Refuse a change of packages. This is called before the plan has its wheels, and again once it has them."""

    def open_to_change(self, host: Host, environment: Environment) -> Environment:
        """Return the environment to plan with: without the pins that `make_last` can move."""
        return environment

    def make_last(self, host: Host, plan: Plan, request: ProjectRequest) -> Plan:
        """Return the finished plan with what keeps this manager from undoing it. Nothing is written."""
        return plan

    def owned_files(self, environment: Environment) -> dict[Path, str]:
        """Return the package of each file in this manager's own records, with links among the folders resolved."""
        return {}

    def check_files(self, host: Host, environment: Environment, files: Mapping[Path, str]) -> None:
        """Refuse to remove or overwrite these files, which are some of its `owned_files`."""


def suggest_new_environment(cause: Text, instead: Sequence[NewEnvironment]) -> RepairBlocked:
    if not instead:
        text = msg(
            "{cause}, so nothing was changed: make a virtual environment (python3 -m venv) and install your packages "
            "there.",
            cause=cause,
        )
        return RepairBlocked(text)
    text = msg(
        "{cause}, so nothing was changed: make a new virtual environment with {commands} instead.",
        cause=cause,
        commands=", ".join(f"“{offer.command}”" for offer in instead),
    )
    return RepairBlocked(text, instead=instead)
