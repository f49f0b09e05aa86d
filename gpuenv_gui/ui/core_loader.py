"""Imports the program's core on another thread, so that the Start page need not wait for it."""

from collections.abc import Callable
from importlib import import_module

from gpuenv_gui.host.system import Host
from gpuenv_gui.ui.jobs import Jobs, Report

# What pages import on the window's thread. Each brings in those below it.
_MODULES = (
    "assistant.desk",
    "assistant.explain",
    "assistant.history",
    "assistant.packs",
    "assistant.reporting",
    "assistant.setup",
    "assistant.toolkit",
    "repair.undo",
)


class CoreLoader:
    """While it is `awaited`, the window's thread must not import the core: it would stand still until the end."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self.awaited = False
        self._waiting: list[Callable[[], object]] = []

    def start(self) -> None:
        # After a failure, each import is tried again where it is needed, and shows its error there.
        self._jobs.start(_import_core, self._on_ended, self._on_ended)

    def then(self, call: Callable[[], object]) -> None:
        """Calls it as soon as the core can be used."""
        if self.awaited:
            self._waiting.append(call)
        else:
            call()

    def _on_ended(self, _: object) -> None:
        self.awaited = False
        while self._waiting:
            self._waiting.pop(0)()


def _import_core(host: Host, _: Report) -> None:
    for name in _MODULES:
        host.cancel.check()
        import_module(f"gpuenv_gui.{name}")
