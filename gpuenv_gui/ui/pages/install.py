"""The repair as it runs."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from gpuenv_gui.model.errors import IndexFailure
from gpuenv_gui.model.imports import PlanRejected
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.download_view import DownloadView
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import label


class InstallPage(Page):
    name = "install"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.download = DownloadView(session, session.repair)
        self.kept += self.download.widgets

    def content(self) -> Iterator[QWidget]:
        yield from self.download.mirror_box.after_failure()
        if self.session.activity:
            yield from self.download.running()
            yield label(tr("You can cancel or close the window at any time: the environment is then left as it was."))
        yield self.download.log

    def primary(self) -> Action | None:
        if isinstance(self.session.failure, IndexFailure):
            return Action(tr("Try again"), self.session.repair.retry)
        if isinstance(self.session.failure, PlanRejected):
            return Action(tr("Look for another way"), self.session.make_plan)
        return None if self.session.activity else Action(tr("Back to the plan"), self.session.make_plan)

    def secondary(self) -> Action | None:
        if isinstance(self.session.failure, IndexFailure):
            return Action(tr("Back to the plan"), self.session.make_plan)
        return self.cancel_action() if self.session.activity else None
