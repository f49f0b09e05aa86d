"""Carries out a repair, and checks what it would do before the commit, and what it did afterwards."""

from gpuenv_gui.host.system import Host
from gpuenv_gui.install import pipeline, verification
from gpuenv_gui.install.imports import import_packages
from gpuenv_gui.install.preview import probe_as_committed
from gpuenv_gui.install.proof import Imports, with_import_findings
from gpuenv_gui.install.undo import recover
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.offers import RepairBlocked
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.operations.check import recheck, with_environment
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.separate import new_environments
from gpuenv_gui.probe.environment import probe_environment


def carry_out(host: Host, diagnosis: Diagnosis, plan: Plan, on_progress: OnProgress) -> Diagnosis:
    """Carry the plan out, and return the diagnosis as it is then. If it raises, nothing was changed.

    It raises `PlanRejected` if the plan would break a package. Only the packages in `plan.imports` have code run.
    """
    if plan.recover:
        with file_errors():
            recover(host, plan.environment)
        return recheck(host, diagnosis, plan.environment)
    python = plan.environment.python
    before = after = diagnosis
    imported: Imports = {}

    def before_commit(journal: Journal) -> None:
        nonlocal before, imported
        on_progress(Progress("preview"))
        # The diagnosis may be hours old, or hold an earlier repair's findings.
        before = with_environment(diagnosis, probe_environment(host, python))
        foreseen = with_environment(before, probe_as_committed(host, python, journal))
        verification.require_nothing_worse(plan, before, foreseen, is_committed=False)
        imported = import_packages(host, before.environment(python), plan.imports, on_progress)

    def verify() -> None:
        nonlocal after
        now = probe_environment(host, python)
        verification.require_as_planned(plan, now)
        after = with_environment(before, now)
        verification.require_nothing_worse(plan, before, after, is_committed=True)
        again = import_packages(host, now, _imported_afterwards(plan), on_progress)
        verification.require_still_loading(plan, imported, again)
        after = with_import_findings(after, python, imported, again)

    try:
        with file_errors():
            if plan.steps:
                pipeline.carry_out(host, plan, on_progress, verify, before_commit=before_commit)
    except RepairBlocked as refusal:
        refusal.instead = tuple(new_environments(diagnosis.snapshot.machine, plan.environment, plan.frameworks))
        raise
    return after


def _imported_afterwards(plan: Plan) -> list[str]:
    """Return the plan's imports without what it removes, and with what it adds."""
    removed = {removal.name for removal in plan.removals}
    added = [wheel.name for wheel in plan.installed_wheels if plan.imports]
    return [*(name for name in plan.imports if name not in removed), *added]
