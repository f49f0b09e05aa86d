"""A few lines of plain text, with an offer to take or to decline."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QPushButton, QWidget

from gpuenv_gui.model.text import printable


class MessageBox(QMessageBox):
    def __init__(self, parent: QWidget, icon: QMessageBox.Icon, title: str, lines: Iterable[object]) -> None:
        super().__init__(icon, title, "", parent=parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText("\n\n".join(printable(str(line)) for line in lines))

    def offer(self, yes: str, run: Callable[[], object], no: str) -> QPushButton:
        """Returns the button that declines."""
        self.addButton(yes, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: run())
        return self.addButton(no, QMessageBox.ButtonRole.RejectRole)
