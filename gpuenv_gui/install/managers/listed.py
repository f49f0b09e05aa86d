"""For PDM, pixi, Pipenv and a plain requirements.txt, the user gets the lines that make a repair last."""

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import Manager, ProjectRequest
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment


class ListedProject(Manager):
    def owns(self, environment: Environment) -> bool:
        return environment.owner is not None and environment.owner.tool not in ("uv", "poetry")

    def make_last(self, host: Host, plan: Plan, request: ProjectRequest) -> Plan:
        if not plan.changed_packages:
            return plan
        # Only here, since tomlkit takes long to import and most environments have no project.
        from gpuenv_gui.install.managers.project.lines import lines_to_add, notes_on
        from gpuenv_gui.install.managers.project.repaired import Repaired

        owner, repaired = plan.environment.owner, Repaired(plan)
        assert owner
        lines = tuple(lines_to_add(repaired, owner))
        return replace(plan, project_lines=lines, notes=(*plan.notes, *notes_on(repaired, owner, lines)))
