"""Environment managers say who owns an environment, and what that allows a change to do.

To add one, subclass `base.Manager` in a module here, and list it in MANAGERS.
"""

from collections.abc import Collection, Sequence

from gpuenv_gui.diagnose.rules.sync import packages_at_risk
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import Manager, ProjectRequest
from gpuenv_gui.install.managers.conda import Conda
from gpuenv_gui.install.managers.listed import ListedProject
from gpuenv_gui.install.managers.locked import LockedProject
from gpuenv_gui.install.managers.pip import Pip
from gpuenv_gui.install.managers.system import SystemPython
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal
from gpuenv_gui.model.snapshot import Environment

# An environment can have several, as when pip has added packages to conda's. The first to refuse is reported.
MANAGERS: tuple[Manager, ...] = (SystemPython(), Conda(), Pip(), LockedProject(), ListedProject())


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


def with_project_change(
    host: Host, diagnosis: Diagnosis, plan: Plan, options: IndexOptions, *, env_only: bool = False
) -> Plan:
    """Return the plan with the change to its project that makes it last, or raise ProjectDisagrees."""
    at_risk = packages_at_risk(diagnosis.snapshot.machine, plan.environment, diagnosis.findings)
    request = ProjectRequest(options, env_only, tuple(at_risk))
    for manager in () if plan.recover else managers_of(plan.environment):
        plan = manager.make_last(host, plan, request)
    return plan


def open_to_change(host: Host, environment: Environment) -> Environment:
    """Return the environment to plan with, in which a project's own pins are in no repair's way."""
    for manager in managers_of(environment):
        environment = manager.open_to_change(host, environment)
    return environment
