"""Carries out a repair, and checks what it did."""

from gpuenv_gui.host.system import Host
from gpuenv_gui.install import pipeline
from gpuenv_gui.install.undo import recover
from gpuenv_gui.install.verification import require_as_planned, require_no_new_error
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.offers import RepairBlocked
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.operations.check import recheck, with_environment
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.separate import new_environments
from gpuenv_gui.probe.environment import probe_environment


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
