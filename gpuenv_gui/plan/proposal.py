"""Turns an environment's findings into the smallest change that repairs them."""

from collections.abc import Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import are_twins
from gpuenv_gui.model.finding import Finding, root_causes
from gpuenv_gui.model.hook import Hook
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Plan, Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import applying, clashes
from gpuenv_gui.model.requirements import can_agree
from gpuenv_gui.model.setup import Constraints
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.plan.candidates import Decided, Problem, as_proposal, joined
from gpuenv_gui.plan.clashes import moving_the_pinners, sharing_builds, without_pins
from gpuenv_gui.plan.decided import as_decided
from gpuenv_gui.plan.gpu_packages import repair_package_libraries
from gpuenv_gui.plan.hooks import is_about_a_hook, with_hooks_settled
from gpuenv_gui.plan.libraries import repair_libraries
from gpuenv_gui.plan.package_releases import another_release, for_other_cuda
from gpuenv_gui.plan.packages import repair_packages
from gpuenv_gui.plan.replacement import needs_another_build, replace_build
from gpuenv_gui.plan.separate import with_offer
from gpuenv_gui.plan.wheels import different_files


class Repair(Record, frozen=True):
    plain: Proposal  # what needs no choice between releases
    problems: tuple[Problem, ...] = ()

    @property
    def needs_wheels(self) -> bool:
        return self.plain.needs_wheels or any(problem.candidates for problem in self.problems)


def propose(machine: Machine, environment: Environment, findings: Sequence[Finding]) -> Proposal:
    """Return the repair as far as it is known without an index, which is with each problem's best candidate."""
    return propose_within(machine, environment, findings, Constraints())


def propose_within(
    machine: Machine,
    environment: Environment,
    findings: Sequence[Finding],
    constraints: Constraints,
    *,
    replacing: bool = True,
) -> Proposal:
    """Return that repair within the user's constraints. Without `replacing`, no package becomes another release."""
    repair = repair_within(machine, environment, findings, repair_for(machine, environment, findings), constraints)
    whole, lines = repair.plain, applying(constraints.lines, environment.markers)
    for problem in repair.problems:
        if not (replacing and problem.candidates):
            whole = joined(whole, Proposal(obstacles=problem.obstacles if replacing or not problem.causes else ()))
            continue
        allowed = (found for found in problem.candidates if not clashes(found.proposal.requirements, lines))
        part = as_proposal(environment, next(allowed, problem.candidates[0]))
        if problem.replaces_build:
            whole = part
            break
        whole = joined(whole, part)
    return with_constraints(with_hooks_settled(environment, findings, whole), constraints)


def repair_for(
    machine: Machine, environment: Environment, findings: Sequence[Finding], decided: Decided | None = None
) -> Repair:
    """Return the repair. A framework that can't be repaired has its obstacles, and does not hold up the others."""
    decided = decided or {}
    faults = [finding for finding in findings if not is_about_a_hook(finding) or _is_renewed(environment, finding)]
    plain, problems = Proposal(), []
    hooks: list[Hook] = []
    for user in environment.gpu_users:
        own = [finding for finding in faults if (finding.python, finding.framework) == (environment.python, user.name)]
        if not (own := _worth_repairing(user, own)):
            continue
        if not machine.gpus:
            return Repair(Proposal(obstacles=tuple(finding for finding in findings if finding.python is None)))
        part = _part(Subject(machine, environment, user), own, plain, decided)
        if isinstance(part, Problem):
            problems.append(part)
        elif part.changes_something:
            plain = joined(plain, replace(part, frameworks=(user.name,)))
            hooks += part.hooks if isinstance(user, GpuPackage) and not part.needs_wheels else ()
        else:
            plain = joined(plain, part)
    if decided:
        problems = as_decided(machine, environment, problems, decided)
    return Repair(plain, tuple(_completed(problem, findings, hooks) for problem in problems))


def _is_renewed(environment: Environment, finding: Finding) -> bool:
    """Tell whether the finding is about a package's running hook, which must get some of its files elsewhere."""
    return bool(finding.code == "hook-outdated" and finding.package and environment.hook_for(finding.framework or ""))


def _worth_repairing(user: Framework, findings: list[Finding]) -> list[Finding]:
    """Return none if no repair would help. A package's notes are about parts that nothing is known to use."""
    if isinstance(user, GpuPackage):
        if another := [finding for finding in findings if finding.requirements]:
            return another
        if user.missing_symbols or any(map(needs_another_build, findings)):
            return []
        findings = [finding for finding in findings if finding.severity != "info"]
    helps = any(needs_another_build(finding) or finding.components or finding.requirements for finding in findings)
    return findings if helps else []


def _part(subject: Subject, findings: list[Finding], earlier: Proposal, decided: Decided) -> Proposal | Problem:
    """Return the repair of one framework or package, or else the problem with its candidates."""
    user = subject.framework
    if isinstance(user, GpuPackage) and any(finding.requirements for finding in findings):
        return another_release(subject, user, findings)
    if any(map(needs_another_build, findings)):
        return replace_build(subject, findings, decided)
    part = _repair(subject, findings, earlier)
    if clash := _clash(subject, part, earlier):
        part = Proposal(obstacles=(clash,))
    if not any(obstacle.code == "package-conflict" for obstacle in part.obstacles):
        return part
    if isinstance(user, GpuPackage):
        return for_other_cuda(subject, user, part.obstacles[0])
    freed = _repair(replace(subject, environment=without_pins(subject.environment, decided)), findings, earlier)
    if not freed.obstacles and not clash:
        return Problem(subject, tuple(moving_the_pinners(subject, freed, decided)), part.obstacles)
    return Problem(subject, sharing_builds(subject, decided), part.obstacles)


def _completed(problem: Problem, findings: Sequence[Finding], hooks: Sequence[Hook]) -> Problem:
    """Add the offer of a new environment, and to a new build the hooks of other packages that it leaves valid."""
    machine, environment, user = problem.subject.machine, problem.subject.environment, problem.subject.framework
    obstacles = (found if found in findings else with_offer(machine, environment, found) for found in problem.obstacles)
    candidates = []
    for candidate in problem.candidates:
        if candidate.build and major(candidate.build.cuda) == major(user.cuda or "") and not environment.on_windows:
            moved = {move.name.replace("-", "_") for move in candidate.moves}
            moved |= {hook.framework for hook in candidate.proposal.hooks}
            valid = [hook for hook in hooks if hook.framework not in moved and "cudnn" not in "".join(hook.preload)]
            extra = Proposal(hooks=tuple(valid), frameworks=tuple(hook.framework for hook in valid))
            candidate = replace(candidate, proposal=joined(candidate.proposal, extra)) if valid else candidate
        candidates.append(candidate)
    return replace(problem, candidates=tuple(candidates), obstacles=tuple(obstacles))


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
    whole = joined(repair_packages(subject, findings), libraries)
    return Proposal(obstacles=whole.obstacles) if whole.obstacles else whole


def _clash(subject: Subject, part: Proposal, earlier: Proposal) -> Finding | None:
    """Return a finding if two frameworks' repairs want different releases of the same wheels."""
    for ours in map(Requirement, part.requirements):
        for theirs in map(Requirement, earlier.requirements):
            disagree = ours.name == theirs.name and not can_agree(str(ours.specifier), str(theirs.specifier))
            if disagree or are_twins(ours.name, theirs.name):
                seen = [msg("One needs {ours}, and the other {theirs}.", ours=ours, theirs=theirs)]
                return different_files(subject, ", ".join(earlier.frameworks), seen)
    return None


def repair_within(
    machine: Machine, environment: Environment, findings: Sequence[Finding], repair: Repair, constraints: Constraints
) -> Repair:
    """Return the repair with wheels that keep to the user's constraints.

    If no release fits the constraints, it stays as it is, and resolving it names the line in its way.
    """
    if not (repair.plain.needs_wheels and (lines := applying(constraints.lines, environment.markers))):
        return repair
    # The planner already steers round what other packages require, so the constraints pose as one of those.
    posing = Distribution("pip-constraints", "0", "", "", tuple(line.requirement for line in lines))
    other = repair_for(
        machine, replace(environment, distributions=(*environment.distributions, posing)), findings
    ).plain
    is_as_good = (other.frameworks, other.obstacles) == (repair.plain.frameworks, repair.plain.obstacles)
    return replace(repair, plain=other) if is_as_good else repair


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
