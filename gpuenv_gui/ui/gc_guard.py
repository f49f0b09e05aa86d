"""Keeps Python's cycle collector on the window's thread while other threads run.

It starts in whichever thread happens to allocate, and a Qt object that dies off its own thread can crash the program.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_holders: set[QTimer] = set()


class CollectorHold:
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
