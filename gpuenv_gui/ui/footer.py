"""The buttons below the page."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.widgets import caption

if TYPE_CHECKING:
    from PySide6.QtGui import QMouseEvent


class _StepButton(QPushButton):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self._action: Action | None = None
        self.clicked.connect(self._on_clicked)

    def offer(self, action: Action | None) -> None:
        self._action = action
        self.setVisible(action is not None)
        self.setEnabled(bool(action and action.run))
        self.setText(action.text if action else "")

    def mouseDoubleClickEvent(self, event: "QMouseEvent") -> None:
        """Ignored: the second click would land on the next page's button, which may be Install."""

    def _on_clicked(self) -> None:
        if self._action and self._action.run:
            self._action.run()


class Footer(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("footer")
        self.back, self.secondary, self.primary = map(_StepButton, ("back", "secondary", "primary"))
        self.note = caption("", "muted")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(28, 12, 28, 12)
        for widget in (self.back, self.note, self.secondary, self.primary):
            layout.addWidget(widget, int(widget is self.note))

    def refresh(self, page: Page) -> None:
        self.back.offer(page.back())
        self.secondary.offer(page.secondary())
        self.primary.offer(page.primary())
