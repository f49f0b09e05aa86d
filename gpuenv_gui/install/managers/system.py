"""A Python that the system or another tool manages is never changed."""

from collections.abc import Collection, Sequence

from gpuenv_gui.install.managers.base import Manager, suggest_new_environment
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg


class SystemPython(Manager):
    def owns(self, environment: Environment) -> bool:
        return environment.kind == "system"

    def check_environment(
        self, environment: Environment, frameworks: Collection[str], instead: Sequence[NewEnvironment]
    ) -> None:
        cause = msg("{python} is managed by the system or another tool", python=environment.python)
        raise suggest_new_environment(cause, instead)
