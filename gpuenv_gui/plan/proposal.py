"""Turns an environment's findings into the smallest change that repairs them."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import are_twins
from gpuenv_gui.model.finding import Finding, root_causes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Plan, Proposal
from gpuenv_gui.model.requirement_lines import applying
from gpuenv_gui.model.requirements import can_agree
from gpuenv_gui.model.setup import Constraints
from gpuenv_gui.model.snapshot import Distribution, Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.plan.gpu_packages import repair_package_libraries
from gpuenv_gui.plan.hooks import is_about_a_hook, with_hooks_settled
from gpuenv_gui.plan.libraries import repair_libraries
from gpuenv_gui.plan.packages import repair_packages
from gpuenv_gui.plan.replacement import needs_another_build, replace_build
from gpuenv_gui.plan.separate import with_offer
from gpuenv_gui.plan.wheels import different_files


def propose(
    machine: Machine, environment: Environment, findings: Sequence[Finding], *, replacing: bool = True
) -> Proposal:
    """Return the repair. A framework that can't be repaired adds its obstacles, and does not hold up the others.

    Without `replacing`, one that needs another build is left out.
    """
    faults = [finding for finding in findings if not is_about_a_hook(finding) or _is_renewed(environment, finding)]
    return with_hooks_settled(environment, findings, _for_frameworks(machine, environment, faults, replacing))


def _is_renewed(environment: Environment, finding: Finding) -> bool:
    """Tell whether the finding is about a package's running hook, which must get some of its files elsewhere."""
    return bool(finding.code == "hook-outdated" and finding.package and environment.hook_for(finding.framework or ""))


def _for_frameworks(
    machine: Machine, environment: Environment, findings: Sequence[Finding], replacing: bool
) -> Proposal:
    whole = Proposal()
    for framework in environment.gpu_users:
        own = [
            finding
            for finding in findings
            if finding.python == environment.python and finding.framework == framework.name
        ]
        if isinstance(framework, GpuPackage):
            own = _worth_repairing(framework, own)
        replaced = any(map(needs_another_build, own))
        if (replaced and not replacing) or not (
            replaced or any(finding.components or finding.requirements for finding in own)
        ):
            continue
        if not machine.gpus:
            return Proposal(obstacles=tuple(finding for finding in findings if finding.python is None))
        subject = Subject(machine, environment, framework)
        part = replace_build(subject, own) if replaced else _repair(subject, own, whole)
        if part.changes_something and replaced:
            return part  # alone, because what the others can share with a new build shows only once it is there
        if clash := _clash(subject, part, whole):
            part = Proposal(obstacles=(clash,))
        offered = (
            obstacle if obstacle in findings else with_offer(machine, environment, obstacle)
            for obstacle in part.obstacles
        )
        part = replace(part, obstacles=tuple(offered))
        whole = _joined(whole, replace(part, frameworks=(framework.name,) if part.changes_something else ()))
    return whole


def _worth_repairing(package: GpuPackage, findings: list[Finding]) -> list[Finding]:
    """Leave out notes, which are about parts that nothing is known to use, and all if it needs another release."""
    if package.missing_symbols or any(map(needs_another_build, findings)):
        return []
    return [finding for finding in findings if finding.severity != "info"]


def overwriting(plan: Plan) -> Finding | None:
    """Return a finding if the plan's wheels would overwrite another CUDA's.

    Which wheels a new build brings is known only once the index has answered.
    """
    environment, changed = plan.environment, plan.changed_packages
    seen = tuple(
        msg("{wanted} would overwrite the files of {installed}.", wanted=wheel.name, installed=distribution.name)
        for wheel in plan.installed_wheels
        for distribution in environment.distributions
        if are_twins(wheel.name, distribution.name)
        and distribution.site == environment.site
        and distribution.name not in changed
    )
    title = msg("Packages for another CUDA release are in the way")
    advice = msg("Something else here may use them. Give the framework an environment of its own.")
    finding = Finding("package-conflict", "error", "cuda", title, advice, seen, environment.python)
    return replace(finding, framework=next(iter(plan.frameworks), None)) if seen else None


def _repair(subject: Subject, findings: list[Finding], earlier: Proposal) -> Proposal:
    faulty = {component for finding in findings for component in finding.components}
    if isinstance(subject.framework, GpuPackage):
        libraries = repair_package_libraries(subject, subject.framework, faulty, earlier.requirements)
    else:
        libraries = repair_libraries(subject, faulty) if faulty else Proposal()
    joined = _joined(repair_packages(subject, findings), libraries)
    return Proposal(obstacles=joined.obstacles) if joined.obstacles else joined


def _clash(subject: Subject, part: Proposal, earlier: Proposal) -> Finding | None:
    """Return a finding if two frameworks' repairs want different releases of the same wheels."""
    for ours in map(Requirement, part.requirements):
        for theirs in map(Requirement, earlier.requirements):
            disagree = ours.name == theirs.name and not can_agree(str(ours.specifier), str(theirs.specifier))
            if disagree or are_twins(ours.name, theirs.name):
                seen = [msg("One needs {ours}, and the other {theirs}.", ours=ours, theirs=theirs)]
                return different_files(subject, ", ".join(earlier.frameworks), seen)
    return None


def _joined(first: Proposal, second: Proposal) -> Proposal:
    fields: dict[str, Any] = {}
    for name in Proposal.__struct_fields__:
        items = [*getattr(first, name), *getattr(second, name)]  # not all can be hashed
        fields[name] = tuple(item for index, item in enumerate(items) if item not in items[:index])
    asked = {Requirement(line).name for line in fields["requirements"]}
    return Proposal(**fields | {"provided": tuple(name for name in fields["provided"] if name not in asked)})


def propose_within(
    machine: Machine,
    environment: Environment,
    findings: Sequence[Finding],
    constraints: Constraints,
    *,
    replacing: bool = True,
) -> Proposal:
    """Return a repair that keeps to the user's constraints.

    If no release fits the constraints, this is the usual repair, and resolving it names the line in its way.
    """
    proposal = propose(machine, environment, findings, replacing=replacing)
    if lines := applying(constraints.lines, environment.markers):
        # The planner already steers round what other packages require, so the constraints pose as one of those.
        posing = Distribution("pip-constraints", "0", "", "", tuple(line.requirement for line in lines))
        limited = replace(environment, distributions=(*environment.distributions, posing))
        other = propose(machine, limited, findings, replacing=replacing)
        if (other.frameworks, other.obstacles) == (proposal.frameworks, proposal.obstacles):
            proposal = other
    return with_constraints(proposal, constraints)


def with_constraints(proposal: Proposal, constraints: Constraints) -> Proposal:
    return replace(proposal, user_constraints=constraints.lines, notes=(*proposal.notes, *constraints.notes))


def with_machine_faults(plan: Plan, findings: Sequence[Finding]) -> Plan:
    """Put the fault of the GPU or its driver at the head of the plan's notes, and among what it does not fix."""
    faults = [finding for finding in root_causes(findings) if finding.python is None and finding.severity == "error"]
    if not (faults and plan.steps):
        return plan
    if faults[0].link == "driver":
        note = msg(
            "{problem}. The driver comes first: this plan alone will not make the GPU work.", problem=faults[0].title
        )
    else:
        note = msg("{problem}. That comes first: this plan alone will not make the GPU work.", problem=faults[0].title)
    return replace(plan, notes=(note, *plan.notes), obstacles=(*faults, *plan.obstacles))
