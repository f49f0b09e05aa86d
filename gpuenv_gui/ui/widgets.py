"""The pieces that pages are made of. All text is shown as plain text."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, Qt, QTimer
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from gpuenv_gui.model.text import printable
from gpuenv_gui.ui import theme
from gpuenv_gui.ui.marks import Mark
from gpuenv_gui.ui.messages import set_words

W = TypeVar("W", bound=QWidget)
_DEEPEST_NESTING = 8
_LONG_WINDOWS_PATH = re.compile(r"\\[^\s/]{56}")
_NARROWEST = 12  # characters
_LAYOUT_MILLISECONDS = 30  # a page grows only after several turns of the event loop


def named(widget: W, name: str) -> W:
    """Give the widget a name that the style sheet can refer to."""
    widget.setObjectName(name)
    return widget


def caption(text: object, role: str = "", *, wrap: bool = True) -> QLabel:
    """Return a label whose text can't be selected, which is quicker to lay out."""
    widget = set_words(QLabel(wordWrap=wrap, textFormat=Qt.TextFormat.PlainText), text=text)
    widget.setProperty("role", role)
    if wrap:
        widget.setMinimumWidth(1)  # or one long path would widen the whole page
    return widget


def label(text: object, role: str = "", *, wrap: bool = True) -> QLabel:
    widget = caption(text, role, wrap=wrap)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return breakable(widget) if wrap and _LONG_WINDOWS_PATH.search(widget.text()) else widget


def breakable(widget: QLabel) -> QLabel:
    """Let a label wrap inside a path. Its text then holds the breaks, so it can't be selected."""
    widget.setText(re.sub(r"([\\/])\u200b?", "\\1\u200b", widget.text()))
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
    return widget


def button(text: object, run: Callable[[], object]) -> QPushButton:
    widget = set_words(QPushButton(), text=text)
    widget.clicked.connect(lambda: run())
    return widget


def fill(holder: QWidget, *widgets: QWidget, spacing: int = 6) -> QVBoxLayout:
    """Lay the widgets out in the holder, one below another."""
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def column(*widgets: QWidget, spacing: int = 6) -> QWidget:
    fill(holder := QWidget(), *widgets, spacing=spacing)
    return holder


def row(*widgets: QWidget, stretch: int | Sequence[int], spacing: int = 10) -> QWidget:
    """Return the widgets side by side. `stretch` is the index of the one that widens, or each one's share."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == stretch) if isinstance(stretch, int) else stretch[index])
    return holder


def from_left(*widgets: QWidget, spacing: int = 10) -> QWidget:
    """Return a row in which no widget is widened."""
    return row(*widgets, QWidget(), stretch=len(widgets), spacing=spacing)


def grid(*stretches: int) -> tuple[QWidget, QGridLayout]:
    """Return an empty grid whose columns share the spare width in these proportions."""
    holder = QWidget()
    layout = QGridLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(24)
    layout.setVerticalSpacing(4)
    for index, stretch in enumerate(stretches):
        layout.setColumnStretch(index, stretch)
    return holder, layout


def marked(status: str, content: QWidget) -> QWidget:
    return row(Mark(status), content, stretch=1)


def fill_as_card(frame: QFrame, *widgets: QWidget, spacing: int = 6, margin: int = 14) -> QVBoxLayout:
    frame.setProperty("role", "card")
    layout = fill(frame, *widgets, spacing=spacing)
    layout.setContentsMargins(margin, 12, margin, 12)
    layout.addStretch()
    return layout


def card(*widgets: QWidget, status: str = "", spacing: int = 6, margin: int = 14) -> QFrame:
    frame = QFrame()
    frame.setProperty("tone", theme.TONES.get(status, ""))
    fill_as_card(frame, *widgets, spacing=spacing, margin=margin)
    return frame


def offer(about: QWidget, action: str, run: Callable[[], object], status: str = "") -> QFrame:
    """Return a card with a button beside the words that explain it."""
    return card(row(about, button(action, run), stretch=0, spacing=16), status=status)


def banner(status: str, text: object) -> QFrame:
    return card(marked(status, label(text)), status=status)


def busy(doing: str) -> QFrame:
    return card(marked("running", caption(doing)))


def swap(layout: QVBoxLayout, old: Sequence[QWidget], new: Sequence[QWidget], kept: Sequence[QWidget] = ()) -> None:
    """Show the new widgets in place of the old. One in both is untouched, and one in `kept` is only hidden."""
    layout.setEnabled(False)  # or showing each widget would lay the whole page out again
    for widget in old:
        if widget not in new:
            layout.removeWidget(widget)
            widget.hide()
            if widget not in kept:
                widget.deleteLater()
    for position, widget in enumerate(new):
        if widget not in old:
            layout.insertWidget(position, widget)
            widget.show()
    layout.setEnabled(True)
    layout.invalidate()


def lay_out_now() -> None:
    """Finish pending layouts. Each turn of the event loop resizes one more parent, and paints it squeezed."""
    for _ in range(_DEEPEST_NESTING):
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


def file_in(source: QMimeData) -> str | None:
    return next((url.toLocalFile() for url in source.urls() if url.isLocalFile()), None)


def line_edit(name: object, hint: object) -> QLineEdit:
    return set_words(QLineEdit(), accessibleName=name, placeholderText=hint)


def choice_box(name: object, *, shrinks: bool = False) -> QComboBox:
    """Return an empty combo box. One that `shrinks` can hold a long path without widening the page."""
    return set_words(_ShrinkingBox() if shrinks else QComboBox(), accessibleName=name)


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


def folded(title: object, content: QWidget, beside: QWidget | None = None) -> QWidget:
    toggle = QToolButton(arrowType=Qt.ArrowType.RightArrow)
    toggle.setCheckable(True)
    set_words(toggle, text=title)
    toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    toggle.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    holder = column(row(toggle, QWidget(), beside, stretch=1) if beside else toggle, content)
    content.hide()

    def on_toggled(shown: bool) -> None:
        content.setVisible(shown)
        toggle.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)
        if shown:
            QTimer.singleShot(_LAYOUT_MILLISECONDS, holder, lambda: reveal(content, toggle))

    toggle.toggled.connect(on_toggled)
    return holder


def reveal(*widgets: QWidget) -> None:
    """Scroll the widgets into view in turn, so that the last is sure to be seen."""
    for widget in widgets:
        area = widget.parentWidget()
        while area and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if isinstance(area, QScrollArea):
            area.ensureWidgetVisible(widget, 0, 20)


class MessageBox(QMessageBox):
    def __init__(self, parent: QWidget, icon: QMessageBox.Icon, title: str, lines: Iterable[object]) -> None:
        super().__init__(icon, title, "", parent=parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText("\n\n".join(printable(str(line)) for line in lines))

    def offer(self, yes: str, run: Callable[[], object], no: str) -> QPushButton:
        """Add a button that accepts and one that declines, and return the latter."""
        self.addButton(yes, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: run())
        return self.addButton(no, QMessageBox.ButtonRole.RejectRole)
