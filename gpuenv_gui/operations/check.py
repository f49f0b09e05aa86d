"""Checking this computer and its environments. This changes nothing and uses no network."""

import contextlib

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.diagnose.rules.sync import packages_at_risk
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.journals import Journals
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.packages.python_files import nuget_package
from gpuenv_gui.plan.conda_builds import lacks_conda_build
from gpuenv_gui.plan.described import describe
from gpuenv_gui.plan.proposal import propose
from gpuenv_gui.probe.scan import examined, named_environment, scan


def check(
    host: Host,
    python: str | None = None,
    *,
    everything: bool = False,
    nearby: bool = False,
    gpu: str | None = None,
    driver: str | None = None,
) -> Diagnosis:
    """Diagnose the computer. `gpu` and `driver` stand in for the machine's own."""
    snapshot = scan(host, python, everything=everything, nearby=nearby)
    environments = tuple(_with_history(host, environment) for environment in snapshot.environments)
    return diagnose(Snapshot(describe(snapshot.machine, gpu, driver), environments, snapshot.coverage))


def include(host: Host, diagnosis: Diagnosis, python: str) -> tuple[Diagnosis, str]:
    """Add the environment that a path names, unless it is there already, and also return its interpreter."""
    named = named_environment(host, python)
    for known in diagnosis.snapshot.environments:
        if known.site and known.site == named.site:
            return diagnosis, known.python
    return with_environment(diagnosis, _with_history(host, named)), named.python


def recheck(host: Host, diagnosis: Diagnosis, environment: Environment) -> Diagnosis:
    return with_environment(diagnosis, _with_history(host, examined(host, environment.python)))


def with_environment(diagnosis: Diagnosis, fresh: Environment) -> Diagnosis:
    return diagnose(diagnosis.snapshot.including(fresh))


def _with_history(host: Host, environment: Environment) -> Environment:
    # A journal that can't be read is reported when a repair needs it, and does not spoil a check.
    with contextlib.suppress(Failure):
        journals = Journals(host, environment)
        if environment.prefix and (journals.half_applied() if journals.is_running() else journals.unfinished()):
            return replace(environment, unfinished_repair=True)
    return environment


def can_repair(diagnosis: Diagnosis, environment: Environment) -> bool:
    """Return whether planning has anything to show, if only a clash between packages."""
    machine = diagnosis.snapshot.machine
    if (
        environment.unfinished_repair
        or nuget_package(environment)
        or lacks_conda_build(environment, diagnosis.findings)
    ):
        return True
    proposal = propose(machine, environment, diagnosis.findings)
    clash = any(obstacle not in diagnosis.findings for obstacle in proposal.obstacles)
    return bool(proposal.changes_something or clash or packages_at_risk(machine, environment, diagnosis.findings))
