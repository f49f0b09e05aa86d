"""The wizard's frame: the side bar, the page, and its buttons."""

from typing import Any

from PySide6.QtCore import QMargins, QSize
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QWidget

from gpuenv_gui.bundled import resource
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.ui import keyboard, theme
from gpuenv_gui.ui.bars import Footer, ReportBanner, Sidebar
from gpuenv_gui.ui.language import LanguageSwitch
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.page_names import PageName
from gpuenv_gui.ui.pages.compare import ComparePage
from gpuenv_gui.ui.pages.done import DonePage
from gpuenv_gui.ui.pages.explain import ExplainPage
from gpuenv_gui.ui.pages.gputest import GpuTestPage
from gpuenv_gui.ui.pages.history import HistoryPage
from gpuenv_gui.ui.pages.install import InstallPage
from gpuenv_gui.ui.pages.lab import LabPage
from gpuenv_gui.ui.pages.offline import OfflinePage
from gpuenv_gui.ui.pages.page import Page
from gpuenv_gui.ui.pages.plan import PlanPage
from gpuenv_gui.ui.pages.problems import ProblemsPage
from gpuenv_gui.ui.pages.send_fix import SendFixPage
from gpuenv_gui.ui.pages.setup import SetupPage
from gpuenv_gui.ui.pages.stack import StackPage
from gpuenv_gui.ui.pages.start import StartPage
from gpuenv_gui.ui.pages.toolkit import ToolkitPage
from gpuenv_gui.ui.report_dialog import ReportDialog
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import column, file_in

_PAGE_CLASSES = {
    page.name: page
    for page in (
        StartPage,
        StackPage,
        ProblemsPage,
        PlanPage,
        InstallPage,
        GpuTestPage,
        DonePage,
        ExplainPage,
        SetupPage,
        ToolkitPage,
        OfflinePage,
        HistoryPage,
        SendFixPage,
        ComparePage,
        LabPage,
    )
}
_SIZE = QSize(1060, 700)
_SCREEN_MARGINS = QMargins(10, 30, 10, 10)


class _Pages(dict[PageName, Any]):
    """Builds a page when it is first looked up."""

    def __init__(self, session: Session, stack: QStackedWidget) -> None:
        self._session, self._stack = session, stack

    def __missing__(self, name: PageName) -> Page:
        page = self[name] = _PAGE_CLASSES[name](self._session)
        self._stack.addWidget(page)
        return page


class Window(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("window")
        self._restyle()  # first, or every widget would be styled and measured twice
        self.session = session
        self.language = LanguageSwitch(session)
        self._closing = self._redrawing = False
        self._page: Page | None = None
        set_words(self, windowTitle=msg("GPU Env Assistant"))
        self.setWindowIcon(QIcon(str(resource("icons", "gpuenv.svg"))))
        self.setAcceptDrops(True)
        self._stack = QStackedWidget(self)
        self.pages = _Pages(session, self._stack)
        self._footer = footer = Footer()
        self.back, self.secondary, self.primary = footer.back, footer.secondary, footer.primary
        self.side = Sidebar(session, self.language, self)
        self.banner = ReportBanner(session)
        self._report_jobs = session.side_jobs()
        self._lay_out()
        self.setMinimumSize(720, 420)
        self.resize(self.screen().availableSize().shrunkBy(_SCREEN_MARGINS).boundedTo(_SIZE))
        self._connect()
        self._refresh()

    def open_file(self, path: str) -> None:
        self.pages["explain"].open_file(path)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(file_in(event.mimeData())) and self.session.can_leave)

    def dropEvent(self, event: QDropEvent) -> None:
        if (path := file_in(event.mimeData())) and self.session.can_leave:
            self.open_file(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stop the work first, so that a repair can put everything back."""
        self._closing = True
        if self.session.jobs.busy:
            event.ignore()
            self.session.jobs.abandon()
            self._footer.note.setText(tr("Stopping safely. The window will close in a moment."))
            self.setEnabled(False)
        else:
            self.session.end_all_work()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if keyboard.turns_the_page(event) and self._page:
            self._page.keyPressEvent(event)
        elif not keyboard.is_enter(event):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():  # a held key must not run on through the plan
            (keyboard.focused_button(self) or self.primary).click()

    def focusNextPrevChild(self, forward: bool) -> bool:
        if self._redrawing:  # Qt asks when the focused widget is hidden, and `_refresh` will choose
            return False
        keyboard.move_focus(self, forward=forward)
        return True

    def _connect(self) -> None:
        session = self.session
        session.changed.connect(self._refresh)
        session.jobs.idle.connect(self._on_idle)
        session.setup_asked.connect(self._on_setup_asked)
        session.setup_resumed.connect(self._on_setup_resumed)
        session.folder_given.connect(self._on_folder_given)
        session.report_asked.connect(self._on_report_asked)
        self.language.switched.connect(self._restyle)
        theme.on_change(self._restyle)

    def _on_report_asked(self) -> None:
        ReportDialog(self.session, self._report_jobs, self).open()

    def _lay_out(self) -> None:
        whole = QHBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addWidget(self.side)
        whole.addWidget(column(self.banner, self._stack, self._footer, spacing=0), 1)

    def _refresh(self) -> None:
        session = self.session
        if self._closing:
            return
        if not session.can_show(session.page):
            session.page = "start"
        page: Page = self.pages[session.page]
        arrived, self._page = self._page is not page, page
        before = self._keyboard_state()
        self._redrawing = True
        try:
            self._draw(page, arrived)
        finally:
            self._redrawing = False
        if arrived or self._keyboard_state() != before:
            # Never a button that stops the work, which a second press of Enter would then hit.
            (page.field() or (self.primary if self.primary.isEnabled() else page)).setFocus()
        self.side.refresh(page.name, arrived)

    def _draw(self, page: Page, arrived: bool) -> None:
        self.banner.refresh()
        self._stack.setCurrentWidget(page)
        page.refresh(arrived)
        self._footer.refresh(page)

    def _keyboard_state(self) -> tuple[object, ...]:
        """Return what decides the focus. While it stays the same, the focus is left where the user has put it."""
        focused = self.focusWidget()
        usable = focused and focused.isVisibleTo(self) and focused.isEnabled()
        return focused, usable, focused is self.secondary and self.secondary.text(), self.primary.isEnabled()

    def _on_setup_asked(self, request: SetupRequest) -> None:
        self.pages["setup"].form.fill(request)

    def _on_setup_resumed(self, request: object) -> None:
        self.pages["setup"].resume(request)

    def _on_folder_given(self, folder: str) -> None:
        self.pages["lab"].open_folder(folder)

    def _on_idle(self) -> None:
        if self._closing:
            self.close()

    def _restyle(self) -> None:
        self.setStyleSheet(theme.style_sheet())
