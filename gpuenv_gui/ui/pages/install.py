"""The repair as it runs."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from gpuenv_gui.model.errors import IndexFailure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.ui.download_view import DownloadView
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import label


class InstallPage(Page):
    name = "install"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.download = DownloadView(session, self._go_on)
        self.kept += self.download.widgets
        session.progressed.connect(self._on_progress)

    def refresh(self, arrived: bool) -> None:
        if arrived:
            self.download.reset()
        super().refresh(arrived)

    def content(self) -> Iterator[QWidget]:
        yield from self.download.detour.after_failure()
        if self.session.activity:
            yield from self.download.running()
            yield label(tr("You can cancel or close the window at any time: the environment is then left as it was."))
        yield self.download.log

    def primary(self) -> Action | None:
        if isinstance(self.session.failure, IndexFailure):
            return Action(tr("Try again"), self._go_on)
        return None if self.session.activity else Action(tr("Back to the plan"), self.session.make_plan)

    def secondary(self) -> Action | None:
        if isinstance(self.session.failure, IndexFailure):
            return Action(tr("Back to the plan"), self.session.make_plan)
        return self.cancel_action() if self.session.activity else None

    def _go_on(self) -> None:
        session, plan, options = self.session, self.session.plan, self.session.options
        assert plan is not None

        def install(found: Plan) -> None:
            session.plan = found
            session.install()

        self.download.reset()
        session.start("install", "install", lambda host, _: rerouted(host, plan, options), install)

    def _on_progress(self, progress: Progress) -> None:
        self.download.show(progress)
