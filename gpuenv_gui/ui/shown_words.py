"""Finds the words that widgets hold, so that they can be put into another language."""

import gc
from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLabel, QTreeWidget, QWidget

_PROPERTIES = ("windowTitle", "accessibleName", "accessibleDescription", "toolTip", "placeholderText")

Place = tuple[str, Callable[[str], object]]  # some words that a widget holds, and how to replace them


def places() -> Iterator[Place]:
    """Never what the user has typed. Every widget, since one that a page keeps for later may have no parent yet."""
    gc.collect()  # or a widget that nothing refers to could be destroyed between being listed and being used
    for widget in QApplication.allWidgets():
        for name in (*_PROPERTIES, "text") if isinstance(widget, QLabel | QAbstractButton) else _PROPERTIES:
            if words := widget.property(name):
                yield words, partial(widget.setProperty, name)
        yield from _items(widget)


def _items(widget: QWidget) -> Iterator[Place]:
    if isinstance(widget, QComboBox):
        for row in range(widget.count()):
            yield widget.itemText(row), partial(_set_item, widget, row)
    elif isinstance(widget, QTreeWidget):
        header = widget.headerItem()
        for column in range(widget.columnCount()):
            yield header.text(column), partial(header.setText, column)


def _set_item(box: QComboBox, row: int, words: str) -> None:
    with QSignalBlocker(box):  # the choice is still the same one
        box.setItemText(row, words)
