"""Runs the wizard from its real entry point, works it, and prints its longest stalls. benchmarks.window starts this.

    python -m benchmarks.window_stalls ENVIRONMENT LOG

A stall is the time between two ticks of a 5 ms timer, from the moment at which the window is shown.
"""

import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from gpuenv_gui.launch import wizard
from gpuenv_gui.ui.window import Window

_IDLE_TICKS = 20  # long enough for the result to be drawn


def _stages(window: Window, log: str) -> Iterator[str]:
    window.primary.click()  # while the scan runs, as the quickest user might
    yield "scan"
    window.primary.click()
    yield "problems"
    window.primary.click()
    yield "plan"
    window.primary.click()
    yield "install and test"
    if window.session.result is None:
        sys.exit("The repair was not installed and tested.")
    window.open_file(log)
    yield "100 MB log"


class _Stopwatch:
    def __init__(self, window: Window, log: str) -> None:
        self._window, self._stages = window, _stages(window, log)
        self._title, self._idle, self._ticks = "", 0, [time.perf_counter()]
        self._timer = QTimer(window, interval=5)
        self._timer.timeout.connect(lambda: self._tick())
        self._timer.start()

    def _tick(self) -> None:
        session = self._window.session
        self._ticks.append(time.perf_counter())
        self._idle = 0 if session.jobs.busy else self._idle + 1
        if self._title and self._idle < _IDLE_TICKS:
            return
        if self._title:
            longest = max(later - earlier for earlier, later in pairwise(self._ticks))
            print(f"{self._title}: {self._ticks[-1] - self._ticks[0]:.1f} s, longest stall {longest * 1000:.0f} ms")
            self._idle, self._ticks = 0, [time.perf_counter()]
        if session.failure:
            sys.exit(str(session.failure.text))
        self._title = next(self._stages, "")
        if not self._title:
            self._timer.stop()
            self._window.close()


def main() -> int:
    _, prefix, log = sys.argv

    def show(window: Any) -> None:
        window.setVisible(True)
        if window.objectName() == "window":
            _Stopwatch(window, log)

    QWidget.show = show  # type: ignore[method-assign]
    sys.argv[1:] = ["--python", prefix]
    return wizard()


if __name__ == "__main__":
    sys.exit(main())
