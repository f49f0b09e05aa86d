"""The GPU test, its steps turning green or red as they run, beside the GPU's sensors."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.results import TestOptions
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.gputest_steps import TestStepList
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.sensor_panel import SensorPanel
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import banner, button, label, lay_out_now, row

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
                yield self._way_on(problems[0])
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

    def _way_on(self, cause: Finding) -> QWidget:
        """A plan for some other fault would pass for the cure of this one."""
        session = self.session
        checked = session.diagnosis.findings if session.diagnosis else ()
        if session.can_repair and any((each.code, each.python) == (cause.code, session.python) for each in checked):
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
