"""Runs slow work off the window's thread, and brings its results back."""

import gc
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal, Slot

from gpuenv_gui.host.app_log import internal_error_text, log
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure

T = TypeVar("T")
Report = Callable[[Any], None]
_holders: set[QTimer] = set()


class Jobs(QObject):
    """Only the latest job is listened to; starting one cancels the others. Callbacks run on the window's thread.

    Signals:
        idle: the last running job has ended.
    """

    idle = Signal()
    _posted = Signal(object)

    def __init__(self, host: Host, parent: QObject) -> None:
        super().__init__(parent)
        self._host = host
        self._running: dict[Cancel, threading.Thread] = {}
        self._latest: Cancel | None = None
        self._hold = CollectorHold(self)
        self._posted.connect(self._on_posted)  # queued, since only other threads emit it

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(
        self,
        work: Callable[[Host, Report], T],
        on_result: Callable[[T], None],
        on_failure: Callable[[Failure], None],
        on_report: Report = lambda _: None,
    ) -> None:
        self.cancel()
        cancel = self._latest = Cancel()

        def post(callback: Report, value: object) -> None:
            self._posted.emit(lambda: callback(value) if self._latest is cancel else None)

        def run() -> None:
            try:
                post(on_result, work(self._host.without_cache(cancel), lambda progress: post(on_report, progress)))
            except Failure as failure:
                log.info("%s: %s", type(failure).__name__, failure.text)
                post(on_failure, failure)
            except Exception as error:
                post(on_failure, Failure(internal_error_text(error)))
                log.exception("Unexpected error")
            self._posted.emit(lambda: self._forget(cancel))

        self._hold.take()
        self._running[cancel] = threading.Thread(target=run)
        self._running[cancel].start()

    def cancel(self) -> None:
        """Cancel every job. The latest still reports how it ended."""
        for cancel in self._running:
            cancel.set()

    def abandon(self) -> None:
        self.cancel()
        self._latest = None

    def cancel_and_wait(self) -> None:
        self.abandon()
        for thread in self._running.values():
            thread.join()
        self._hold.release()

    def _forget(self, cancel: Cancel) -> None:
        self._running.pop(cancel).join()
        if not self._running:
            self._hold.release()
            self.idle.emit()

    @Slot(object)
    def _on_posted(self, callback: Callable[[], None]) -> None:
        callback()


class CollectorHold:
    """Keeps Python's cycle collector on the window's thread while other threads run.

    It starts in whichever thread happens to allocate, and a Qt object that dies off its thread can crash the program.
    """

    def __init__(self, parent: QObject) -> None:
        self._timer = QTimer(parent, interval=500)
        self._timer.timeout.connect(_collect_if_due)

    def take(self) -> None:
        _holders.add(self._timer)
        gc.disable()
        self._timer.start()

    def release(self) -> None:
        self._timer.stop()
        _holders.discard(self._timer)
        if not _holders:
            gc.enable()


def _collect_if_due() -> None:
    """The oldest generation waits for the work's end, since searching it would stall the window."""
    if gc.get_count()[0] > gc.get_threshold()[0]:
        gc.collect(int(gc.get_count()[1] > gc.get_threshold()[1]))
