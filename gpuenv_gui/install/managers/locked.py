"""uv and Poetry install what the project's lock says, so a repair changes the project too."""

import os
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import Manager, ProjectRequest
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe.origins import origins


class LockedProject(Manager):
    def owns(self, environment: Environment) -> bool:
        return environment.owner is not None and environment.owner.tool in ("uv", "poetry")

    def make_last(self, host: Host, plan: Plan, request: ProjectRequest) -> Plan:
        owner = plan.environment.owner
        assert owner
        is_moving = bool(plan.removals) or any(wheel.replaces != wheel.version for wheel in plan.installed_wheels)
        is_exposed = is_moving or bool(request.at_risk or (owner.sync_changes and (plan.wheels or plan.hooks)))
        if request.env_only:
            return replace(plan, notes=(*plan.notes, _cost_of_env_only(owner))) if is_exposed else plan
        if plan.hooks:
            note = msg(
                "A sync leaves the start-up hook in place, but the project's files can't hold it. If the environment "
                "is ever made anew, here or on another computer, repair that one too."
            )
            plan = replace(plan, notes=(*plan.notes, note))
        if not (is_exposed or plan.installed_wheels):
            return plan
        # Only here, since tomlkit takes long to import and most environments have no project.
        from gpuenv_gui.install.managers.project.change import with_project_files

        plan = with_project_files(host, plan, owner, request)
        return replace(plan, project_packages=own_packages(host, plan.environment)) if plan.project_files else plan

    def open_to_change(self, host: Host, environment: Environment) -> Environment:
        own = own_packages(host, environment)
        lifted = (
            replace(package, requires=tuple(map(_without_limits, package.requires))) if package.name in own else package
            for package in environment.distributions
        )
        return replace(environment, distributions=tuple(lifted)) if own else environment


def own_packages(host: Host, environment: Environment) -> tuple[str, ...]:
    """Return the project's own packages, whose installed metadata only repeats their pyproject.toml."""
    if environment.owner is None:
        return ()
    root = os.path.realpath(environment.owner.folder)
    editable = (origin for origin in origins(host, environment) if origin.folder)
    return tuple(
        found.package.name for found in editable if Path(os.path.realpath(found.folder or "")).is_relative_to(root)
    )


def _without_limits(line: str) -> str:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return line
    requirement.specifier, requirement.url = SpecifierSet(), None
    return str(requirement)


def _cost_of_env_only(owner: Owner) -> Text:
    if owner.tool == "uv":
        return msg(
            "The project's files stay as they are, so the next “uv sync” or “uv run” can undo this repair, or leave "
            "packages that don't import. Use “uv run --no-sync”, or repair again without --env-only."
        )
    return msg(
        "The project's files stay as they are, so the next “poetry install” or “poetry sync” can undo this repair, or "
        "leave packages that don't import. Use only “poetry run”, or repair again without --env-only."
    )
