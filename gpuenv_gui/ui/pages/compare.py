"""The opened report beside another."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget

from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.operations.report import open_report
from gpuenv_gui.report.support.comparison import Difference, compare, rank_name
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.report_view import ask_for_report
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import banner, breakable, busy, card, file_in, folded, grid, label

_MOST_ROWS = 40  # more would be slow to draw as labels
_BOX_LINES = 12


class ComparePage(Page):
    name = "compare"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.other: OpenedReport | None = None
        self.setAcceptDrops(True)
        session.computer_changed.connect(self._forget)

    def content(self) -> Iterator[QWidget]:
        if self.session.activity == "report":
            yield busy(tr("Opening the report…"))
        elif self.session.opened and self.other:
            yield from self._differences(self.session.opened, self.other)
        else:
            yield label(
                tr("Choose a second report, or drop it here: this computer's after a repair, or one that works.")
            )

    def primary(self) -> Action:
        return Action(tr("Choose a report…"), self._choose)

    def back(self) -> Action:
        return self.back_to("stack")

    def compare_with(self, path: str) -> None:
        self.other = None
        self.session.start("report", self.name, lambda host, _: open_report(path), self._keep)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(file_in(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        if path := file_in(event.mimeData()):
            self.compare_with(path)

    def _differences(self, first: OpenedReport, second: OpenedReport) -> Iterator[QWidget]:
        python = self.session.python
        comparison = compare(first, second, None if python == first.python else python)
        yield label(comparison.summary)
        for letter, name, path in zip("AB", comparison.names, comparison.pythons, strict=True):
            yield label(f"{letter}: {name}   {path or ''}", "muted")
        for rank, differences in comparison.ranked():
            title = f"{rank_name(rank)} ({len(differences)})"
            shown = _table(differences) if len(differences) <= _MOST_ROWS else _listing(differences, title)
            yield folded(title, card(shown)) if rank == "other" else card(label(title, "heading"), shown)
        for finding in comparison.shared[:_MOST_ROWS]:
            yield banner(finding.severity, tr("In both: {title} [{code}]", title=finding.title, code=finding.code))

    def _choose(self) -> None:
        if path := ask_for_report(self):
            self.compare_with(path)

    def _keep(self, other: OpenedReport) -> None:
        self.other = other

    def _forget(self) -> None:
        self.other = None


def _table(differences: Sequence[Difference]) -> QWidget:
    holder, cells = grid(4, 3, 3)
    for column, heading in enumerate("AB", 1):
        cells.addWidget(label(heading, "muted"), 0, column)
    for row, difference in enumerate(differences, 1):
        for column, text in enumerate((difference.subject, difference.first, difference.second)):
            cell = breakable(label(text, "" if column else "strong"))
            cell.setAlignment(Qt.AlignmentFlag.AlignTop)
            cells.addWidget(cell, row, column)
    return holder


def _listing(differences: Sequence[Difference], name: str) -> QWidget:
    lines = (
        printable(f"{difference.subject}   A: {difference.first}   B: {difference.second}")
        for difference in differences
    )
    return text_box("\n".join(lines), name, _BOX_LINES)
