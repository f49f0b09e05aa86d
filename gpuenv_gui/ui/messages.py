"""Puts words into widgets. A widget that is given a message, and not a string, follows a change of language."""

import gc
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QComboBox, QWidget

from gpuenv_gui.model.text import Text, printable

W = TypeVar("W", bound=QWidget)
_PROPERTIES = ("text", "windowTitle", "accessibleName", "accessibleDescription", "placeholderText")
_ITEM_MESSAGE = Qt.ItemDataRole.UserRole + 1


def set_words(widget: W, **properties: object) -> W:
    """Set Qt properties to these words, as plain and printable text, and return the widget."""
    for name, words in properties.items():
        widget.setProperty(name, printable(str(words)))
        widget.setProperty(f"message_{name}", words if isinstance(words, Text) else None)
    return widget


def add_item(box: QComboBox, words: Text) -> None:
    box.addItem(printable(str(words)))
    box.setItemData(box.count() - 1, words, _ITEM_MESSAGE)


def retranslate() -> None:
    """Show every widget's messages in the current language. What the user has typed or chosen stays."""
    gc.collect()  # or a widget that nothing refers to could be destroyed between being listed and being used
    for widget in QApplication.allWidgets():  # one that a page keeps for later may have no parent yet
        for name in _PROPERTIES:
            if message := widget.property(f"message_{name}"):
                set_words(widget, **{name: message})
        if isinstance(widget, QComboBox):
            for row in range(widget.count()):
                if message := widget.itemData(row, _ITEM_MESSAGE):
                    widget.setItemText(row, printable(str(message)))
