"""What the program can do. The window and the command line are both views of these calls."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.gputest.board import OnSteps
from gpuenv_gui.gputest.ladder import run_test
from gpuenv_gui.gputest.steps import planned_steps as planned_steps
from gpuenv_gui.gputest.watching import watch
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import undo as journal_undo
from gpuenv_gui.install.journals import Busy, Journals
from gpuenv_gui.install.managers import require_changeable, require_plan_allowed
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.install.undo import recover
from gpuenv_gui.install.verification import require_as_planned, require_no_new_error
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.results import TestOptions, TestResult
from gpuenv_gui.model.sensors import Reading
from gpuenv_gui.model.snapshot import Environment, Machine, Snapshot, System
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations.constraints import proposals_for
from gpuenv_gui.plan import described
from gpuenv_gui.plan.described import describe
from gpuenv_gui.plan.hooks import outdated_hooks
from gpuenv_gui.plan.machine_faults import with_machine_faults
from gpuenv_gui.plan.proposal import overwriting, propose
from gpuenv_gui.plan.recommendation import Recommendation, choose
from gpuenv_gui.plan.separate import for_clashes, new_environments, with_offer
from gpuenv_gui.plan.wanted import parse_python_version, parse_wanted
from gpuenv_gui.probe.environment import probe_environment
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
    """Changes nothing and uses no network. `gpu` and `driver` stand in for the machine's own."""
    snapshot = scan(host, python, everything=everything, nearby=nearby)
    environments = tuple(_with_history(host, environment) for environment in snapshot.environments)
    return diagnose(Snapshot(describe(snapshot.machine, gpu, driver), environments, snapshot.coverage))


def include(host: Host, diagnosis: Diagnosis, python: str) -> tuple[Diagnosis, str]:
    """Adds the environment that a path names, unless it is there already; also returns its interpreter."""
    named = named_environment(host, python)
    if known := next(
        (
            environment
            for environment in diagnosis.snapshot.environments
            if environment.site and environment.site == named.site
        ),
        None,
    ):
        return diagnosis, known.python
    return _with_environment(diagnosis, _with_history(host, named)), named.python


def recheck(host: Host, diagnosis: Diagnosis, environment: Environment) -> Diagnosis:
    return _with_environment(diagnosis, _with_history(host, examined(host, environment.python)))


def can_repair(diagnosis: Diagnosis, environment: Environment) -> bool:
    """Whether planning has anything to show, if only a clash between packages."""
    proposal = propose(diagnosis.snapshot.machine, environment, diagnosis.findings)
    clash = any(obstacle not in diagnosis.findings for obstacle in proposal.obstacles)
    return bool(proposal.changes_something or clash or environment.unfinished_repair)


def make_plan(host: Host, diagnosis: Diagnosis, environment: Environment, options: IndexOptions) -> Plan:
    """Asks the index, and changes nothing."""
    if environment.unfinished_repair:
        if Journals(host, environment).is_running():
            raise Busy(environment.prefix)
        return Plan(environment, recover=True)
    if not (outdated := outdated_hooks(environment, diagnosis.findings)):
        return _whole_plan(host, diagnosis, environment, options)
    # Removing an outdated hook needs no index, so nothing that stops the rest of the repair may stop that.
    try:
        plan = _whole_plan(host, diagnosis, environment, options)
    except BadInput:
        raise
    except Failure as failure:
        host.cancel.check()
        note = msg("The rest of the repair could not be planned. {cause}", cause=failure.text)
        plan = Plan(environment, notes=(note,))
    return plan if plan.steps else replace(plan, removed_hooks=outdated)


def hook_removal(environment: Environment) -> Plan:
    """Plan to remove every start-up hook, whether or not it works."""
    names = (hook.framework for hooks in (environment.hooks, environment.idle_hooks) for hook in hooks)
    return Plan(environment, removed_hooks=tuple(names))


def _whole_plan(host: Host, diagnosis: Diagnosis, environment: Environment, options: IndexOptions) -> Plan:
    machine = diagnosis.snapshot.machine

    def planned(proposal: Proposal) -> Plan:
        return with_machine_faults(plan_for(host, environment, proposal, options, machine), diagnosis.findings)

    proposal, rest = proposals_for(host, diagnosis, environment, options)
    if not rest.changes_something or rest.frameworks == proposal.frameworks:
        return planned(proposal)
    # A new build that can't be had must not keep the other frameworks from being mended.
    with contextlib.suppress(Failure):
        if (plan := planned(proposal)).steps:
            return plan
    host.cancel.check()
    return planned(rest)


def plan_for(
    host: Host, environment: Environment, proposal: Proposal, options: IndexOptions, machine: Machine | None = None
) -> Plan:
    """The exact files that meet a proposal. Given the machine, a refusal offers a new environment that fits it."""
    if not proposal.changes_something:
        return Plan(environment, obstacles=proposal.obstacles)
    instead = new_environments(machine, environment, proposal.frameworks) if machine else []
    require_changeable(environment, proposal.frameworks, instead)
    plan = Plan(
        environment,
        shared=proposal.shared,
        hooks=proposal.hooks,
        removed_hooks=proposal.removed_hooks,
        obstacles=proposal.obstacles,
        options=options,
        notes=proposal.notes,
        frameworks=proposal.frameworks,
    )
    require_plan_allowed(host, plan, proposal, instead)
    if not proposal.requirements:
        return plan
    sources = sources_for(host, environment.prefix, options)
    with file_errors():
        resolved = resolve(host, environment, proposal, sources)
    plan = replace(plan, wheels=resolved.wheels, removals=resolved.removals)
    if clash := overwriting(plan):
        return Plan(environment, obstacles=(with_offer(machine, environment, clash) if machine else clash,))
    require_plan_allowed(host, plan, proposal, instead)
    return plan


def separate_environments(diagnosis: Diagnosis, plan: Plan) -> list[NewEnvironment]:
    """For the frameworks that a clash keeps from being mended."""
    return for_clashes(diagnosis.snapshot.machine, plan.environment, plan.obstacles)


def fix(host: Host, diagnosis: Diagnosis, plan: Plan, on_progress: OnProgress) -> Diagnosis:
    """Carries the plan out, and returns the diagnosis as it is then. If it raises, nothing was changed."""
    if plan.recover:
        with file_errors():
            recover(host, plan.environment)
        return recheck(host, diagnosis, plan.environment)
    after = diagnosis

    def verify() -> None:
        nonlocal after
        now = probe_environment(host, plan.environment.python)
        require_as_planned(plan, now)
        after = _with_environment(diagnosis, now)
        require_no_new_error(plan, diagnosis, after)

    try:
        with file_errors():
            if plan.steps:
                carry_out(host, plan, on_progress, verify)
    except RepairBlocked as refusal:
        refusal.instead = tuple(new_environments(diagnosis.snapshot.machine, plan.environment, plan.frameworks))
        raise
    return after


def put_files(host: Host, environment: Environment, files: Mapping[str, bytes]) -> None:
    """Adds or replaces small files as one repair, which can be undone. Paths are relative to site-packages."""
    with file_errors():
        carry_out(host, Plan(environment), lambda _: None, lambda: None, files)


def last_repair(host: Host, environment: Environment) -> Journal | None:
    return journal_undo.last_repair(host, environment)


def undo(host: Host, environment: Environment, only: str | None = None) -> Journal | None:
    """Takes back the latest repair; None if there is none. `only` is the id of the one that the user was shown."""
    with file_errors():
        return journal_undo.undo(host, environment, only)


def test(
    host: Host,
    diagnosis: Diagnosis,
    environment: Environment | None,
    on_steps: OnSteps,
    options: TestOptions | None = None,  # noqa: PT028
) -> TestResult:
    return run_test(host, diagnosis, environment, options or TestOptions(), on_steps)


def watch_sensors(host: Host, on_readings: Callable[[tuple[Reading, ...]], None]) -> None:
    """Until cancelled, or until they can't be read."""
    watch(host, on_readings)


def _with_history(host: Host, environment: Environment) -> Environment:
    # A journal that can't be read is reported when a repair needs it, and does not spoil a check.
    with contextlib.suppress(Failure):
        journals = Journals(host, environment)
        if environment.prefix and (journals.half_applied() if journals.is_running() else journals.unfinished()):
            return replace(environment, unfinished_repair=True)
    return environment


def _with_environment(diagnosis: Diagnosis, fresh: Environment) -> Diagnosis:
    return diagnose(diagnosis.snapshot.including(fresh))


@contextlib.contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and error.filename is not None:
            names = {"path": os.fsdecode(error.filename), "cause": cause}
            text = msg("The disk that holds {path} is full ({cause}): make room there, and try again.", **names)
            raise Failure(text) from error
        if error.filename is None:
            raise Failure(msg("The system refused a file operation ({cause}).", cause=cause)) from error
        raise Failure(
            msg("{path} could not be used ({cause}).", path=os.fsdecode(error.filename), cause=cause)
        ) from error


def recommend(
    host: Host,
    name: str,
    *,
    gpu: str | None = None,
    driver: str | None = None,
    system: System | None = None,
    python: str | None = None,
    python_version: str | None = None,
) -> Recommendation:
    """What is given stands in for this machine's own. A GPU with a driver or another system is another machine."""
    wanted = parse_wanted(name)
    version = parse_python_version(python_version) if python_version is not None else None
    if system is None and driver and described.is_windows_number(driver) and host.system != "wsl":
        system = "windows"
    moved = system not in (None, host.system)
    # Before any scan, so that a mistyped name is answered at once.
    other = described.other_machine(system or host.system, gpu, driver) if gpu is not None else None
    if other and (driver is not None or moved or host.system == "other" or not other.gpus):
        machine = replace(other, os="linux") if other.os == "other" else other
        environment = named_environment(host, python) if python is not None else None
    else:
        snapshot = scan(host, python)
        machine = described.on_system(snapshot.machine, system) if system and moved else snapshot.machine
        machine = described.with_parts(machine, gpu, driver)
        if other and other.processor != "x86_64":
            machine = replace(machine, processor=other.processor)
        environment = next(iter(snapshot.environments), None) if python is not None or not moved else None
    if environment and (version or not environment.python_version):
        environment = None
    scanned = gpu is None and driver is None and not moved
    result = choose(machine, wanted, environment.python_version if environment else version, scanned=scanned)
    return replace(result, environment=None if moved else environment)
