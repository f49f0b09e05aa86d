"""Works out a repair: from an environment's findings to exact files. This asks the index, and changes nothing."""

import contextlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.journals import Busy, Journals
from gpuenv_gui.install.managers import require_changeable, require_plan_allowed
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal, hook_title
from gpuenv_gui.model.setup import Constraints
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.hooks import outdated_hooks
from gpuenv_gui.plan.proposal import overwriting, propose, propose_within, with_constraints, with_machine_faults
from gpuenv_gui.plan.replacement import needs_another_build
from gpuenv_gui.plan.separate import for_clashes, new_environments, with_offer


def make_plan(
    host: Host,
    diagnosis: Diagnosis,
    environment: Environment,
    options: IndexOptions,
    use: Sequence[str] = (),
    rejected: Sequence[Rejection] = (),
) -> Plan:
    """Work out a repair's exact files. This asks the index, and changes nothing."""
    if environment.unfinished_repair:
        if Journals(host, environment).is_running():
            raise Busy(environment.prefix)
        return Plan(environment, recover=True)
    if not (outdated := outdated_hooks(environment, diagnosis.findings)):
        plan = _whole_plan(host, diagnosis, environment, options)
        return Plan(environment) if any(plan.wheels == earlier.plan.wheels for earlier in rejected) else plan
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


def _whole_plan(host: Host, diagnosis: Diagnosis, environment: Environment, options: IndexOptions) -> Plan:
    machine, findings = diagnosis.snapshot.machine, diagnosis.findings

    def resolved(proposal: Proposal) -> Plan:
        return with_machine_faults(plan_for(host, environment, proposal, options, machine), findings)

    whole = propose(machine, environment, findings)
    # The user's constraints are read only if a package is to be installed.
    constraints = configured_constraints(host, environment.prefix, options) if whole.needs_wheels else Constraints()
    if constraints.lines:
        whole = propose_within(machine, environment, findings, constraints)
    else:
        whole = with_constraints(whole, constraints)
    if not any(map(needs_another_build, findings)):
        return resolved(whole)
    # A new build that can't be had must not keep the other frameworks from being fixed.
    rest = propose_within(machine, environment, findings, constraints, replacing=False)
    if not rest.changes_something or rest.frameworks == whole.frameworks:
        return resolved(whole)
    with contextlib.suppress(Failure):
        if (plan := resolved(whole)).steps:
            return plan
    host.cancel.check()
    return resolved(rest)


def plan_for(
    host: Host, environment: Environment, proposal: Proposal, options: IndexOptions, machine: Machine | None = None
) -> Plan:
    """Find the exact files that meet a proposal. Given the machine, a refusal offers a new environment."""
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
    if not proposal.needs_wheels:
        return plan
    sources = sources_for(host, environment.prefix, options)
    with file_errors():
        resolved = resolve(host, environment, proposal, sources)
    plan = replace(plan, wheels=resolved.wheels, removals=resolved.removals)
    plan = replace(plan, notes=(*plan.notes, *_private_notes(plan)))
    if clash := overwriting(plan):
        return Plan(environment, obstacles=(with_offer(machine, environment, clash) if machine else clash,))
    require_plan_allowed(host, plan, proposal, instead)
    return plan


def _private_notes(plan: Plan) -> Iterator[Text]:
    for wheel in plan.private_wheels:
        yield msg(
            "{name} {version} could overwrite or displace other CUDA files here, so it goes into a folder that only "
            "{package} uses. pip does not list it, and it is removed with the start-up hook.",
            name=wheel.name,
            version=wheel.version,
            package=hook_title(plan.environment, wheel.private_to or ""),
        )


def separate_environments(diagnosis: Diagnosis, plan: Plan) -> list[NewEnvironment]:
    """Return a new environment for each framework that a clash keeps from being fixed."""
    return for_clashes(diagnosis.snapshot.machine, plan.environment, plan.obstacles)
