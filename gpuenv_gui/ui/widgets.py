"""The pieces that pages are made of. All text is shown as plain text."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData
from PySide6.QtWidgets import QFrame, QGridLayout, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from gpuenv_gui.model.text import printable
from gpuenv_gui.ui import theme
from gpuenv_gui.ui.marks import Mark
from gpuenv_gui.ui.qt import with_enums

W = TypeVar("W", bound=QWidget)
_DEEPEST_NESTING = 8
_LONG_WINDOWS_PATH = re.compile(r"\\[^\s/]{56}")


def named(widget: W, name: str) -> W:
    """For the style sheet."""
    widget.setObjectName(name)
    return widget


def caption(text: object, role: str = "", *, wrap: bool = True) -> QLabel:
    """Words that nobody needs to copy. It is quicker to lay out than a label."""
    made = with_enums(QLabel(wordWrap=wrap), textFormat="PlainText")
    made.setText(printable(str(text)))
    made.setProperty("role", role)
    if wrap:
        made.setMinimumWidth(1)  # or one long path would widen the whole page
    return made


def label(text: object, role: str = "", *, wrap: bool = True) -> QLabel:
    made = caption(text, role, wrap=wrap)
    with_enums(made, textInteractionFlags="TextSelectableByMouse", focusPolicy="NoFocus")
    return breakable(made) if wrap and _LONG_WINDOWS_PATH.search(made.text()) else made


def breakable(made: QLabel) -> QLabel:
    """Lets it wrap inside a path, which would otherwise be cut off. It can't be copied, since it holds the breaks."""
    made.setText(re.sub(r"([\\/])\u200b?", "\\1\u200b", made.text()))
    return with_enums(made, textInteractionFlags="NoTextInteraction")


def button(text: str, run: Callable[[], object]) -> QPushButton:
    made = QPushButton(text)
    made.clicked.connect(lambda: run())
    return made


def fill(holder: QWidget, *widgets: QWidget, spacing: int = 6) -> QVBoxLayout:
    """Puts them one below another."""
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
    """`stretch` is the index of the widget that takes the spare width, or each one's share."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == stretch) if isinstance(stretch, int) else stretch[index])
    return holder


def from_left(*widgets: QWidget, spacing: int = 10) -> QWidget:
    """A row in which none is widened."""
    return row(*widgets, QWidget(), stretch=len(widgets), spacing=spacing)


def grid(*stretches: int) -> tuple[QWidget, QGridLayout]:
    """Empty, with each column's share of the spare width."""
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
    """A card with a button beside the words for it."""
    return card(row(about, button(action, run), stretch=0, spacing=16), status=status)


def banner(status: str, text: object) -> QFrame:
    return card(marked(status, label(text)), status=status)


def busy(doing: str) -> QFrame:
    return card(marked("running", caption(doing)))


def swap(layout: QVBoxLayout, old: Sequence[QWidget], new: Sequence[QWidget], kept: Sequence[QWidget] = ()) -> None:
    """Shows the new in place of the old. One that is in both is untouched, and one in `kept` is only hidden."""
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
    """A change of size climbs one parent with each turn of the event loop, and is painted squeezed meanwhile."""
    for _ in range(_DEEPEST_NESTING):
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


def file_in(source: QMimeData) -> str | None:
    return next((url.toLocalFile() for url in source.urls() if url.isLocalFile()), None)
