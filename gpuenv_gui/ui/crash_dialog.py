"""An error that nobody expected, on any thread, is logged and shown, with the offer of a report."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator
from types import TracebackType

from PySide6.QtCore import QObject, Qt, QTimer, Signal, Slot

from gpuenv_gui.host.app_log import internal_error_text, log, log_file
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.widgets import MessageBox
from gpuenv_gui.ui.window import Window

_LONGEST_SHOWN = 600


class _ErrorDialogs(QObject):
    """Signals:
    logged: an error was logged, on whichever thread.
    """

    logged = Signal(object)

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._shown: set[str] = set()
        self.logged.connect(self._on_logged, Qt.ConnectionType.QueuedConnection)

    @Slot(object)
    def _on_logged(self, error: BaseException) -> None:
        text = internal_error_text(error)
        if str(text) in self._shown:  # an error in drawing the page would otherwise come back with every dialog
            return
        self._shown.add(str(text))
        session = self._window.session
        session.failure = Failure(text)  # which a report includes
        lines = (
            tr("The fault is in this assistant, and not in your GPU or your code."),
            str(text)[:_LONGEST_SHOWN],
            tr("A report helps to fix it. The details are in {path}", path=log_file(session.host)),
        )
        box = MessageBox(self._window, MessageBox.Icon.Critical, tr("GPU Env Assistant"), lines)
        # Once the box has gone, so that the report's dialog does not open under it.
        box.offer(tr("Save report…"), lambda: QTimer.singleShot(0, session.report_asked.emit), tr("Close"))
        box.open()


class _DialogHandler(logging.Handler):
    def __init__(self, dialogs: _ErrorDialogs) -> None:
        super().__init__(logging.ERROR)
        self._dialogs = dialogs

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self._dialogs.logged.emit(record.exc_info[1])


@contextlib.contextmanager
def showing_errors(window: Window) -> Iterator[None]:
    def note(_kind: type[BaseException], error: BaseException | None, _trace: TracebackType | None) -> None:
        log.error("Unexpected error", exc_info=error)

    handler, hooks = _DialogHandler(_ErrorDialogs(window)), (sys.excepthook, threading.excepthook)
    log.addHandler(handler)
    sys.excepthook = note
    threading.excepthook = lambda about: note(about.exc_type, about.exc_value, about.exc_traceback)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = hooks
        log.removeHandler(handler)
