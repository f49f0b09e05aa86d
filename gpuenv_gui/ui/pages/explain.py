"""Explaining an error: pasted, dropped or opened."""

import os
from collections.abc import Callable, Iterator

from PySide6.QtWidgets import QFileDialog, QProgressBar, QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.actions import Subcommand, with_button_names
from gpuenv_gui.model.explanation import Explanation, fact_name
from gpuenv_gui.model.finding import Diagnosis, root_causes, without_notes
from gpuenv_gui.model.report_wording import SYSTEM_TITLES
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations import explain as logs
from gpuenv_gui.operations.explain import Excerpt
from gpuenv_gui.operations.report import is_page, is_report
from gpuenv_gui.operations.reporting import saved_log
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.log_view import marked_log
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import PasteBox
from gpuenv_gui.ui.widgets import banner, busy, column, grid, label

_STEPS = 1000
_TITLES = {**FRAMEWORK_TITLES, **SYSTEM_TITLES}


class ExplainPage(Page):
    name = "explain"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.explanation: Explanation | None = None
        self._log: Excerpt | None = None
        self._pasted = False  # so that Back leads to its text
        self._checked = False  # against this computer, or the report's
        self._own: tuple[Explanation | None, Excerpt | None, bool] | None = None  # while a report is open
        session.computer_changed.connect(self._on_computer_changed)
        self.box = PasteBox()
        self.box.file_given.connect(self.open_file)
        self.box.long_text_given.connect(self._explain_text)
        self.bar = QProgressBar(textVisible=False)
        set_words(self.bar, accessibleName=msg("Reading the log"))
        self.kept += [self.box, self.bar]
        self._on_computer_changed()

    def open_file(self, path: str) -> None:
        if os.path.isdir(path) or is_report(path) or is_page(path):
            self.session.open_report(path)
        else:
            self._read(path, is_path=True)

    def refresh(self, arrived: bool) -> None:
        if arrived and self.session.opened and not (self.explanation or self.session.activity):
            self._on_computer_changed()  # the report's log can't be pasted again
        super().refresh(arrived)
        if self.box.isVisible():
            self.box.setFocus()

    def field(self) -> QWidget | None:
        return self.box if self.box.isVisible() else None

    def content(self) -> Iterator[QWidget]:
        if self.session.activity == "explain":
            yield busy(tr("Looking at this computer…") if self._log else tr("Reading the log…"))
            yield self.bar
        elif self.explanation is None:
            yield label(
                tr(
                    "Paste everything that was printed, not only the last line. If you know your GPU and framework, "
                    "add a line such as “RTX 3090, TensorFlow 2.10”."
                )
            )
            yield self.box
            yield label(tr("The text stays on this computer."), "muted")
        else:
            yield from self._answer(self.explanation)

    def primary(self) -> Action | None:
        if self.session.activity == "explain":
            return None
        if self.explanation is None:
            return Action(tr("Explain it"), lambda: self._explain_text(self.box.toPlainText()))
        if self.session.opened and self._checked:
            return Action(tr("See that computer"), lambda: self.session.go("stack"))
        if self.session.opened:
            return Action(tr("Check it against the report"), self._check_here)
        if self._checked:
            return Action(tr("See this computer's environments"), lambda: self.session.go("stack"))
        return Action(tr("Check it against this computer"), self._check_here)

    def secondary(self) -> Action | None:
        if self.session.activity == "explain":
            return Action(tr("Stop"), self.session.jobs.cancel)
        return Action(tr("Open a file…"), self._choose_file)

    def back(self) -> Action | None:
        if self.session.activity == "explain":
            return None
        return Action(tr("Back"), self._edit) if self.explanation else self.back_to("start")

    def follow(self, subcommand: Subcommand) -> None:
        """Check the log itself first, so that a repair is for its fault and its environment."""
        if subcommand.name in ("check", "fix") and not self._checked:
            self._check_here()
        else:
            super().follow(subcommand)

    def _answer(self, explanation: Explanation) -> Iterator[QWidget]:
        if not (explanation.verdict == "cause" and explanation.certain):
            yield banner("ok" if explanation.verdict == "harmless" else "warning", explanation.summary)
        if explanation.question:
            question = explanation.question if self.session.opened else with_button_names(explanation.question)[0]
            yield banner("info", tr("To settle it: {question}", question=question))
            if self._pasted and not self._checked:
                yield label(tr("If you know, press Back and add the answer to the text."), "muted")
        leading = max(len(root_causes(explanation.findings)), int(explanation.certain))
        cards = self.cards(explanation.findings)
        yield from cards[:leading]
        if not (self._checked or self.session.opened) and explanation.verdict != "harmless":
            yield label(tr("Did this happen here? Check it against this computer, which may offer a repair."), "muted")
        yield marked_log(explanation)
        yield from cards[leading:]
        if explanation.facts:
            yield _facts(explanation)

    def _on_computer_changed(self) -> None:
        if opened := self.session.opened:
            self._own = self._own or (self.explanation, self._log, self._checked)
            self.explanation, self._log, self._checked = opened.explanation, None, True
        elif self._own:
            (self.explanation, self._log, self._checked), self._own = self._own, None

    def _edit(self) -> None:
        self.explanation = self._log = self.session.log = None
        self.session.go("explain")

    def _choose_file(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, tr("Open a log"))
        if path:
            self.open_file(path)

    def _explain_text(self, text: str) -> None:
        self._read(text, is_path=False)

    def _read(self, source: str, *, is_path: bool) -> None:
        def work(host: Host, report: Report) -> tuple[Excerpt, Explanation]:
            read: Callable[..., Excerpt] = logs.read_file if is_path else logs.read_text
            log = read(host, source, lambda done, total: report(done * _STEPS // total if total else 0))
            explanation = logs.explain(log)
            host.cancel.check()
            return log, explanation

        def on_result(result: tuple[Excerpt, Explanation]) -> None:
            self._log, self.explanation = result
            self.session.log = saved_log(self._log, checked=False, python=None)

        self.explanation, self._log, self._checked = None, None, False
        self._pasted = source == self.box.toPlainText()
        self.session.log = None
        self.bar.setRange(0, _STEPS)
        self.bar.setValue(0)
        self.session.start("explain", "explain", work, on_result, self.bar.setValue)

    def _check_here(self) -> None:
        session, log, earlier, chosen = self.session, self._log, self.explanation, self.session.python
        assert log is not None
        assert earlier is not None
        opened = session.opened

        def work(host: Host, _: Report) -> tuple[Diagnosis, str | None, Explanation]:
            diagnosis = opened.diagnosis if opened else session.check_everything(host)
            known = sorted(
                diagnosis.snapshot.environments, key=lambda found: (not found.gpu_users, found.python != chosen)
            )
            environment = logs.environment_of(earlier, known)
            return diagnosis, environment.python if environment else None, logs.explain(log, diagnosis, environment)

        def on_result(result: tuple[Diagnosis, str | None, Explanation]) -> None:
            diagnosis, python, self.explanation = result
            self._checked = True
            if opened:
                session.python = python
                return
            session.adopt(diagnosis, python)
            session.notice = (
                msg("Checked against this computer, and the environment of {path}", path=python)
                if python
                else msg("Checked against this computer.")
            )
            session.log = saved_log(log, checked=True, python=python)
            problems = without_notes(self.explanation.findings)
            elsewhere = any(problem.code == "environment-mismatch" and problem.python for problem in problems)
            # A plan for some other fault would pass for the answer to this log.
            if problems and problems[0].python and not elsewhere and session.can_repair:
                session.make_plan(msg("Found on this computer: {cause}.", cause=problems[0].title))

        self.bar.setRange(0, 0)
        session.start("explain", "explain", work, on_result)


def _facts(explanation: Explanation) -> QWidget:
    holder, cells = grid(0, 1)
    for line, (key, value) in enumerate(explanation.facts.items()):
        cells.addWidget(label(fact_name(key), "muted", wrap=False), line, 0)
        cells.addWidget(label(_TITLES.get(value, value)), line, 1)
    return column(label(tr("Read from the text"), "strong"), holder, spacing=4)
