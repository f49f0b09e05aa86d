"""“Save report”: a preview of exactly what would be saved. It leaves the page, and any work, as they are."""

import os

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, QStandardPaths, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QDialog, QFileDialog, QVBoxLayout, QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model import report_wording
from gpuenv_gui.model.errors import Cancelled, Failure
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.text import Text, printable, tr
from gpuenv_gui.operations import reporting
from gpuenv_gui.ui.jobs import Jobs, Report
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import banner, button, choice_box, from_left, label, named, row

UNLIMITED = 2**24 - 1  # Qt's largest size


class ReportDialog(QDialog):
    def __init__(self, session: Session, jobs: Jobs, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("body")
        self.setWindowTitle(tr("Save report"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, self._jobs = session, jobs
        self._made: OpenedReport | None = None
        self._seen_log: str | None = None  # the whole log, as the user agreed to include it
        self.form = choice_box(tr("The kind of file"))
        self.form.addItem(tr("Report, for this assistant to open (.json)"), "json")
        self.form.addItem(tr("Page, for any browser (.html)"), "html")
        self.form.addItem(tr("Summary, for a ticket or a chat (.md)"), "md")
        self.form.currentIndexChanged.connect(self._show)
        self.redact = self._option(tr("Hide names and secrets"), offered=True)
        self.with_log = self._option(tr("Include the log's key lines"), offered=session.log is not None)
        self.whole_log = self._option(tr("Include the whole log…"), offered=session.log is not None, ticked=False)
        self.with_others = self._option(tr("Include my other environments"), offered=len(session.environments) > 1)
        self._contents, self._privacy, self.status = label(""), label("", "muted"), label("", "strong")
        self._warning = label("", "strong")
        self.preview = text_box("", tr("Everything that the file will hold"), 4)
        self.preview.setMaximumHeight(UNLIMITED)
        self.copy = button(tr("Copy summary"), self._copy)
        self.save = named(button(tr("Save…"), self._save), "primary")
        self._lay_out()
        self.resize(parent.size() * 0.9)
        self.finished.connect(jobs.abandon)
        self._make()

    def _option(self, text: str, *, offered: bool, ticked: bool = True) -> QCheckBox:
        box = QCheckBox(text, self)
        box.setChecked(ticked)
        if self._session.opened or not offered:
            box.hide()
        box.toggled.connect(self._make)
        return box

    def _lay_out(self) -> None:
        close = button(tr("Close"), self.reject)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(22, 18, 22, 16)
        layout.setSpacing(8)
        layout.addWidget(row(label(tr("Save report"), "title"), self.form, stretch=0))
        layout.addWidget(label(tr("Send the file to whoever helps you. This assistant uploads nothing.")))
        layout.addWidget(from_left(self.redact, self.with_others, spacing=18))
        layout.addWidget(from_left(self.with_log, self.whole_log, spacing=18))
        for widget in (self._contents, self.preview, self._privacy, self._warning):
            layout.addWidget(widget, int(widget is self.preview))
        layout.addWidget(row(close, self.status, self.copy, self.save, stretch=1))
        self.save.setDefault(True)

    def _make(self) -> None:
        session = self._session
        if opened := session.opened:
            try:
                self._keep(
                    reporting.truncate_to_limits(replace(opened, report=replace(opened.report, python=session.python)))
                )
            except Failure as refusal:
                self._keep(None)
                self._fail(refusal)
            return
        diagnosis, chosen, test = session.diagnosis, session.python, session.saved_test
        log, redact = session.log if self.with_log.isChecked() else None, self.redact.isChecked()
        failure = session.failure.text if session.failure and not isinstance(session.failure, Cancelled) else None
        everything = self.with_others.isChecked()
        self.whole_log.setEnabled(log is not None and redact)  # with nothing hidden, the log is whole anyway
        hiding = {"redact": redact, "whole_log": self.whole_log.isChecked()}

        def work(host: Host, _: Report) -> OpenedReport:
            snapshot = (diagnosis or session.check_everything(host)).snapshot
            if not everything:
                snapshot = replace(snapshot, environments=tuple(e for e in snapshot.environments if e.python == chosen))
            return reporting.make_report(host, snapshot, chosen, log=log, test=test, failure=failure, **hiding)

        self._keep(None)  # so that what is saved is never older than the ticks
        self._jobs.start(work, self._keep, self._fail)

    def _keep(self, made: OpenedReport | None) -> None:
        is_whole = made and made.report.log and made.report.log.whole and not self._session.opened
        if made and made.explanation and is_whole and made.explanation.excerpt != self._seen_log:
            self._ask_about_the_log(made, made.explanation.excerpt)
            return
        self._made = made
        self._show()

    def _ask_about_the_log(self, made: OpenedReport, text: str) -> None:
        def on_answer(agreed: int) -> None:
            with QSignalBlocker(self.whole_log), QSignalBlocker(self.redact):
                self.whole_log.setChecked(bool(agreed))
                self.redact.setChecked(made.report.redacted or not agreed)
            if agreed:
                self._seen_log = text
                self._keep(made)
            else:
                self._make()

        question = WholeLogDialog(text, report_wording.privacy(made.report), self)
        question.finished.connect(on_answer)
        question.open()

    def _show(self) -> None:
        made, form = self._made, self.form.currentData()
        for action in (self.copy, self.save):
            action.setEnabled(made is not None)
        self.status.setText("" if made else tr("Making the report…"))
        text = reporting.written(made, form, for_reading=True) if made else ""
        self.preview.setPlainText("\n".join(map(printable, text.split("\n"))))
        self._scroll_to_the_log(form)
        held = report_wording.contents(made.report) if made and form != "md" else ()
        self._contents.setText("\n".join(f"•  {line}" for line in held))
        self._contents.setVisible(bool(self._contents.text()))
        self._show_privacy(made, form)

    def _scroll_to_the_log(self, form: reporting.Form) -> None:
        """Start at the log's lines, if there are any, since they most need looking through."""
        heading = '"passages": [' if form == "json" else tr("The log, with its lines marked")
        found = self.preview.document().find(heading)
        if not found.isNull():
            self.preview.verticalScrollBar().setValue(found.block().firstLineNumber())

    def _show_privacy(self, made: OpenedReport | None, form: reporting.Form) -> None:
        quiet: list[Text] = []
        loud: list[Text] = []
        if made:
            report = reporting.as_written(made.report, form)
            loud += report.left_out
            (loud if report.needs_care else quiet).append(report_wording.privacy(report))
        for widget, texts in ((self._privacy, quiet), (self._warning, loud)):
            widget.setText("\n".join(printable(str(text)) for text in texts))
            widget.setVisible(bool(texts))

    def _fail(self, failure: Failure) -> None:
        self.status.setText(printable(str(failure.text)))

    def _copy(self) -> None:
        assert self._made is not None
        QGuiApplication.clipboard().setText(reporting.written(self._made, "md"))
        self.form.setCurrentIndex(self.form.findData("md"))  # shows what was copied
        self.status.setText(tr("The summary is copied."))

    def _save(self) -> None:
        made, form = self._made, self.form.currentData()
        assert made is not None
        places = QStandardPaths.StandardLocation
        folder = QStandardPaths.writableLocation(places.DesktopLocation)
        folder = folder if os.path.isdir(folder) else QStandardPaths.writableLocation(places.HomeLocation)
        usual = os.path.join(folder, reporting.usual_name(form))
        path, _ = QFileDialog.getSaveFileName(self, tr("Save report"), usual, f"*.{form}")
        if not path:
            return
        try:
            if not os.path.splitext(path)[1]:
                reporting.require_savable(path := f"{path}.{form}")  # nobody was asked about replacing this one
            reporting.save(reporting.written(made, form), path)
        except Failure as failure:
            self._fail(failure)
        else:
            self.status.setText(printable(tr("Saved in {path}", path=os.path.normpath(path))))


class WholeLogDialog(QDialog):
    def __init__(self, log: str, warning: Text, parent: QWidget) -> None:
        super().__init__(parent)
        title = tr("Put all of this into the report?")
        self.setObjectName("body")
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.log = text_box("", tr("Log"), 4)
        self.log.setPlainText("\n".join(map(printable, log.expandtabs().split("\n"))))
        self.log.setMaximumHeight(UNLIMITED)
        self.include = button(tr("Include the whole log"), self.accept)
        self.decline = named(button(tr("Keep only the key lines"), self.reject), "primary")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(22, 18, 22, 16)
        layout.setSpacing(8)
        layout.addWidget(label(title, "title"))
        layout.addWidget(banner("warning", warning))
        layout.addWidget(self.log, 1)
        layout.addWidget(row(label(""), self.include, self.decline, stretch=0))
        self.decline.setDefault(True)
        self.decline.setFocus()
        self.resize(parent.size() * 0.95)
