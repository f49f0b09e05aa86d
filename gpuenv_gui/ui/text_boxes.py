"""Boxes for commands, paths, output and pasted logs, in a font of fixed width."""

import math

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtGui import QFontDatabase, QFontMetrics, QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from gpuenv_gui.model.text import msg, printable, tr
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.widgets import button, column, file_in, from_left, row

_CODE_POINT_SIZE = 10
_MOST_LINES = 12
_MOST_TO_EDIT = 100_000  # characters; laying out more would stall the window


class _FittedBox(QPlainTextEdit):
    """A box as tall as its text is at its present width, so that no line hides behind a scroll bar."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        block, height = self.document().begin(), 0.0
        most = self.fontMetrics().lineSpacing() * _MOST_LINES
        while block.isValid() and height < most:
            height += self.blockBoundingRect(block).height()
            block = block.next()
        margins = 2 * self.frameWidth() + self.document().documentMargin()
        self.setFixedHeight(math.ceil(min(height, most) + margins) + 2)


def text_box(text: str, name: object, lines: int | None = None) -> QPlainTextEdit:
    """Return a read-only box that is `lines` high, or else as high as its text."""
    box = (QPlainTextEdit if lines else _FittedBox)(readOnly=True, tabChangesFocus=True)
    box.setPlainText("\n".join(map(printable, text.expandtabs().splitlines())))
    set_words(box, accessibleName=name)
    as_code(box, lines or 1)
    return box


def as_code(box: QPlainTextEdit, lines: int) -> None:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    box.setStyleSheet(f'font-family: "{font.family()}", monospace; font-size: {_CODE_POINT_SIZE}pt;')
    font.setPointSize(_CODE_POINT_SIZE)
    box.setFixedHeight(QFontMetrics(font).lineSpacing() * lines + 22)


def copyable(text: str, name: str) -> QWidget:
    def copy() -> None:
        QGuiApplication.clipboard().setText(text)
        copier.setText(tr("Copied"))

    copier = button(tr("Copy"), copy)
    copier.setAccessibleName(tr("Copy: {what}", what=name))
    if "\n" in text:  # code, whose lines should not wrap for want of the button's width
        return column(text_box(text, name), from_left(copier))
    return row(text_box(text, name), copier, stretch=0)


class PasteBox(QPlainTextEdit):
    """Signals:
    file_given: a file was dropped or pasted.
    long_text_given: a text too long to edit was dropped or pasted.
    """

    file_given = Signal(str)
    long_text_given = Signal(object)

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        set_words(
            self, accessibleName=msg("The error's text"), placeholderText=msg("Paste the error here, or drop a file.")
        )
        as_code(self, 16)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return bool(file_in(source)) or source.hasText()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if path := file_in(source):
            self.file_given.emit(path)
        elif len(text := source.text()) > _MOST_TO_EDIT:
            self.long_text_given.emit(text)
        else:
            self.insertPlainText(text)
