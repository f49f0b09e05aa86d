"""Repairing an environment."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import pipeline
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.journals import Busy, Journals
from gpuenv_gui.install.managers import require_changeable, require_plan_allowed
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.install.undo import recover
from gpuenv_gui.install.verification import require_as_planned, require_no_new_error
from gpuenv_gui.model.breakage import broken_by
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.hosts import places_of, source_notes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal, hook_title
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.setup import Constraints
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, size_text
from gpuenv_gui.operations.check import recheck, with_environment
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.operation import Operation, PlanSection, PlanView, plan_title
from gpuenv_gui.plan.hooks import outdated_hooks
from gpuenv_gui.plan.proposal import overwriting, propose, propose_within, with_constraints, with_machine_faults
from gpuenv_gui.plan.replacement import needs_another_build
from gpuenv_gui.plan.separate import for_clashes, new_environments, with_offer
from gpuenv_gui.probe.environment import probe_environment


@dataclass
class Fix(Operation[Plan, Diagnosis]):
    diagnosis: Diagnosis  # renewed by `apply`, since another plan follows a recovery
    python: str
    remove_hooks: bool = False  # only remove the start-up hooks, whether or not they work

    @property
    def prefix(self) -> str:
        return self.diagnosis.environment(self.python).prefix

    def plan(self, host: Host, options: IndexOptions) -> PlanView[Plan]:
        environment = self.diagnosis.environment(self.python)
        if self.remove_hooks and not environment.unfinished_repair:
            names = (hook.framework for hooks in (environment.hooks, environment.idle_hooks) for hook in hooks)
            return view_of(Plan(environment, removed_hooks=tuple(names)))
        return view_of(make_plan(host, self.diagnosis, environment, options))

    def apply(self, host: Host, plan: Plan, options: IndexOptions, on_progress: OnProgress) -> Diagnosis:
        self.diagnosis = carry_out(host, self.diagnosis, rerouted(host, plan, options), on_progress)
        return self.diagnosis


def make_plan(host: Host, diagnosis: Diagnosis, environment: Environment, options: IndexOptions) -> Plan:
    """Work out a repair's exact files. This asks the index, and changes nothing."""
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


def carry_out(host: Host, diagnosis: Diagnosis, plan: Plan, on_progress: OnProgress) -> Diagnosis:
    """Carry the plan out, and return the diagnosis as it is then. If it raises, nothing was changed."""
    if plan.recover:
        with file_errors():
            recover(host, plan.environment)
        return recheck(host, diagnosis, plan.environment)
    after = diagnosis

    def verify() -> None:
        nonlocal after
        now = probe_environment(host, plan.environment.python)
        require_as_planned(plan, now)
        after = with_environment(diagnosis, now)
        require_no_new_error(plan, diagnosis, after)

    try:
        with file_errors():
            if plan.steps:
                pipeline.carry_out(host, plan, on_progress, verify)
    except RepairBlocked as refusal:
        refusal.instead = tuple(new_environments(diagnosis.snapshot.machine, plan.environment, plan.frameworks))
        raise
    return after


def view_of(plan: Plan) -> PlanView[Plan]:
    if not plan.steps:
        return PlanView(plan)
    folder = plan.environment.prefix
    return PlanView(
        plan,
        (PlanSection(plan_title(folder), plan.steps, folder, cautions=plan.notes),),
        broken_requirements=tuple(_broken_requirements(plan)),
        obstacles=plan.obstacles,
        notes=() if plan.recover else tuple(_notes(plan)),
        recovers=plan.recover,
    )


def pip_command(plan: Plan) -> str:
    """Return the command that installs the same packages by hand, without the hook or a way back."""
    requirements = [wheel.requirement for wheel in plan.installed_wheels]
    words = [plan.environment.python, "-m", "pip", "install", "--no-deps", *requirements]
    return command_line(words, plan.environment.on_windows)


def _notes(plan: Plan) -> Iterator[Text]:
    changed = plan.changed_packages
    repaired = [package for package in plan.environment.packages if package.name in plan.frameworks]
    users = (*plan.environment.frameworks, *repaired)
    kept = ", ".join(user.title for user in users if user.distribution not in changed)
    if kept:
        yield msg("The driver and {frameworks} are left as they are, and the repair can be undone.", frameworks=kept)
    else:
        yield msg("The driver is left as it is, and the repair can be undone.")
    if (changed or plan.wheels) and users and not broken_by(plan):
        yield msg("No other package changes, and no installed package's requirements are broken.")
    if plan.shared:
        yield nmsg(
            "{count} CUDA package that is already installed fits, and stays.",
            "{count} CUDA packages that are already installed fit, and stay.",
            len(plan.shared),
        )
    if not plan.wheels:
        return
    source = places_of(plan.wheels)
    if plan.download_bytes is None or plan.disk_bytes is None:
        yield msg("The packages come from {source}, which does not say how large they are.", source=source)
    else:
        sizes = {"download": size_text(plan.download_bytes), "disk": size_text(plan.disk_bytes)}
        yield msg("{download} comes from {source}, and takes about {disk} once unpacked.", source=source, **sizes)
    yield from source_notes(plan.wheels)
    if any(wheel.name.startswith("nvidia-") or "+cu" in wheel.version for wheel in plan.wheels):
        yield msg("Installing accepts NVIDIA's licences for CUDA and cuDNN: docs.nvidia.com/cuda/eula")


def _broken_requirements(plan: Plan) -> Iterator[Text]:
    for broken in broken_by(plan):
        names = {"package": broken.package, "version": broken.version, "requirement": broken.requirement}
        if broken.gets is None:
            yield msg("{package} {version} requires {requirement}, which this plan removes.", **names)
        else:
            yield msg("{package} {version} requires {requirement}, but gets {gets}.", gets=broken.gets, **names)
