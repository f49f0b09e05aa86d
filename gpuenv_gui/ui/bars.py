"""The bars around the page: the steps and tools at the side, the buttons below, and an opened report's banner."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QScrollArea, QVBoxLayout, QWidget

from gpuenv_gui import __version__
from gpuenv_gui.model import report_wording
from gpuenv_gui.model.text import msg, printable
from gpuenv_gui.ui.language import LanguageSwitch
from gpuenv_gui.ui.page_names import STEPS, TOOLS, PageName
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import button, caption, fill, label, marked, named, row

_LOGO_SIZE = 44


class Sidebar(QFrame):
    def __init__(self, session: Session, language: LanguageSwitch, window: QWidget) -> None:
        super().__init__(window)
        self.setObjectName("side")
        self._session, self._language = session, language
        self.logo = QLabel(margin=8)
        self.logo.setFixedSize(_LOGO_SIZE + 16, _LOGO_SIZE + 16)
        self.logo.setPixmap(window.windowIcon().pixmap(_LOGO_SIZE))
        self._steps = {name: caption("", "step", wrap=False) for name in STEPS}
        self.tools = {
            name: named(button(entry.title, partial(session.go, name)), "tool") for name, entry in TOOLS.items()
        }
        self.save_report = named(button(msg("Save report…"), session.report_asked.emit), "tool")
        # A laptop's screen at 150% is too low for every step and tool.
        self._scrolled = named(QScrollArea(self, widgetResizable=True), "side")
        self._scrolled.setFrameShape(QFrame.Shape.NoFrame)
        self._scrolled.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scrolled.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._lay_out()
        self._name_steps()
        language.switched.connect(self._name_steps)

    def refresh(self, current: PageName, arrived: bool) -> None:
        for name, entry in (*self._steps.items(), *self.tools.items()):
            entry.setHidden(not self._session.can_show(name))
            if bool(entry.property("current")) != (name == current):
                entry.setProperty("current", name == current)
                entry.style().polish(entry)
            if arrived and name == current and self.isVisible():  # both ends of a phone call go by the page's name
                self._scrolled.verticalScrollBar().setValue(0)  # the language too, wherever both fit
                self._scrolled.ensureWidgetVisible(entry)
        for tool in self.tools.values():
            tool.setEnabled(self._session.can_leave)

    def _lay_out(self) -> None:
        entries = QVBoxLayout(holder := named(QWidget(), "side"))
        entries.setContentsMargins(12, 16, 12, 0)
        entries.setSpacing(2)
        entries.addWidget(row(self.logo, self._language, stretch=1, spacing=0))
        for step in self._steps.values():
            entries.addWidget(step)
        entries.addStretch()
        for tool in self.tools.values():
            entries.addWidget(tool)
        entries.addWidget(caption(msg("Version {version}", version=__version__), "step", wrap=False))
        self._scrolled.setWidget(holder)
        # Never scrolled away: it is what a helper asks for first.
        fill(foot := named(QFrame(), "footer"), self.save_report).setContentsMargins(12, 14, 12, 14)
        fill(self, self._scrolled, foot, spacing=0).setStretch(0, 1)

    def _name_steps(self) -> None:
        for number, (name, step) in enumerate(self._steps.items(), 1):
            step.setText(f"{number}.  {STEPS[name].title}")
        self.ensurePolished()
        names = (*(step.text() for step in self._steps.values()), *(tool.text() for tool in self.tools.values()))
        widest = max(map(self.fontMetrics().horizontalAdvance, names))
        # The current one is bold, and the logo and a scroll bar share the switch's row.
        self.setFixedWidth(max(round(widest * 1.15) + 56, self._language.sizeHint().width() + 110))


class _StepButton(QPushButton):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self._action: Action | None = None
        self.clicked.connect(self._on_clicked)

    def offer(self, action: Action | None) -> None:
        self._action = action
        self.setVisible(action is not None)
        self.setEnabled(bool(action and action.run))
        self.setText(action.text if action else "")

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignored: the second click would land on the next page's button, which may be Install."""

    def _on_clicked(self) -> None:
        if self._action and self._action.run:
            self._action.run()


class Footer(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("footer")
        self.back, self.secondary, self.primary = map(_StepButton, ("back", "secondary", "primary"))
        self.note = caption("", "muted")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(28, 12, 28, 12)
        for widget in (self.back, self.note, self.secondary, self.primary):
            layout.addWidget(widget, int(widget is self.note))

    def refresh(self, page: Page) -> None:
        self.back.offer(page.back())
        self.secondary.offer(page.secondary())
        self.primary.offer(page.primary())


class ReportBanner(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("opened")
        self._session = session
        self.words, self.leave = label("", "strong"), button(msg("Close the report"), session.close_report)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(28, 8, 28, 8)
        layout.setSpacing(10)
        layout.addWidget(marked("info", self.words), 1)
        layout.addWidget(self.leave)

    def refresh(self) -> None:
        self.setVisible(self._session.opened is not None)
        if opened := self._session.opened:
            self.words.setText(printable(str(report_wording.origin(opened))))
