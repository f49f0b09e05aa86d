"""Reasons to refuse a repair before anything is downloaded."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from gpuenv_gui.host.files import nearest_existing
from gpuenv_gui.install.journals import WORK_FOLDERS
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg


def require_changeable(
    environment: Environment, frameworks: Collection[str] = (), instead: Sequence[NewEnvironment] = ()
) -> None:
    """`frameworks` are those that the repair is for."""
    if environment.kind == "system":
        cause = msg("{python} is managed by the system or another tool", python=environment.python)
        raise use_another_environment(cause, instead)
    for framework in environment.frameworks:
        if framework.name in frameworks and framework.site != environment.site:
            cause = msg(
                "{framework} is installed outside this environment, in {path}",
                framework=framework.title,
                path=framework.site,
            )
            raise use_another_environment(cause, instead)
    site = Path(environment.site)
    try:
        require_writable(Path(environment.prefix), site, site / "nvidia", Path(environment.prefix, WORK_FOLDERS))
    except Failure as failure:
        raise RepairBlocked(failure.text, instead=instead) from None


def use_another_environment(cause: Text, instead: Sequence[NewEnvironment]) -> RepairBlocked:
    if not instead:
        text = msg(
            "{cause}, so nothing was changed: make a virtual environment (python3 -m venv) and install the framework "
            "there.",
            cause=cause,
        )
        return RepairBlocked(text)
    text = msg(
        "{cause}, so nothing was changed: make a new virtual environment with {commands} instead.",
        cause=cause,
        commands=", ".join(f"“{each.command}”" for each in instead),
    )
    return RepairBlocked(text, instead=instead)


def require_writable(*folders: Path) -> None:
    for folder in dict.fromkeys(map(nearest_existing, folders)):
        if not _can_add_to(folder):
            raise Failure(msg("You don't have permission to write to {path}, so nothing was changed.", path=folder))


def _can_add_to(folder: Path) -> bool:
    if sys.platform == "win32":
        from gpuenv_gui.host.file_holders import can_add_to

        return can_add_to(folder)
    return os.access(folder, os.W_OK | os.X_OK)
