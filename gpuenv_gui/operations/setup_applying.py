"""Makes one planned environment, and adds what only its installed files show to be needed."""

from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.host.files import remove_tree
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.journals import WORK_FOLDERS
from gpuenv_gui.install.setup import create
from gpuenv_gui.install.setup.resolving import Resolver
from gpuenv_gui.model.errors import Failure, Unsatisfiable
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirement_lines import Forbidden
from gpuenv_gui.model.setup import BasePython, Constraints
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations.add_on_applying import add_add_ons
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import plan_for
from gpuenv_gui.plan.proposal import propose_within
from gpuenv_gui.plan.setup.goal import require_hashes
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions, hashed_lines
from gpuenv_gui.probe.environment import probe_environment


def make_environment(
    host: Host, whole: SetupPlan, plan: EnvironmentPlan, work: Path, on_progress: OnProgress
) -> tuple[Environment, list[str], list[Finding]]:
    """Return the new environment, the packages in it that the user asked for, and the add-ons that it lacks."""
    host = create.SetupHost(host, work)
    environment = create.make_python(host, whole, plan, work, on_progress)
    if not plan.resolved:
        plan = _resolve_with_python(host, whole, plan, environment)
    create.add_packages(host, plan, environment, on_progress)
    left_out = list(add_add_ons(host, whole.machine, plan, environment.python, on_progress))
    environment = _fix_new_environment(host, whole.machine, environment.python, plan, on_progress)
    remove_tree(work.with_name(WORK_FOLDERS))
    lacking = {finding.package for finding in left_out}
    return environment, [name for name in plan.requested if name not in lacking], left_out


def _resolve_with_python(host: Host, whole: SetupPlan, plan: EnvironmentPlan, new: Environment) -> EnvironmentPlan:
    python = BasePython(new.python, new.python_version or "")
    conditions = SetupConditions(whole.machine, (python,), plan.stack.python_version)
    found, *more = Resolver(host, conditions, plan.packages.options, scanned=False).plans(plan.goal)
    if more or found.stack.conda[1:] != plan.stack.conda[1:]:
        text = msg(
            "{wanted} needs more than could be planned without a Python: install one from python.org, and try again.",
            wanted=plan.goal.title,
        )
        raise Failure(text)
    return replace(found, stack=replace(found.stack, base=None))


def _fix_new_environment(
    host: Host, machine: Machine, python: str, planned: EnvironmentPlan, on_progress: OnProgress
) -> Environment:
    """Add any hook or CUDA file that only the installed files show to be needed. Nothing is replaced."""
    on_progress(Progress("verify"))
    environment = probe_environment(host, python)
    diagnosis = diagnose(Snapshot(machine, (environment,)))
    goal, options = planned.goal, planned.packages.options
    constraints = Constraints(goal.constraints)
    proposal = propose_within(machine, environment, diagnosis.findings, constraints, replacing=False)
    try:
        plan = plan_for(host, environment, replace(proposal, hashed=hashed_lines(planned.stack, goal)), options)
    except (Unsatisfiable, Forbidden):  # as from a pack; the check then says what is lacking
        plan = Plan(environment, hooks=proposal.hooks, frameworks=proposal.frameworks)
    require_hashes(goal, [wheel.name for wheel in plan.wheels if not wheel.hashed_by])
    if plan.removals or any(wheel.replaces for wheel in plan.wheels):
        return environment
    for step in plan.steps:
        on_progress(Progress("verify", note=step.title))
    return carry_out(host, diagnosis, plan, on_progress).environment(python)
