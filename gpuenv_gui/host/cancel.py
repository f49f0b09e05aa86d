"""Stopping work from another thread, or from the keyboard."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from gpuenv_gui.model.errors import Cancelled

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Cancel(threading.Event):
    _at_once = False

    def check(self) -> None:
        if self.is_set():
            raise Cancelled

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Let Ctrl+C stop the work at its next safe point, and not in the middle of a commit."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        # One that is ignored stays so, as under nohup.
        caught = [number for number in _SIGNALS if on_main_thread and signal.getsignal(number) is not signal.SIG_IGN]
        previous = {number: signal.signal(number, self._on_signal) for number in caught}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextlib.contextmanager
    def interrupting(self) -> Iterator[None]:
        """Let a signal raise `Cancelled` at once, during a wait that has no safe points, such as a prompt."""
        self._at_once = True
        try:
            self.check()
            yield
        finally:
            self._at_once = False

    def _on_signal(self, *_: object) -> None:
        self.set()
        if self._at_once:
            raise Cancelled
