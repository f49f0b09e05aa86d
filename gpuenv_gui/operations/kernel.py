"""Adding an environment to Jupyter's kernels."""

from dataclasses import dataclass

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.setup import kernels
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import plan_for
from gpuenv_gui.operations.fix_view import view_of
from gpuenv_gui.operations.operation import Operation, PlanView
from gpuenv_gui.plan.proposal import with_constraints
from gpuenv_gui.probe.environment import probe_environment


@dataclass
class AddKernel(Operation[Plan, str]):
    """Its result is the name that Jupyter shows. The kernel is registered even by a plan without steps."""

    diagnosis: Diagnosis  # renewed by `apply`
    python: str

    @property
    def prefix(self) -> str:
        return self.diagnosis.environment(self.python).prefix

    def plan(self, host: Host, options: IndexOptions) -> PlanView[Plan]:
        now, proposal = probe_environment(host, self.python), Proposal()
        if not now.distribution("ipykernel"):
            proposal = with_constraints(Proposal(("ipykernel",)), configured_constraints(host, now.prefix, options))
        return view_of(plan_for(host, now, proposal, options))

    def apply(self, host: Host, plan: Plan, options: IndexOptions, on_progress: OnProgress) -> str:
        self.diagnosis = carry_out(host, self.diagnosis, rerouted(host, plan, options), on_progress)
        with file_errors():
            return kernels.registered(host, plan.environment) or kernels.register(host, plan.environment)


def kernel_offer() -> Text:
    return msg("Adding it to Jupyter installs ipykernel here if that is lacking, and changes no other package.")


def kernel_added(name: str) -> Text:
    return msg("In Jupyter, choose the kernel “{name}”.", name=name)
