"""Repairing an environment."""

from dataclasses import dataclass

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import make_plan
from gpuenv_gui.operations.fix_view import view_of
from gpuenv_gui.operations.operation import Operation, PlanView


@dataclass
class Fix(Operation[Plan, Diagnosis]):
    diagnosis: Diagnosis  # renewed by `apply`, since another plan follows a recovery
    python: str
    remove_hooks: bool = False  # only remove the start-up hooks, whether or not they work
    use: tuple[str, ...] = ()  # the releases that the user has decided on, as NAME==VERSION
    env_only: bool = False  # leave the project's own files alone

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
