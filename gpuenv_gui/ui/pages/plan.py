"""What will change, before anything does."""

from collections.abc import Iterator, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from gpuenv_gui import operations
from gpuenv_gui.model import wording
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import paragraph, tr
from gpuenv_gui.ui.mirror_fallback import DetourBox
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.step_list import step_list
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import banner, busy, card, column, folded, label, marked


class PlanPage(Page):
    name = "plan"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.detour = DetourBox(session, session.make_plan)
        self.kept.append(self.detour)

    def content(self) -> Iterator[QWidget]:
        plan = self.session.plan
        if self.session.activity:
            yield busy(tr("Finding the exact packages. With some mirrors this takes minutes…"))
        elif plan is None:
            yield from self.detour.after_failure()
        elif plan.steps:
            yield label(tr("If you go ahead, these changes are made in {path}", path=plan.environment.prefix))
            if plan.notes:
                yield banner("warning", paragraph(plan.notes))
            if broken := [label(line) for line in wording.breakages(plan)]:
                heading = label(tr("These requirements would no longer be met:"), "strong")
                yield card(marked("warning", column(heading, *broken)), status="warning")
            yield card(step_list(plan.steps))
            yield column(*map(label, wording.plan_notes(plan)), spacing=4)
            if plan.wheels and not plan.notes:  # pip alone would not remove the old build
                yield folded(tr("The same packages with pip"), _by_hand(plan))
            if plan.obstacles:
                yield label(tr("What this plan does not mend"), "heading")
                yield from self.cards(plan.obstacles)
        else:
            yield label(
                tr("A repair can't mend this. Nothing was changed.")
                if plan.obstacles
                else tr("There is nothing to do.")
            )
            yield from self.cards(plan.obstacles)

    def primary(self) -> Action:
        return Action(tr("Install"), None) if self.session.activity else self._actions()[0]

    def secondary(self) -> Action | None:
        return None if self.session.activity else next(iter(self._actions()[1:]), None)

    def _actions(self) -> list[Action]:
        """The best first."""
        session, plan, failure = self.session, self.session.plan, self.session.failure
        if plan is None:
            again = Action(tr("Try again"), session.make_plan)
            if not isinstance(failure, RepairBlocked):
                return [again, Action(tr("Use the network"), self._go_online)] if session.options.offline else [again]
            offers = self._offers(failure.instead)
            return [again, *offers] if failure.commands else [*offers, again]
        offers = self._offers(operations.separate_environments(session.diagnosis, plan) if session.diagnosis else ())
        if not plan.steps:
            return [*offers, Action(tr("Check again"), session.scan)]
        return [Action(tr("Reverse it") if plan.recover else tr("Install"), session.install), *offers]

    def _go_online(self) -> None:
        self.session.use_pack(None)
        self.session.make_plan()

    def _offers(self, offers: Sequence[NewEnvironment]) -> list[Action]:
        return [
            Action(
                tr("New environment for {framework}", framework=each.title), partial(self.session.set_up, each.wanted)
            )
            for each in offers
        ]

    def back(self) -> Action:
        return self.back_to("problems")


def _by_hand(plan: Plan) -> QWidget:
    command = wording.pip_command(plan)
    box = copyable(command, tr("pip command"))
    if plan.environment.on_windows and command.startswith(('"', "'")):
        return column(box, label(tr("In PowerShell, type & and a space before it."), "muted"))
    return box
