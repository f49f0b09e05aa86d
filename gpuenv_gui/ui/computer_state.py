"""What is known of the computer that the pages show: this one, or an opened report's."""

import contextlib
from typing import NamedTuple

from PySide6.QtCore import QObject

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.undo import last_repair
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.report import OpenedReport, SavedLog, SavedTest
from gpuenv_gui.model.results import TestResult, TestStep
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.operations.check import can_repair


class _Shown(NamedTuple):
    """What the pages show of one computer."""

    diagnosis: Diagnosis | None
    python: str | None
    result: TestResult | None
    tested: tuple[Diagnosis | None, str | None]
    log: SavedLog | None


class ComputerState(QObject):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._repairable: tuple[Diagnosis | None, Environment | None, bool] = None, None, False
        self.diagnosis: Diagnosis | None = None
        self.python: str | None = None
        self.steps: tuple[TestStep, ...] = ()
        self.result: TestResult | None = None
        self._tested: tuple[Diagnosis | None, str | None] = None, None
        self.host = host
        self.log: SavedLog | None = None  # the one that was last explained
        self.opened: OpenedReport | None = None  # while it is set, the diagnosis and the results are the report's
        self._own: _Shown | None = None  # this computer's, meanwhile

    @property
    def environments(self) -> list[Environment]:
        found = self.diagnosis.snapshot.environments if self.diagnosis else ()
        return sorted(found, key=lambda environment: not environment.gpu_users)

    @property
    def environment(self) -> Environment | None:
        return next((environment for environment in self.environments if environment.python == self.python), None)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings to show. They include the GPU test's until there is another check or another environment."""
        if self.result and self._result_is_current:
            return self.result.findings
        return self.diagnosis.findings_for(self.python) if self.diagnosis else ()

    @property
    def problems(self) -> list[Finding]:
        return without_notes(self.findings)

    @property
    def can_repair(self) -> bool:
        """Whether there is a repair to plan. It is cached, since every page asks and the answer may take a solver."""
        if self.opened or self.environment is None:
            return False
        if self._known_repairable is None:
            self._keep_repairable(*self.current(), can_repair(*self.current()))
        return bool(self._known_repairable)

    @property
    def _known_repairable(self) -> bool | None:
        diagnosis, environment, answer = self._repairable
        return answer if diagnosis is self.diagnosis and environment is self.environment else None

    def _keep_repairable(self, diagnosis: Diagnosis, environment: Environment, answer: bool) -> None:
        self._repairable = diagnosis, environment, answer

    @property
    def last_repair(self) -> Journal | None:
        with contextlib.suppress(Failure):
            if self.environment and self.environment.prefix and not self.opened:
                return last_repair(self.host, self.environment)
        return None

    @property
    def saved_test(self) -> SavedTest | None:
        """The GPU test's result for a report, unless the environment has been checked again since."""
        return SavedTest(self.python, self.result) if self.result and self._result_is_current else None

    @property
    def _result_is_current(self) -> bool:
        return self._tested[0] is self.diagnosis and self._tested[1] == self.python

    def current(self) -> tuple[Diagnosis, Environment]:
        assert self.diagnosis is not None
        assert self.environment is not None
        return self.diagnosis, self.environment

    def _enter_report(self, opened: OpenedReport) -> None:
        self._own = self._own or _Shown(self.diagnosis, self.python, self.result, self._tested, self.log)
        tested = opened.diagnosis, opened.report.test.python if opened.report.test else None
        self._switch(opened, _Shown(opened.diagnosis, opened.python, opened.result, tested, None))

    def _leave_report(self) -> None:
        assert self._own is not None
        self._switch(None, self._own)
        self._own = None

    def _switch(self, opened: OpenedReport | None, shown: _Shown) -> None:
        self.opened, self.steps = opened, shown.result.steps if shown.result else ()
        self.diagnosis, self.python, self.result, self._tested, self.log = shown
