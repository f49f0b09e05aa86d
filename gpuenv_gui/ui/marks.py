"""The round status marks. Each has its own shape, so that colour is never the only sign."""

from PySide6.QtCore import QLineF, QRectF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from gpuenv_gui.ui import theme

_GRID = 20
_TICK = ((5.5, 10.5, 8.7, 13.6), (8.7, 13.6, 14.5, 7))
_CROSS = ((6.7, 6.7, 13.3, 13.3), (13.3, 6.7, 6.7, 13.3))
_DASH = ((6.5, 10, 13.5, 10),)
_STROKES = {
    "ok": _TICK,
    "passed": _TICK,
    "broken": _CROSS,
    "failed": _CROSS,
    "error": _CROSS,
    "warning": ((10, 5.3, 10, 10.8), (10, 14.4, 10, 14.5)),
    "info": ((10, 5.6, 10, 5.7), (10, 9.2, 10, 14.6)),
    "absent": _DASH,
    "skipped": _DASH,
}


class Mark(QWidget):
    """Shows a link's status, a step's status or a severity, level with the top of the words beside it."""

    def __init__(self, status: str) -> None:
        super().__init__()
        self._status = status
        self._angle = 0
        self.setFixedWidth(_GRID)
        self.setMinimumHeight(_GRID)
        if status == "running":
            timer = QTimer(self, interval=40)
            timer.timeout.connect(self._on_tick)
            timer.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            tone = theme.colour(theme.TONES.get(self._status, "muted"))
            strokes = _STROKES.get(self._status, ())
            circle = QRectF(1.5, 1.5, _GRID - 3, _GRID - 3)
            painter.setPen(QPen(tone, 2, c=Qt.PenCapStyle.RoundCap))
            if self._status == "running":
                painter.drawArc(circle, -self._angle * 16, 270 * 16)
                return
            painter.setBrush(tone if strokes else Qt.BrushStyle.NoBrush)
            painter.drawEllipse(circle)
            painter.setPen(QPen(theme.colour("card"), 2.2, c=Qt.PenCapStyle.RoundCap))
            for stroke in strokes:
                painter.drawLine(QLineF(*stroke))

    def _on_tick(self) -> None:
        self._angle = (self._angle + 12) % 360
        self.update()
