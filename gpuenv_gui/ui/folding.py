"""Details that are folded away, and scrolling to what has just been shown."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QToolButton, QWidget

from gpuenv_gui.ui.widgets import column, row

_LAYOUT_MILLISECONDS = 30  # a page grows only after several turns of the event loop


def folded(title: str, content: QWidget, beside: QWidget | None = None) -> QWidget:
    toggle = QToolButton(arrowType=Qt.ArrowType.RightArrow)
    toggle.setCheckable(True)
    toggle.setText(title)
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
    """Scrolls each into view in turn, so the last has its way."""
    for widget in widgets:
        area = widget.parentWidget()
        while area and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if isinstance(area, QScrollArea):
            area.ensureWidgetVisible(widget, 0, 20)
