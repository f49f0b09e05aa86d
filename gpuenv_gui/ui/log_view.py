"""A log, with its lines marked."""

from PySide6.QtGui import QFont, QResizeEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from gpuenv_gui.model.explanation import Explanation, Role, role_name
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.ui import theme
from gpuenv_gui.ui.text_boxes import as_code

_MOST_TO_SHOW = 20_000
_AROUND_A_MARK = 300
_COLOURS: dict[Role, tuple[str, str]] = {
    "cause": ("bad", "bad_tint"),
    "other": ("warn", "warn_tint"),
    "unrecognised": ("warn", "warn_tint"),
    "aftermath": ("muted", "side"),
    "noise": ("good", "good_tint"),
}


class _MarkedLog(QPlainTextEdit):
    def __init__(self, lines: int) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(tr("The log, with its lines marked"))
        as_code(self, lines)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Scroll to the cursor from below, which leaves its line at the top: a low window shows only that much."""
        super().resizeEvent(event)
        self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())
        self.ensureCursorVisible()


def marked_log(explanation: Explanation) -> QPlainTextEdit:
    """Return the log with its marks. Each has its role in words before it, so colour is never the only sign."""
    text = explanation.excerpt
    lines = min(text.count("\n") + len(text) // 60 + 2, 13)
    box = _MarkedLog(lines)
    cursor = box.textCursor()
    marks = explanation.marks
    if len(text) > _MOST_TO_SHOW:
        by_importance = sorted(marks, key=lambda mark: list(_COLOURS).index(mark.role))
        marks = tuple(sorted(by_importance[: _MOST_TO_SHOW // (3 * _AROUND_A_MARK)], key=lambda mark: mark.start))
    position = 0
    first_of: dict[Role, int] = {}
    cursor.beginEditBlock()
    for mark in marks:
        _insert(cursor, _between(text, position, mark.start), QTextCharFormat())
        first_of.setdefault(mark.role, cursor.position())
        ink, paper = map(theme.colour, _COLOURS[mark.role])
        style = QTextCharFormat()
        style.setBackground(paper)
        tag = QTextCharFormat(style)
        tag.setForeground(ink)
        tag.setFontWeight(QFont.Weight.Bold)
        _insert(cursor, f"[{role_name(mark.role)}] ", tag)
        _insert(cursor, text[mark.start : mark.end], style)
        position = mark.end
    _insert(cursor, _between(text, position, len(text)), QTextCharFormat())
    cursor.endEditBlock()
    cursor.setPosition(first_of.get("cause", first_of.get("unrecognised", 0)))
    box.setTextCursor(cursor)
    return box


def _between(text: str, start: int, end: int) -> str:
    if len(text) <= _MOST_TO_SHOW or end - start <= 3 * _AROUND_A_MARK:
        return text[start:end]
    return f"{text[start : start + _AROUND_A_MARK]}\n[…]\n{text[end - _AROUND_A_MARK : end]}"


def _insert(cursor: QTextCursor, text: str, style: QTextCharFormat) -> None:
    cursor.insertText("\n".join(map(printable, text.expandtabs(4).split("\n"))), style)
