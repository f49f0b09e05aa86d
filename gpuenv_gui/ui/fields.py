"""Fields to type in and to choose from. Each has a name, for screen readers."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QStyle, QStyleOptionComboBox, QStylePainter

_NARROWEST = 12  # characters


def line_edit(name: str, hint: str) -> QLineEdit:
    field = QLineEdit(placeholderText=hint)
    field.setAccessibleName(name)
    return field


def choice_box(name: str, *, shrinks: bool = False) -> QComboBox:
    """One that `shrinks` can hold a long path without widening the page."""
    box = _ShrinkingBox() if shrinks else QComboBox()
    box.setAccessibleName(name)
    return box


class _ShrinkingBox(QComboBox):
    """Shortens its choice in the middle. Qt would cut off the end, which is what tells one path from another."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumContentsLength(_NARROWEST)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    def shown_text(self) -> str:
        room = self.width() - self.height() * 3 // 2  # less the arrow and the margins
        return self.fontMetrics().elidedText(self.currentText(), Qt.TextElideMode.ElideMiddle, room)

    def paintEvent(self, event: QPaintEvent) -> None:
        self.initStyleOption(option := QStyleOptionComboBox())
        option.currentText = self.shown_text()
        with (painter := QStylePainter(self)):
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)
