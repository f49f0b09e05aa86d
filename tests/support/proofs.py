"""Carries out a change that the test chooses, which the planner may know better than to propose."""

from gpuenv_gui.install.proof import with_imports
from gpuenv_gui.model.plan import IndexOptions, Proposal
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import plan_for


class Change:
    """`phases` lists those that it went through."""

    def __init__(self, computer, environment, *requirements, **proposed):
        self._host, self.phases = computer.host(), []
        self.diagnosis = check(self._host, environment.python)
        proposal = Proposal(requirements, **proposed)
        self.plan = with_imports(
            plan_for(self._host, self.diagnosis.snapshot.environments[0], proposal, IndexOptions())
        )

    def apply(self):
        """Return the errors and warnings that are left."""
        after = carry_out(self._host, self.diagnosis, self.plan, lambda progress: self.phases.append(progress.phase))
        return [finding for finding in after.findings if finding.severity != "info"]
