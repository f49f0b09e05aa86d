"""Repairing an environment."""

import contextlib
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers import open_to_change, with_project_change
from gpuenv_gui.install.proof import with_imports
from gpuenv_gui.install.python_files import with_python_files
from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.imports import PlanRejected
from gpuenv_gui.model.plan import Choice, IndexOptions, Plan
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations.conda_applying import carry_out_in_clone
from gpuenv_gui.operations.conda_planning import plan_with_conda
from gpuenv_gui.operations.conda_view import clone_view
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import make_plan
from gpuenv_gui.operations.fix_view import view_of
from gpuenv_gui.operations.operation import Operation, PlanView
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.plan.separate import with_offer


@dataclass
class Fix(Operation[Plan, Diagnosis]):
    diagnosis: Diagnosis  # renewed by `apply`, since another plan follows a recovery
    python: str
    remove_hooks: bool = False  # only remove the start-up hooks, whether or not they work
    use: tuple[str, ...] = ()  # the releases that the user has decided on, as NAME==VERSION
    env_only: bool = False  # leave the project's own files alone
    rejected: tuple[Rejection, ...] = ()  # plans that were tried, which makes the next one another
    clone_to: str | None = None  # the name or folder for a clone, if conda's packages have to change

    @property
    def prefix(self) -> str:
        return self.diagnosis.environment(self.python).prefix

    def plan(self, host: Host, options: IndexOptions) -> PlanView[Plan]:
        environment = self.diagnosis.environment(self.python)
        if self.remove_hooks and not environment.unfinished_repair:
            names = (hook.framework for hooks in (environment.hooks, environment.idle_hooks) for hook in hooks)
            return view_of(Plan(environment, removed_hooks=tuple(names)))
        ordinary = partial(
            make_plan, host, self.diagnosis, open_to_change(host, environment), options, self.use, self.rejected
        )
        plan = plan_with_conda(host, self.diagnosis, environment, options, ordinary, self.use, self.clone_to)
        if plan.clone:
            return clone_view(plan, plan.clone)
        machine = self.diagnosis.snapshot.machine
        obstacles = tuple(with_offer(machine, environment, found) for found in plan.obstacles)
        plan = replace(plan, environment=environment, obstacles=obstacles)
        plan = with_python_files(host, plan, options)
        plan = with_project_change(host, self.diagnosis, plan, options, env_only=self.env_only)
        return view_of(with_imports(plan))

    def apply(self, host: Host, plan: Plan, options: IndexOptions, on_progress: OnProgress) -> Diagnosis:
        if plan.clone:
            self.diagnosis = carry_out_in_clone(host, self.diagnosis, plan, options, on_progress)
            return self.diagnosis
        try:
            self.diagnosis = carry_out(host, self.diagnosis, rerouted(host, plan, options), on_progress)
        except PlanRejected as rejection:
            self.rejected += (Rejection(plan, rejection.packages),)
            self.use = ()
            raise
        return self.diagnosis

    def next_choices(self, host: Host, options: IndexOptions) -> tuple[Choice, ...]:
        """Return the ways that are left after a rejected plan, with the next candidate first."""
        with contextlib.suppress(Failure):  # the rejection is what the user has to hear of
            plan = self.plan(host, options).details
            moved = [wheel for wheel in plan.installed_wheels if wheel.replaces and not is_cuda_package(wheel.name)]
            telling = {user.distribution for user in plan.environment.gpu_users}
            telling |= {name for rejection in self.rejected for name in rejection.packages}
            use = tuple(wheel.requirement for wheel in [wheel for wheel in moved if wheel.name in telling] or moved)
            title = msg("Use {packages}", packages=", ".join(use).replace("==", " "))
            return (Choice(title, use=use), *plan.choices) if use else plan.choices
        return ()
