"""Boxes for commands, paths and output, in a font of fixed width."""

import math

from PySide6.QtGui import QFontDatabase, QFontMetrics, QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.ui.widgets import button, column, from_left, row

_CODE_POINT_SIZE = 10
_MOST_LINES = 12


class _FittedBox(QPlainTextEdit):
    """As tall as its text is at its present width, so that no line hides behind a scroll bar."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        block, height = self.document().begin(), 0.0
        most = self.fontMetrics().lineSpacing() * _MOST_LINES
        while block.isValid() and height < most:
            height += self.blockBoundingRect(block).height()
            block = block.next()
        margins = 2 * self.frameWidth() + self.document().documentMargin()
        self.setFixedHeight(math.ceil(min(height, most) + margins) + 2)


def text_box(text: str, name: str, lines: int | None = None) -> QPlainTextEdit:
    """Without `lines`, it fits its text."""
    box = (QPlainTextEdit if lines else _FittedBox)(readOnly=True, tabChangesFocus=True)
    box.setPlainText("\n".join(map(printable, text.expandtabs().splitlines())))
    box.setAccessibleName(name)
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
