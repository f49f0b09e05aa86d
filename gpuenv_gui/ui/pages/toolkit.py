"""Gives an environment the CUDA compiler. The network is used only once the user asks for a plan."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.text import Text, msg, paragraph, printable, tr
from gpuenv_gui.model.toolkit import StoredToolkit, ToolkitPlan, ToolkitResult
from gpuenv_gui.operations import toolkit
from gpuenv_gui.operations.check import recheck
from gpuenv_gui.operations.operation import PlanView, recovered_notice
from gpuenv_gui.ui.flow import Flow
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.licence import LicenceBox
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.pages.toolkit_parts import ArchiveMeter, SourceCard, result_cards, stored_card
from gpuenv_gui.ui.plan_view import plan_widgets
from gpuenv_gui.ui.session import Session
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
        self._flow: Flow[ToolkitPlan, ToolkitResult] = Flow(
            partial(session.start, "toolkit", self.name), self.source.options, self._look_up, self._on_applied
        )
        self._flow.display = self._meter
        self.licence = LicenceBox(self._flow, session.changed.emit)
        self.kept += [self._choice, self.source, self._meter.card, self.licence]
        self._assessed: tuple[str | None] | None = None  # the environment that the page is about, once it has looked
        self._plan: ToolkitPlan | None = None  # as far as it can be made without the network
        self._done: tuple[ToolkitPlan, ToolkitResult] | None = None
        self._stored: Stored = [], 0

    @property
    def _detailed(self) -> PlanView[ToolkitPlan] | None:
        """Return the plan with its archives and licence, while it waits for consent."""
        return None if self._flow.applying else self._flow.view

    def refresh(self, arrived: bool) -> None:
        if arrived or self._assessed != (self.session.python,):
            self._assessed = self._plan = self._done = None
            self._flow.clear()
            QTimer.singleShot(0, self, self._assess_when_free)  # not now: starting work refreshes the window
        self.chooser.clear()
        for environment in self.session.environments:
            names = [environment.application, str(wording.gpu_software(environment)), environment.python]
            self.chooser.addItem(printable(" · ".join(filter(None, names))), environment.python)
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
        elif view := self._detailed:
            yield from plan_widgets(view, self.cards)
            if view.licence:
                yield self.licence.showing(view.licence)
        else:
            yield from result_cards(*self._done, self) if self._done else self._assessment()
            if any(self._stored):
                yield stored_card(*self._stored, self._ask_to_remove)

    def primary(self) -> Action | None:
        plan, detailed = self._plan, self._detailed
        if self.session.activity or self._done or self.session.environment is None:
            return None
        if detailed:
            return Action(tr("Install"), self._flow.apply if self._flow.may_apply else None)
        if plan is None:
            return Action(tr("Try again"), self._assess) if self._assessed else None
        if plan.verdict == "install":
            return Action(tr("Plan CUDA {cuda}", cuda=plan.cuda), self._look_up)
        text = {"tie": tr("Use that toolkit"), "recover": tr("Reverse it")}.get(plan.verdict)
        return Action(text, lambda: self._apply_assessed(plan)) if text else None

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
            if plan.verdict in ("tie", "recover"):
                yield from plan_widgets(toolkit.view_of(plan), self.cards)
            else:
                yield from (banner("warning", warning) for warning in plan.warnings)
            if plan.verdict == "install":
                yield self.source

    def _drop_details(self) -> None:
        self._flow.clear()
        self.session.changed.emit()

    def _assess_when_free(self) -> None:
        if self._assessed is None and self.session.page == self.name and not self.session.activity:
            self._assess()

    def _assess(
        self, cuda: str | None = None, notice: Text | None = None, first: Callable[[Host], None] | None = None
    ) -> None:
        diagnosis, environment = self.session.diagnosis, self.session.environment
        self._assessed = (self.session.python,)
        self._plan = self._done = None
        self._flow.clear()

        def work(host: Host, report: Report) -> tuple[Diagnosis | None, ToolkitPlan | None]:
            if first:
                first(host)
            report(_read_store(host))
            if diagnosis is None or environment is None:
                return diagnosis, None
            fresh = recheck(host, diagnosis, environment)
            return fresh, toolkit.assess(host, fresh, fresh.environment(environment.python), cuda)

        def on_result(result: tuple[Diagnosis | None, ToolkitPlan | None]) -> None:
            self.session.diagnosis, self._plan = result
            self.session.notice = notice

        self._meter.reset(msg("Looking at this environment"))
        self.session.start("toolkit", self.name, work, on_result, self._keep_stored)

    def _operation(self) -> toolkit.ProvideToolkit:
        diagnosis, environment = self.session.current()
        address = self.source.address.text().strip() or None
        return toolkit.ProvideToolkit(diagnosis, environment.python, address=address, assessed=self._plan)

    def _look_up(self) -> None:
        operation = self._operation()
        self._flow.plan(lambda *_: operation, msg("Fetching the list of files and the licence"))

    def _apply_assessed(self, plan: ToolkitPlan) -> None:
        self._flow.offer(self._operation(), toolkit.view_of(plan))
        self._flow.apply()

    def _on_applied(self, plan: ToolkitPlan, result: ToolkitResult) -> None:
        self.session.diagnosis, self._plan, self._done = result.diagnosis, None, (plan, result)
        if plan.verdict == "recover":
            self._assess(notice=recovered_notice())
        else:
            self.session.start("toolkit", self.name, lambda host, _: _read_store(host), self._keep_stored)

    def _ask_to_remove(self, toolkits: list[StoredToolkit]) -> None:
        def remove(host: Host) -> None:
            toolkit.remove(host, toolkits)

        def go_ahead() -> None:
            self._assess(notice=msg("Removed."), first=remove)

        if toolkits:
            lines = (line for stored in toolkits for line in toolkit.removal_lines(stored))
            self.ask(lines, Action(tr("Remove"), go_ahead), tr("Keep it"))
        else:
            go_ahead()

    def _keep_stored(self, stored: Stored) -> None:
        self._stored = stored


def _read_store(host: Host) -> Stored:
    return toolkit.stored(host), toolkit.leftover_bytes(host)
