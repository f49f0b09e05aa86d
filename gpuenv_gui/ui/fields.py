"""Fields to type in and to choose from. Each has a name, for screen readers."""

from PySide6.QtWidgets import QComboBox, QLineEdit

_NARROWEST = 12  # characters


def line_edit(name: str, hint: str) -> QLineEdit:
    field = QLineEdit(placeholderText=hint)
    field.setAccessibleName(name)
    return field


def choice_box(name: str, *, shrinks: bool = False) -> QComboBox:
    """One that `shrinks` can hold a long path without widening the page."""
    box = QComboBox()
    box.setAccessibleName(name)
    if shrinks:
        box.setMinimumContentsLength(_NARROWEST)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box
