"""Live charts of a GPU's load, memory, temperature and power, and who else is using it."""

from collections import deque

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QHideEvent, QPainter, QPaintEvent, QPen, QPolygonF, QShowEvent
from PySide6.QtWidgets import QFrame, QWidget

from gpuenv_gui.gputest.watching import watch
from gpuenv_gui.model import sensors
from gpuenv_gui.model.sensors import Gauge, Reading
from gpuenv_gui.model.text import msg, nmsg, printable, tr
from gpuenv_gui.ui import theme
from gpuenv_gui.ui.jobs import Jobs
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.widgets import choice_box, column, fill_as_card, label, lay_out_now, row

_POINTS = 120  # a minute
_MOST_PROCESSES = 4


class Chart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.gauges: list[Gauge] = []
        self.setFixedHeight(self.fontMetrics().height() * 2 + 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.colour("page"))
        painter.drawRect(self.rect())
        top = max((max(gauge.top or 0, gauge.value or 0) for gauge in self.gauges), default=0) or 1
        width, height = self.width(), self.height()
        points = [
            QPointF(width * (1 - age / (_POINTS - 1)), height - 1 - (height - 2) * gauge.value / top)
            for age, gauge in enumerate(reversed(self.gauges))
            if gauge.value is not None
        ]
        if points:
            painter.setBrush(theme.colour("chosen"))
            painter.drawPolygon(QPolygonF([QPointF(points[0].x(), height), *points, QPointF(points[-1].x(), height)]))
            painter.setPen(QPen(theme.colour("accent"), 1.5))
            painter.drawPolyline(QPolygonF(points))


class SensorPanel(QFrame):
    """Reads the sensors while it is shown."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._history: deque[tuple[Reading, ...]] = deque(maxlen=_POINTS)
        self._watching = False
        self.choice = choice_box(msg("The GPU whose sensors are shown"), shrinks=True)
        self.choice.activated.connect(self.redraw)
        self._heading, self._notes = label("", "strong"), label("", "muted")
        blank = sensors.gauges(Reading(""))
        self.charts, self._figures = [Chart() for _ in blank], [label("", "strong", wrap=False) for _ in blank]
        self._gauges = column(
            *(
                column(row(label(gauge.title, "muted"), figure, stretch=0), chart, spacing=2)
                for gauge, figure, chart in zip(blank, self._figures, self.charts, strict=True)
            )
        )
        fill_as_card(self, self._heading, self.choice, self._gauges, self._notes)

    def start(self) -> None:
        if not self._watching:
            self._watching = True
            self._history.clear()
            self._jobs.start(watch, self._on_ended, self._on_ended, self._on_readings)
            self.redraw()

    def stop(self) -> None:
        self._jobs.cancel_and_wait()
        self._on_ended(None)

    def showEvent(self, event: QShowEvent) -> None:
        self.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.stop()

    def _on_readings(self, readings: tuple[Reading, ...]) -> None:
        if not self._history:
            self.choice.clear()
            self.choice.addItems([printable(reading.name) for reading in readings])
        self._history.append(readings)
        self.redraw()
        lay_out_now()

    def _on_ended(self, _: object) -> None:
        self._watching = False
        self.redraw()

    def redraw(self) -> None:
        series = [readings[self.choice.currentIndex()] for readings in self._history]
        several = bool(series) and self.choice.count() > 1
        self.choice.setVisible(several)
        self._gauges.setVisible(bool(series))
        set_words(self._heading, text=series[-1].name if series and not several else msg("Sensors"))
        if not series:
            note = tr("Waiting for the first reading…") if self._watching else tr("No sensor was read.")
            self._notes.setText(note)
            return
        over_time = zip(*map(sensors.gauges, series), strict=True)
        for chart, figure, gauges in zip(self.charts, self._figures, over_time, strict=True):
            chart.gauges = list(gauges)
            chart.setAccessibleName(f"{gauges[-1].title}: {gauges[-1].figure}")
            chart.setVisible(gauges[-1].value is not None)
            chart.update()
            figure.setText(str(gauges[-1].figure))
        self._notes.setText("\n".join(printable(str(line)) for line in self._notes_on(series[-1])))

    def _notes_on(self, reading: Reading) -> list[object]:
        processes = reading.processes or ()
        notes: list[object] = [] if self._watching else [tr("These readings are no longer live.")]
        notes += [*sensors.brake_sentences(reading.brakes or ()), sensors.others_heading(reading)]
        notes += [process.title for process in processes[:_MOST_PROCESSES]]
        if (rest := len(processes) - _MOST_PROCESSES) > 0:
            notes.append(nmsg("and {count} more", "and {count} more", rest))
        return notes
