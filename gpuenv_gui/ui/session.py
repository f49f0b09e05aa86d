"""Where the user is in the wizard, and the work that is running. Pages read this and call its methods."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from msgspec.structs import replace
from PySide6.QtCore import QTimer, Signal

from gpuenv_gui.gputest.runner import run_test
from gpuenv_gui.gputest.steps import planned_steps
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import report_wording
from gpuenv_gui.model.conda import CondaClone
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.results import TestOptions, TestResult, TestStep
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.check import can_repair, check, include, recheck
from gpuenv_gui.operations.fix import Fix
from gpuenv_gui.operations.history import recover_interrupted, undo
from gpuenv_gui.operations.operation import recovered_notice
from gpuenv_gui.operations.report import open_report
from gpuenv_gui.ui.computer_state import ComputerState
from gpuenv_gui.ui.flow import Flow
from gpuenv_gui.ui.jobs import Jobs, Report
from gpuenv_gui.ui.page_names import PAGES, PageName

T = TypeVar("T")
Activity = Literal[
    "scan", "plan", "install", "test", "undo", "explain", "setup", "toolkit", "history", "pack", "report"
]
_READ_ONLY = ("explain", "report")  # all that may run while a report is open


class Session(ComputerState):
    """Signals:
    changed: the page, or anything that it shows, is different.
    setup_asked: another page wants a new environment, and gives the SetupRequest.
    folder_given: a folder was named or dropped where a report could be.
    setup_resumed: the user goes on with the SetupRequest that was waiting.
    report_asked: the user wants to save a report.
    computer_changed: a report was opened or closed.
    """

    changed = Signal()
    setup_asked = Signal(object)
    folder_given = Signal(str)
    setup_resumed = Signal(object)
    report_asked = Signal()
    computer_changed = Signal()

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.jobs = Jobs(host, self)
        self._redraw_timer = QTimer(self, singleShot=True, interval=50)  # draws a burst of changes once
        self._redraw_timer.timeout.connect(self.changed)
        self.changed.connect(self._redraw_timer.stop)
        self._repairable_jobs = self.side_jobs()
        self.page: PageName = "start"
        self.options = IndexOptions()  # where packages come from
        self.activity: Activity | None = None
        self.stopping = False  # the user has cancelled the activity
        self.failure: Failure | None = None
        self.notice: Text | None = None
        self._picked: list[str] = []
        self._scanning_for: str | None = None
        self._scan_owed = False  # other work has cut a scan short
        self._recovered: Text | None = None  # kept until a scan gets far enough to show it
        self._started: Activity | None = None  # the latest, also once it has ended
        self._fix: Fix | None = None
        self.clones: dict[str, CondaClone] = {}  # those that were made here, by their interpreters
        self.repair: Flow[Plan, Diagnosis] = Flow(
            partial(self.start, "plan", "plan"),
            lambda: self.options,
            self.make_plan,
            self._on_repaired,
            start_applying=partial(self.start, "install", "install"),
        )
        self.computer_changed.connect(self.repair.clear)

    @property
    def plan(self) -> Plan | None:
        return self.repair.view.details if self.repair.view else None

    @property
    def can_leave(self) -> bool:
        """Return whether what is running may be dropped for something else."""
        return self.activity in (None, "scan", "plan", "test", "report")

    def can_show(self, page: PageName) -> bool:
        return PAGES[page].scope in ("both", "report" if self.opened else "local")

    def tell(self, outcome: Text | Failure) -> None:
        """Show a notice or a failure at the top of the page."""
        self.failure, self.notice = (outcome, None) if isinstance(outcome, Failure) else (None, outcome)
        self.changed.emit()

    def stop(self) -> None:
        self.stopping = True
        self.jobs.cancel()
        self.changed.emit()

    def side_jobs(self) -> Jobs:
        """Return a queue for work that goes on beside the activity, and neither cancels it nor is cancelled by it."""
        return Jobs(self.host, self)

    def think_ahead(self) -> None:
        """Work out `can_repair` off the window's thread, before a page asks."""
        diagnosis, environment = self.diagnosis, self.environment
        if diagnosis and environment and self.problems and not self.opened and self._known_repairable is None:
            self._repairable_jobs.start(
                lambda *_: can_repair(diagnosis, environment),
                lambda answer: self._keep_repairable(diagnosis, environment, answer),
                lambda _: None,  # the page will ask again, and meet the error itself
            )

    def end_all_work(self) -> None:
        for jobs in self.findChildren(Jobs):
            jobs.cancel_and_wait()

    def open_report(self, path: str) -> None:
        if os.path.isdir(path):
            self.folder_given.emit(path)
        else:
            self.start("report", "start", lambda host, _: open_report(path), self.show_report)

    def show_report(self, opened: OpenedReport) -> None:
        """Make the pages show the report's computer."""
        self._enter_report(opened)
        self.computer_changed.emit()
        self.page, self.failure, self.notice = "stack", None, report_wording.rediagnosed(opened)
        self.changed.emit()

    def close_report(self) -> None:
        if self.opened:
            self.jobs.abandon()
            self._leave_report()
            self.computer_changed.emit()
            self.activity = self.failure = self.notice = None
            self._scan_owed |= self.diagnosis is None
            self.go("start")

    def go(self, page: PageName) -> None:
        if self.activity in ("plan", "test", "report"):
            self.jobs.abandon()
            self.activity = None
        if self.page != "start" or self._started != "scan":  # the scan may have failed while that page was shown
            self.failure = self.notice = None
        self.page = page
        scan_owed = self._scan_owed and not self.opened
        if scan_owed and self.activity is None and page in ("start", "stack", "toolkit", "history", "offline"):
            self._scan(self._scanning_for, page)
        else:
            self.changed.emit()

    def set_up(self, wanted: str = "", carry_from: str | None = None) -> None:
        """Open the set-up page. `wanted` is NAME or NAME==VERSION, as `gpuenv setup` takes it."""
        self.setup_asked.emit(SetupRequest(wanted, "", carry_from=carry_from))
        self.go("setup")

    def use_pack(self, folder: str | None) -> None:
        """Take packages from that folder alone, or with None from the network again."""
        self.options = replace(self.options, find_links=(folder,) if folder else (), offline=folder is not None)

    def select(self, python: str) -> None:
        self.python, self.failure, self.notice = python, None, None
        self.changed.emit()

    def scan(self, python: str | None = None) -> None:
        """Check everything again. `python` is a path that the user gave: it is added to the list, and selected."""
        self._scan(python, "start" if self.page == "start" else "stack")

    def check_everything(self, host: Host) -> Diagnosis:
        """Check every environment, including those that the user has picked. This runs on a job's thread."""
        diagnosis = check(host, everything=True)
        for earlier in tuple(self._picked):
            with contextlib.suppress(Failure):  # it may have been deleted since
                diagnosis, _ = include(host, diagnosis, earlier)
        return diagnosis

    def adopt(self, diagnosis: Diagnosis, python: str | None = None) -> None:
        """Keep a scan's result, and select that environment in it."""
        self.diagnosis, self._scan_owed = diagnosis, False
        if python:
            self.python = python
            self._picked.append(python)
        elif self.environment is None:
            self.python = next((environment.python for environment in self.environments), None)

    def _scan(self, python: str | None, page: PageName) -> None:
        first = self.diagnosis is None

        def work(host: Host, _: Report) -> tuple[Diagnosis, str | None, Failure | None]:
            if first:
                self._recovered = recover_interrupted(host) or self._recovered
            diagnosis = self.check_everything(host)
            try:
                return (*include(host, diagnosis, python), None) if python else (diagnosis, None, None)
            except Failure as failure:
                return diagnosis, None, failure

        def on_result(result: tuple[Diagnosis, str | None, Failure | None]) -> None:
            diagnosis, chosen, self.failure = result
            self.notice, self._recovered = self._recovered, None
            self.adopt(diagnosis, chosen)

        self._scanning_for = python
        self.start("scan", page, work, on_result)

    def make_plan(self, notice: Text | None = None, *, use: tuple[str, ...] = (), env_only: bool = False) -> None:
        """Plan the repair. What was chosen or rejected holds until the user leaves the repair's pages."""
        diagnosis, environment = self.current()
        earlier = self._fix if self.page in ("plan", "install") and self._fix else Fix(diagnosis, environment.python)
        fix = self._fix = dataclasses.replace(earlier, use=use or earlier.use, env_only=env_only or earlier.env_only)

        def prepare(host: Host, report: Report) -> Fix:
            fix.diagnosis = recheck(host, diagnosis, environment)
            report(fix.diagnosis)
            return fix

        self.repair.plan(prepare, notice=notice, on_report=self._keep_diagnosis)

    def _on_repaired(self, plan: Plan, after: Diagnosis) -> None:
        self.diagnosis = after
        if plan.recover:
            self.make_plan(recovered_notice())
        elif clone := plan.clone:
            self.clones[clone.python] = clone
            self.adopt(after, clone.python)
            self.test(msg("The clone {path} is made, and is selected. The original is as it was.", path=clone.folder))
        else:
            self.test(msg("The repair is installed."))

    def test(self, notice: Text | None = None, options: TestOptions | None = None) -> None:
        diagnosis, environment = self.diagnosis, self.environment
        assert diagnosis is not None
        self.result, self.steps = None, planned_steps(environment, options)

        def on_steps(steps: tuple[TestStep, ...]) -> None:
            self.steps = steps
            if not self._redraw_timer.isActive():
                self._redraw_timer.start()

        def on_result(result: TestResult) -> None:
            self.result, self.steps, self._tested = result, result.steps, (diagnosis, self.python)

        self.start(
            "test",
            "test",
            lambda host, report: run_test(host, diagnosis, environment, options or TestOptions(), report),
            on_result,
            on_steps,
            notice,
        )

    def undo(self, only: str | None = None) -> None:
        """Undo the latest repair. `only` is the id of the one that the user was asked about."""
        diagnosis, environment = self.current()

        def work(host: Host, _: Report) -> Diagnosis:
            undo(host, environment, only)
            return recheck(host, diagnosis, environment)

        def on_result(after: Diagnosis) -> None:
            self.diagnosis, self.notice = after, msg("The repair was undone.")

        self.start("undo", "stack", work, on_result)

    def _keep_diagnosis(self, diagnosis: Diagnosis) -> None:
        self.diagnosis = diagnosis

    def start(
        self,
        activity: Activity,
        page: PageName,
        work: Callable[[Host, Report], T],
        on_result: Callable[[T], None],
        on_report: Report = lambda _: None,
        notice: Text | None = None,
    ) -> None:
        """Show the page, and do the work off the window's thread. Whatever was running is cancelled."""

        def finish(result: T) -> None:
            self.activity = None
            on_result(result)
            if self.activity is None:  # else the work that followed has drawn its page
                self.changed.emit()

        def fail(failure: Failure) -> None:
            self.activity, self.failure = None, failure
            self.changed.emit()

        if self.opened and activity not in _READ_ONLY:  # its paths are a stranger's words
            self.tell(Failure(msg("That can't be done while a report is open. Close the report first.")))
            return
        self._started, self.stopping = activity, False
        if self.activity == "scan" or activity == "scan":
            self._scan_owed = activity != "scan"
        self.activity, self.page, self.failure, self.notice = activity, page, None, notice
        self.jobs.start(work, finish, fail, on_report)
        self.changed.emit()
