"""A folder of reports, grouped by root cause."""

import os
from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFileDialog, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model import report_wording
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.operations import support
from gpuenv_gui.operations.report import open_report
from gpuenv_gui.report.support.lab import Group, Lab
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.keyboard import is_enter
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import busy, card, column, label, marked

_PATH = Qt.ItemDataRole.UserRole
_ROWS_SHOWN = 8
_SPARE_HEIGHT = 6


class _Machines(QTreeWidget):
    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter opens a row, and must not also reach the window's main button."""
        super().keyPressEvent(event)
        if is_enter(event):
            event.accept()


class LabPage(Page):
    name = "lab"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.lab: Lab | None = None
        self._folder = ""

    def content(self) -> Iterator[QWidget]:
        if self.session.activity == "report":
            yield busy(tr("Reading the reports…"))
        elif self.lab is None:
            yield label(tr("Put each computer's report in one folder, and choose it or drop it here."))
            yield label(tr("They are grouped by root cause, and nothing is changed."), "muted")
        else:
            yield label(self._folder, "muted")
            yield label(self.lab.summary)
            if self.lab.groups:
                yield label(tr("Double-click a computer, or press Enter on it, to open its report."), "muted")
            yield from map(self._group, self.lab.groups)
            if unreadable := self.lab.unreadable:
                title = tr("Not read")
                reasons = "\n".join(printable(str(file.reason)) for file in unreadable)
                box = text_box(reasons, title, min(2 * len(unreadable) + 1, 10))
                yield card(marked("warning", column(label(title, "strong"), box)))

    def primary(self) -> Action:
        return Action(tr("Choose a folder…"), self._choose)

    def secondary(self) -> Action | None:
        return Action(tr("Read it again"), lambda: self.open_folder(self._folder)) if self.lab else None

    def back(self) -> Action:
        return self.back_to("start")

    def open_folder(self, folder: str) -> None:
        def work(host: Host, _: Report) -> Lab:
            return support.read_lab(folder, host.cancel.check)

        self.lab, self._folder = None, os.path.normpath(folder)
        self.session.start("report", self.name, work, self._keep)

    def _group(self, group: Group) -> QWidget:
        machines = _Machines()
        machines.setAccessibleName(printable(str(group.heading)))
        machines.setColumnCount(3)
        machines.setHeaderHidden(True)
        machines.setRootIsDecorated(False)
        machines.setHorizontalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        machines.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for machine in group.machines:
            about = " · ".join([*map(str, group.details(machine)), machine.about])
            item = QTreeWidgetItem(
                [printable(machine.name), printable(about), report_wording.local_time(machine.created)]
            )
            item.setData(0, _PATH, machine.path)
            machines.addTopLevelItem(item)
        machines.itemActivated.connect(self._open)
        machines.setParent(self)  # a row's height depends on the window's style sheet
        machines.ensurePolished()
        rows = sum(map(machines.sizeHintForRow, range(min(len(group.machines), _ROWS_SHOWN)))) + _SPARE_HEIGHT
        machines.setFixedHeight(rows + 2 * machines.frameWidth() + machines.horizontalScrollBar().sizeHint().height())
        return card(marked(group.state, column(label(group.heading, "strong"), machines)))

    def _open(self, item: QTreeWidgetItem) -> None:
        path = item.data(0, _PATH)
        self.session.start("report", self.name, lambda host, _: open_report(path), self.session.show_report)

    def _choose(self) -> None:
        title = tr("Choose the folder of reports")
        if folder := QFileDialog.getExistingDirectory(self, title, self._folder or os.path.expanduser("~")):
            self.open_folder(folder)

    def _keep(self, lab: Lab) -> None:
        self.lab = lab
