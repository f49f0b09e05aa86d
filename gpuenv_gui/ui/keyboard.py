"""The window's keys.

Tab follows the layout. Qt's own order is that in which widgets were made, and pages remake theirs all the time.
"""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QPushButton, QRadioButton, QToolButton, QWidget

from gpuenv_gui.ui.widgets import reveal


def is_enter(event: QKeyEvent) -> bool:
    return event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def turns_the_page(event: QKeyEvent) -> bool:
    return event.key() in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


def focused_button(window: QWidget) -> QAbstractButton | None:
    focused = window.focusWidget()
    return focused if isinstance(focused, QPushButton | QToolButton) else None


def move_focus(window: QWidget, *, forward: bool) -> None:
    """Move the focus to the next widget or the one before, and scroll that into view."""
    widgets = list(_in_reading_order(window))[:: 1 if forward else -1]
    focused = window.focusWidget()
    after = widgets.index(focused) + 1 if focused in widgets else 0
    if stop := next(filter(_is_stop, widgets[after:] + widgets[:after]), None):
        stop.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
        reveal(stop)


def _is_stop(widget: QWidget) -> bool:
    if isinstance(widget, QRadioButton) and not widget.isChecked():  # the arrow keys reach it
        return False
    takes_tab = widget.focusPolicy().value & Qt.FocusPolicy.TabFocus.value
    return bool(takes_tab) and widget.isVisible() and widget.isEnabled()


def _in_reading_order(widget: QWidget) -> Iterator[QWidget]:
    yield widget
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    layout = widget.layout()
    for child in sorted(children, key=layout.indexOf) if layout else children:
        if not child.isWindow():
            yield from _in_reading_order(child)
