"""The side of the window: the language, the steps, and the tools."""

from functools import partial

from PySide6.QtWidgets import QFrame, QLabel, QScrollArea, QVBoxLayout, QWidget

from gpuenv_gui import __version__
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.language import LanguageSwitch
from gpuenv_gui.ui.pages.directory import STEPS, TOOLS, PageName
from gpuenv_gui.ui.qt import with_enums
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import button, caption, fill, named, row

LOGO_SIZE = 44


class Sidebar(QFrame):
    def __init__(self, session: Session, language: LanguageSwitch, window: QWidget) -> None:
        super().__init__(window)
        self.setObjectName("side")
        self._session, self._language = session, language
        self.logo = QLabel(margin=8)
        self.logo.setFixedSize(LOGO_SIZE + 16, LOGO_SIZE + 16)
        self._steps = {name: caption("", "step", wrap=False) for name in STEPS}
        self.tools = {
            name: named(button(str(entry.title), partial(session.go, name)), "tool") for name, entry in TOOLS.items()
        }
        self.save_report = named(button(tr("Save report…"), session.report_asked.emit), "tool")
        # A laptop's screen at 150% is too low for every step and tool.
        self._scrolled = named(QScrollArea(self, widgetResizable=True), "side")
        self._scrolled.setFrameShape(QFrame.Shape.NoFrame)
        with_enums(self._scrolled, focusPolicy="NoFocus", horizontalScrollBarPolicy="ScrollBarAlwaysOff")
        self._lay_out()
        self._name_steps()
        language.switched.connect(self._name_steps)

    def refresh(self, current: PageName, arrived: bool) -> None:
        for name, entry in (*self._steps.items(), *self.tools.items()):
            entry.setHidden(not self._session.can_show(name))
            if bool(entry.property("current")) != (name == current):
                entry.setProperty("current", name == current)
                entry.setStyleSheet("* {}")  # restyles it. So would style(), whose wrapper takes 15 ms to make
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
        entries.addWidget(caption(tr("Version {version}", version=__version__), "step", wrap=False))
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
