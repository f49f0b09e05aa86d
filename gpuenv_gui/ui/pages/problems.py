"""The findings, root cause first."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from gpuenv_gui.model import wording
from gpuenv_gui.model.text import msg, paragraph, tr
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.widgets import label


class ProblemsPage(Page):
    name = "problems"

    def content(self) -> Iterator[QWidget]:
        session = self.session
        if session.opened or not session.problems:
            next_step = []
        elif session.can_repair:
            next_step = [msg("Next you will see a plan. Nothing changes until you agree to it.")]
        else:
            next_step = [msg("This assistant has no repair for that. Follow the advice, then check again.")]
        yield label(paragraph([wording.tally(session.findings), *next_step]))
        yield from self.cards(session.findings)

    def primary(self) -> Action:
        if self.session.opened:
            return Action(tr("Send the fix"), lambda: self.session.go("send"))
        if self.session.can_repair:
            return Action(tr("Plan the repair"), self.session.make_plan)
        return Action(tr("Check again"), self.session.scan)

    def secondary(self) -> Action | None:
        return self.test_action()

    def back(self) -> Action:
        return self.back_to("stack")
