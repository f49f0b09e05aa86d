"""uv and Poetry install what the project's lock says, so a repair changes the project too."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import Manager, ProjectDisagrees, ProjectRequest
from gpuenv_gui.model.errors import Cancelled, Failure
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg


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
        if not (is_exposed or plan.installed_wheels):
            return plan
        try:
            with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as scratch:
                return _with_files(host, plan, owner, request, Path(scratch).resolve())
        except Cancelled:
            raise
        except (Failure, OSError) as failure:
            cause = failure.text if isinstance(failure, Failure) else failure
            text = msg(
                "The project in {folder} can't be made to keep this repair, so nothing was changed: {cause}. With "
                "--env-only the environment alone is repaired, until {tool}'s next sync.",
                folder=owner.folder,
                cause=str(cause).rstrip("."),
                tool=owner.title,
            )
            raise ProjectDisagrees(text) from None


def _with_files(host: Host, plan: Plan, owner: Owner, request: ProjectRequest, scratch: Path) -> Plan:
    # Only here, since tomlkit takes long to import and most environments have no project.
    from gpuenv_gui.install.managers.project.planning import ProjectChange
    from gpuenv_gui.install.managers.project.poetry_locking import PoetryLocker
    from gpuenv_gui.install.managers.project.repaired import Repaired
    from gpuenv_gui.install.managers.project.uv_locking import UvLocker

    locker = (UvLocker if owner.tool == "uv" else PoetryLocker)(host, plan.environment, owner, request.options, scratch)
    change = ProjectChange(locker, Repaired(plan, request.at_risk))
    if selection := change.other_selection():
        words = [*(f"--extra {name}" for name in selection.extras), *(f"--group {name}" for name in selection.groups)]
        note = msg(
            "The project provides for this build already: from now on, give {tool} {options}.",
            tool=owner.title,
            options=" ".join(words),
        )
        return replace(plan, notes=(*plan.notes, note))
    return replace(plan, project_files=change.files())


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
