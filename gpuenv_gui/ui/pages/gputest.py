"""The GPU test, its steps turning green or red as they run, beside the GPU's sensors."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from gpuenv_gui.i18n.language import current_language
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.results import TestOptions, TestStep
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.sensor_panel import SensorPanel
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import banner, button, column, fill_as_card, folded, label, lay_out_now, marked, row, swap

_ENDURANCE = TestOptions(repeat=120)


class GpuTestPage(Page):
    name = "test"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sensors = SensorPanel(session.side_jobs())
        self._steps = TestStepList()
        self._both = row(self._steps, self.sensors, stretch=(3, 2), spacing=12)
        self.kept.append(self._both)

    def refresh(self, arrived: bool) -> None:
        super().refresh(arrived)
        if self.session.activity and not arrived:  # a whole new page would stall the window for too long
            lay_out_now()

    def content(self) -> Iterator[QWidget]:
        session, result = self.session, self.session.result
        problems = without_notes(result.findings) if result else []
        cards = self.cards(problems)
        self.sensors.setVisible(not session.opened)
        self.sensors.redraw()  # the language may be another
        if session.opened and (saved := session.opened.report.test) and saved.python:
            yield label(saved.python, "muted")
        if result:
            yield banner("passed" if result.passed else "failed", result.verdict)
        elif session.activity:
            yield label(tr("The GPU is computing, and its answers are being checked. A first run can take minutes."))
            self.sensors.start()
        if result and cards and not result.passed:
            yield cards.pop(0)
            if not session.opened:
                yield self._next_step(problems[0])
        self._steps.show_steps(session.steps, running=bool(session.activity))
        yield self._both
        yield from cards
        computes = result and any(step.name == "kernel" and step.status == "passed" for step in result.steps)
        if computes and not session.opened:
            longer = button(tr("Test for two minutes"), lambda: session.test(options=_ENDURANCE))
            about = label(tr("For faults that come and go. It stops if the GPU gets too hot."), "muted")
            yield row(longer, about, stretch=1)

    def primary(self) -> Action:
        if self.session.opened:
            return Action(
                tr("See what is wrong"), (lambda: self.session.go("problems")) if self.session.problems else None
            )
        return Action(tr("Finish"), None if self.session.activity else lambda: self.session.go("done"))

    def secondary(self) -> Action | None:
        if self.session.opened:
            return None
        if self.session.activity:
            return Action(tr("Stop"), self._stop)
        return Action(tr("Test again"), self.session.test)

    def back(self) -> Action:
        return self.back_to("stack")

    def _next_step(self, cause: Finding) -> QWidget:
        """Return the next step. A repair is offered only for this very cause, or it would pass for its cure."""
        session = self.session
        checked = session.diagnosis.findings if session.diagnosis else ()
        if session.can_repair and any(
            (finding.code, finding.python) == (cause.code, session.python) for finding in checked
        ):
            way = button(tr("Fix this"), session.make_plan)
            about = tr("You will see a plan. Nothing changes until you agree to it.")
        elif cause.code == "not-checked":
            way = button(tr("Save report…"), session.report_asked.emit)
            about = tr("A report holds what the failed step printed. Send it to whoever helps you.")
        else:
            way = button(tr("See what is wrong"), lambda: session.go("problems"))
            about = tr("This takes steps of your own. The page “Problems” keeps them, with all else that was found.")
        return row(way, label(about, "muted"), stretch=1)

    def _stop(self) -> None:
        self.session.jobs.cancel()
        self.sensors.stop()


class TestStepList(QFrame):
    """Lists the test's steps. Only one that has changed is drawn again, so what the user has unfolded stays open."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: list[tuple[object, QWidget]] = []
        self._layout = fill_as_card(self, spacing=12)

    def show_steps(self, steps: Sequence[TestStep], *, running: bool) -> None:
        old, self._shown = self._shown, []
        for position, step in enumerate(steps):
            stopped = not running and step.status in ("waiting", "running")
            state = step, stopped, current_language()
            if position < len(old) and old[position][0] == state:
                self._shown.append(old[position])
            else:
                self._shown.append((state, _step(step, stopped)))
        swap(self._layout, [widget for _, widget in old], [widget for _, widget in self._shown])


def _step(step: TestStep, stopped: bool) -> QWidget:
    status = "skipped" if stopped else step.status
    word = label(wording.status_name(status), "muted", wrap=False)
    word.setAlignment(Qt.AlignmentFlag.AlignTop)
    parts = [row(label(step.title, "strong"), word, stretch=0)]
    parts += [
        label(line, "muted") for line in ([tr("Stopped before its end.")] if stopped else wording.step_lines(step))
    ]
    for title, text in (
        (tr("What it printed"), step.output),
        (tr("Libraries that it loaded"), "\n".join(str(wording.loaded_library(library)) for library in step.libraries)),
    ):
        if text:
            parts.append(folded(title, copyable(text, title)))
    return marked(status, column(*parts, spacing=1))
