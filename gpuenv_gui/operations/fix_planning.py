"""Works out a repair: from an environment's findings to exact files. This asks the index, and changes nothing."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.journals import Busy, Journals
from gpuenv_gui.install.managers import require_changeable, require_plan_allowed
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.plan import Choice, IndexOptions, Plan, Proposal, hook_title
from gpuenv_gui.model.setup import Constraints
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.fix_candidates import Conflict, Search
from gpuenv_gui.plan.candidates import Candidate, Decided, Problem, joined
from gpuenv_gui.plan.choices import choices_for
from gpuenv_gui.plan.dead_ends import nothing_left, without_release
from gpuenv_gui.plan.decided import decided_limits, read_decisions, refusal
from gpuenv_gui.plan.hooks import outdated_hooks, with_hooks_settled
from gpuenv_gui.plan.proposal import (
    Repair,
    overwriting,
    repair_for,
    repair_within,
    with_constraints,
    with_machine_faults,
)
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
    decided = read_decisions(use, environment)
    if decided or not (outdated := outdated_hooks(environment, diagnosis.findings)):
        return _whole_plan(host, diagnosis, environment, options, decided, rejected)
    # Removing an outdated hook needs no index, so nothing that stops the rest of the repair may stop that.
    try:
        plan = _whole_plan(host, diagnosis, environment, options, decided, rejected)
    except BadInput:
        raise
    except Failure as failure:
        host.cancel.check()
        plan = Plan(environment, notes=(_not_planned(failure),))
    return plan if plan.steps else replace(plan, removed_hooks=outdated)


def _whole_plan(
    host: Host,
    diagnosis: Diagnosis,
    environment: Environment,
    options: IndexOptions,
    decided: Decided,
    rejected: Sequence[Rejection],
) -> Plan:
    machine, findings = diagnosis.snapshot.machine, diagnosis.findings
    repair = repair_for(machine, environment, findings, decided)
    # The user's constraints are read only if a package is to be installed.
    constraints = configured_constraints(host, environment.prefix, options) if repair.needs_wheels else Constraints()
    repair = repair_within(machine, environment, findings, repair, constraints)
    limits = decided_limits(environment, decided)

    def resolved(proposal: Proposal) -> Plan:
        proposal = with_hooks_settled(environment, findings, joined(proposal, limits))
        return plan_for(host, environment, with_constraints(proposal, constraints), options, machine)

    search = Search(host, machine, environment, options, decided, rejected, constraints.lines, resolved)
    try:
        plan = _best_plan(search, repair)
    except Conflict as conflict:
        is_decided = any(problem.is_decided for problem in repair.problems)
        if is_decided and (needed := search.frameworks_needed()):
            return _whole_plan(host, diagnosis, environment, options, {**decided, **needed}, rejected)
        if is_decided:
            raise refusal(decided, [conflict.text]) from None
        if not rejected:
            raise
        plan = Plan(environment, obstacles=(nothing_left(environment, rejected),))
    return with_machine_faults(replace(plan, offers=(*plan.offers, *search.offers)), findings)


def _best_plan(search: Search, repair: Repair) -> Plan:
    """Return the plan for one new build, or else for all the rest. What can't be had does not hold up the others."""
    proposal, plan = repair.plain, None
    obstacles: list[Finding] = []
    failures: list[Failure] = []
    choices: list[Choice] = []
    for problem in sorted(repair.problems, key=lambda problem: not problem.replaces_build):
        choices += choices_for(problem)
        try:
            if problem.replaces_build:
                # Alone, because what the others can share with a new build shows only once it is there.
                plan = search.best(problem, Proposal())[1]
                notes = (*plan.notes, *_left_for_later(repair, plan))
                return replace(plan, choices=(*choices_for(problem), *plan.choices), notes=notes)
            if problem.candidates:
                proposal, plan = search.best(problem, proposal)
            else:
                obstacles += problem.obstacles
        except Failure as failure:
            if problem.is_decided or isinstance(failure, BadInput | Cancelled):
                raise
            if problem.causes and all(cause.severity != "error" for cause in problem.causes):
                continue  # it works, after a fashion
            if isinstance(failure, Conflict):
                obstacles += _obstacles(search, problem, failure)
            elif _is_about_one_build(failure) and not problem.causes:  # the clash is what the user has to hear of
                obstacles += [replace(found, evidence=(*found.evidence, failure.text)) for found in problem.obstacles]
            else:
                failures.append(failure)
    if plan is None:
        plan = (
            search.attempt(Candidate(proposal), Proposal())[1]
            if proposal.changes_something
            else search.resolve(proposal)
        )
    if failures and not plan.steps:
        raise failures[0]
    notes = (*plan.notes, *map(_not_planned, failures))
    return replace(plan, obstacles=(*plan.obstacles, *obstacles), notes=notes, choices=(*plan.choices, *choices))


def _left_for_later(repair: Repair, plan: Plan) -> Iterator[Text]:
    """Name the other packages at fault that a plan for one new build does not touch."""
    faulty = (problem.subject.framework for problem in repair.problems)
    untouched = [
        user for user in faulty if user.name not in plan.frameworks and user.distribution not in plan.changed_packages
    ]
    if titles := ", ".join(dict.fromkeys(user.title for user in untouched)):
        yield msg("The check afterwards tells whether a second repair is needed for {packages}.", packages=titles)


def _is_about_one_build(failure: Failure) -> bool:
    """Tell whether the user's own index has answered, and only lacks the build or leaves it to a maker's server."""
    return isinstance(failure, Unsatisfiable) or (isinstance(failure, IndexFailure) and failure.origin != "pypi")


def _obstacles(search: Search, problem: Problem, conflict: Conflict) -> Sequence[Finding]:
    """Return what to say of a problem for which no candidate agrees with what is installed."""
    if search.rejected:
        return [nothing_left(search.environment, search.rejected)]
    if problem.obstacles and not problem.causes:
        return problem.obstacles
    found = conflict.obstacles or [without_release(problem, conflict.candidate, conflict.text)]
    return [
        obstacle if obstacle.actions else with_offer(search.machine, search.environment, obstacle) for obstacle in found
    ]


def _not_planned(failure: Failure) -> Text:
    return msg("The rest of the repair could not be planned. {cause}", cause=failure.text)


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
