"""Stands above every page, for as long as the pages show another computer."""

from PySide6.QtWidgets import QFrame, QHBoxLayout

from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import button, label, marked


class ReportBanner(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("opened")
        self._session = session
        self.words, self.leave = label("", "strong"), button(tr("Close the report"), session.close_report)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(28, 8, 28, 8)
        layout.setSpacing(10)
        layout.addWidget(marked("info", self.words), 1)
        layout.addWidget(self.leave)

    def refresh(self) -> None:
        self.setVisible(self._session.opened is not None)
        if opened := self._session.opened:
            from gpuenv_gui.model import report_wording

            self.words.setText(printable(str(report_wording.origin(opened))))
