"""An environment that pip may install into, such as a plain virtual environment, is changed in place."""

from collections.abc import Collection, Sequence
from pathlib import Path

from gpuenv_gui.install.journals import WORK_FOLDERS
from gpuenv_gui.install.managers.base import Manager, suggest_new_environment
from gpuenv_gui.install.preflight import require_writable
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg


class Pip(Manager):
    def owns(self, environment: Environment) -> bool:
        return environment.kind != "system"

    def check_environment(
        self, environment: Environment, frameworks: Collection[str], instead: Sequence[NewEnvironment]
    ) -> None:
        for framework in environment.gpu_users:
            if framework.name in frameworks and framework.site != environment.site:
                cause = msg(
                    "{framework} is installed outside this environment, in {path}",
                    framework=framework.title,
                    path=framework.site,
                )
                raise suggest_new_environment(cause, instead)
        prefix, site = Path(environment.prefix), Path(environment.site)
        try:
            require_writable(prefix, site, site / "nvidia", prefix / WORK_FOLDERS)
        except Failure as failure:
            raise RepairBlocked(failure.text, instead=instead) from None
