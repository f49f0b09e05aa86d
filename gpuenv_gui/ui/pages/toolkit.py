"""Gives an environment the CUDA compiler. The network is used only once the user asks for a plan."""

from collections.abc import Callable, Iterator
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QWidget

from gpuenv_gui import operations
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import toolkit_wording as wording
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.text import Text, msg, paragraph, printable, tr
from gpuenv_gui.model.toolkit import StoredToolkit, ToolkitPlan, ToolkitResult
from gpuenv_gui.model.wording import recovered
from gpuenv_gui.operations import toolkit as calls
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.pages.toolkit_parts import ArchiveMeter, SourceCard, plan_card, result_cards, stored_card
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import banner, busy, choice_box, label, row

Stored = tuple[list[StoredToolkit], int]


class ToolkitPage(Page):
    name = "toolkit"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.chooser = choice_box(msg("Python environment"), shrinks=True)
        self.chooser.activated.connect(lambda: session.select(self.chooser.currentData()))
        self._choice = row(label(msg("Environment"), wrap=False), self.chooser, stretch=1)
        self.source, self._meter = SourceCard(), ArchiveMeter()
        self.consent = set_words(QCheckBox(), text=msg("I accept this licence"))
        self.consent.clicked.connect(lambda: session.changed.emit())
        self.kept += [self._choice, self.source, self._meter.card, self.consent]
        self._assessed: tuple[str | None] | None = None  # the environment that the page is about, once it has looked
        self._plan: ToolkitPlan | None = None
        self._detailed: ToolkitPlan | None = None  # with its archives and licence
        self._licence: QWidget | None = None
        self._done: tuple[ToolkitPlan, ToolkitResult] | None = None
        self._stored: Stored = [], 0

    def refresh(self, arrived: bool) -> None:
        if arrived or self._assessed != (self.session.python,):
            self._assessed = self._plan = self._detailed = self._done = None
            QTimer.singleShot(0, self, self._assess_when_free)  # not now: starting work refreshes the window
        self.chooser.clear()
        for environment in self.session.environments:
            titles = ", ".join(framework.title for framework in environment.frameworks)
            self.chooser.addItem(
                printable(f"{titles} · {environment.python}" if titles else environment.python), environment.python
            )
        self.chooser.setCurrentIndex(self.chooser.findData(self.session.python))
        self.chooser.setEnabled(not self.session.activity)
        super().refresh(arrived)

    def content(self) -> Iterator[QWidget]:
        if self.session.environments:
            yield self._choice
        if self.session.activity == "toolkit":
            yield self._meter.card
        elif self._assessed is None:
            yield busy(tr("Looking at this computer…"))
        elif self._detailed and self._licence:
            yield plan_card(self._detailed)
            yield from (banner("warning", warning) for warning in self._detailed.warnings)
            yield from (self._licence, self.consent)
        else:
            yield from result_cards(*self._done, self) if self._done else self._assessment()
            if any(self._stored):
                yield stored_card(*self._stored, self._ask_to_remove)

    def primary(self) -> Action | None:
        plan, detailed = self._plan, self._detailed
        if self.session.activity or self._done or self.session.environment is None:
            return None
        if detailed:
            return Action(tr("Install"), (lambda: self._carry_out(detailed)) if self.consent.isChecked() else None)
        if plan is None:
            return Action(tr("Try again"), self._assess) if self._assessed else None
        if plan.verdict == "install":
            return Action(tr("Plan CUDA {cuda}", cuda=plan.cuda), lambda: self._look_up(plan))
        text = {"tie": tr("Use that toolkit"), "recover": tr("Reverse it")}.get(plan.verdict)
        return Action(text, lambda: self._carry_out(plan)) if text else None

    def secondary(self) -> Action | None:
        if self.session.activity == "toolkit":
            return self.cancel_action()
        if self._plan and self._plan.verdict == "not-needed" and (cuda := self._plan.cuda):
            return Action(tr("I compile CUDA code myself"), lambda: self._assess(cuda))
        return self.undo_action() if self._done else None

    def back(self) -> Action | None:
        if self.session.activity == "toolkit":
            return None
        return Action(tr("Back"), self._drop_details) if self._detailed else self.back_to("start")

    def _assessment(self) -> Iterator[QWidget]:
        yield label(tr("The toolkit holds nvcc, which compiles CUDA code. Most people never need it."), "muted")
        if self.session.environment is None:
            yield banner("info", tr("No Python environment was found. Set one up, or pick its folder in step 2."))
        if plan := self._plan:
            yield banner("info" if plan.changes_something else "ok", paragraph(plan.reasons))
            yield from (banner("warning", warning) for warning in plan.warnings)
            if plan.changes_something:
                yield self.source if plan.verdict == "install" else plan_card(plan)

    def _drop_details(self) -> None:
        self._detailed = None
        self.session.changed.emit()

    def _assess_when_free(self) -> None:
        if self._assessed is None and self.session.page == self.name and not self.session.activity:
            self._assess()

    def _assess(
        self, cuda: str | None = None, notice: Text | None = None, first: Callable[[Host], None] | None = None
    ) -> None:
        diagnosis, environment = self.session.diagnosis, self.session.environment
        self._assessed, self._plan, self._detailed, self._done = (self.session.python,), None, None, None

        def work(host: Host, report: Report) -> tuple[Diagnosis | None, ToolkitPlan | None]:
            if first:
                first(host)
            report((calls.stored(host), calls.leftover_bytes(host)))
            if diagnosis is None or environment is None:
                return diagnosis, None
            fresh = operations.recheck(host, diagnosis, environment)
            return fresh, calls.assess(host, fresh, fresh.environment(environment.python), cuda)

        def on_result(result: tuple[Diagnosis | None, ToolkitPlan | None]) -> None:
            self.session.diagnosis, self._plan = result
            self.session.notice = notice

        self._start(msg("Looking at this environment"), work, on_result, self._keep_stored)

    def _look_up(self, plan: ToolkitPlan) -> None:
        diagnosis, options = self.session.diagnosis, self.source.options
        assert diagnosis is not None

        def work(host: Host, _: Report) -> ToolkitPlan:
            return calls.look_up(host, diagnosis, plan, options)

        def on_result(detailed: ToolkitPlan) -> None:
            self._detailed = detailed
            self.consent.setChecked(False)
            if self._licence:
                self._licence.deleteLater()
                self.kept.remove(self._licence)
            self._licence = text_box(wording.licence_text(detailed), msg("NVIDIA's licence"), 11)
            self.kept.append(self._licence)

        self._start(msg("Fetching the list of files and the licence"), work, on_result)

    def _carry_out(self, plan: ToolkitPlan) -> None:
        diagnosis, self._detailed = self.session.diagnosis, None
        assert diagnosis is not None

        def work(host: Host, report: Report) -> tuple[ToolkitResult, Stored]:
            return calls.carry_out(host, diagnosis, plan, report), (calls.stored(host), calls.leftover_bytes(host))

        def on_result(outcome: tuple[ToolkitResult, Stored]) -> None:
            result, self._stored = outcome
            self.session.diagnosis, self._plan, self._done = result.diagnosis, None, (plan, result)
            if plan.verdict == "recover":
                self._assess(notice=recovered())

        self._start(msg("Getting ready"), work, on_result, self._meter.show)

    def _ask_to_remove(self, toolkits: list[StoredToolkit]) -> None:
        def remove(host: Host) -> None:
            calls.remove(host, toolkits)

        def go_ahead() -> None:
            self._assess(notice=msg("Removed."), first=remove)

        if toolkits:
            lines = (line for toolkit in toolkits for line in wording.removal(toolkit))
            self.ask(lines, Action(tr("Remove"), go_ahead), tr("Keep it"))
        else:
            go_ahead()

    def _keep_stored(self, stored: Stored) -> None:
        self._stored = stored

    def _start(
        self, title: Text, work: Callable[[Host, Report], Any], on_result: Report, on_report: Report = lambda _: None
    ) -> None:
        self._meter.reset(title)
        self.session.start("toolkit", "toolkit", work, on_result, on_report)
