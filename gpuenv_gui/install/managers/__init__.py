"""Environment managers say who owns an environment, and what that allows a change to do.

To add one, subclass `base.Manager` in a module here, and list it in MANAGERS.
"""

from collections.abc import Collection, Sequence

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import Manager
from gpuenv_gui.install.managers.conda import Conda
from gpuenv_gui.install.managers.pip import Pip
from gpuenv_gui.install.managers.system import SystemPython
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.plan import Plan, Proposal
from gpuenv_gui.model.snapshot import Environment

# An environment can have several, as when pip has added packages to conda's. The first to refuse is reported.
MANAGERS: tuple[Manager, ...] = (SystemPython(), Conda(), Pip())


def managers_of(environment: Environment) -> list[Manager]:
    return [manager for manager in MANAGERS if manager.owns(environment)]


def require_changeable(
    environment: Environment, frameworks: Collection[str] = (), instead: Sequence[NewEnvironment] = ()
) -> None:
    """Raise RepairBlocked if a manager rules out any change for these frameworks. The refusal offers `instead`."""
    for manager in managers_of(environment):
        manager.check_environment(environment, frameworks, instead)


def require_plan_allowed(host: Host, plan: Plan, proposal: Proposal, instead: Sequence[NewEnvironment] = ()) -> None:
    """Raise RepairBlocked if the plan would change a package that has to be left to its manager."""
    for manager in managers_of(plan.environment):
        manager.check_plan(host, plan, proposal, instead)
