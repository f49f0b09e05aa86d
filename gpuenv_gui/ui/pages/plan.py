"""What will change, before anything does."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from gpuenv_gui.install.managers.base import ProjectDisagrees
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.fix_planning import separate_environments
from gpuenv_gui.operations.fix_view import pip_command
from gpuenv_gui.operations.operation import PlanView
from gpuenv_gui.ui.download_view import MirrorBox
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.plan_view import choice_cards, plan_widgets, third_party_cards
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import busy, button, column, folded, from_left, label


class PlanPage(Page):
    name = "plan"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.mirror_box = MirrorBox(session, session.make_plan)
        self.kept.append(self.mirror_box)

    def content(self) -> Iterator[QWidget]:
        view = self.session.repair.view
        if self.session.activity:
            yield busy(tr("Finding the exact packages. With some mirrors this takes minutes…"))
        elif view is None:
            yield from self.mirror_box.after_failure()
        else:
            yield from self._plan(view)
            yield from third_party_cards(view, self.session.repair.trust)
            yield from choice_cards(view, lambda use: self.session.make_plan(use=use))

    def _plan(self, view: PlanView[Plan]) -> Iterator[QWidget]:
        plan = view.details
        if plan.wheels and not (plan.notes or plan.project_files):  # pip alone would not remove an old build
            yield from plan_widgets(view, self.cards, folded(tr("The same packages with pip"), _pip_box(plan)))
        elif view.sections:
            yield from plan_widgets(view, self.cards)
        elif plan.obstacles:
            yield label(tr("A repair can't fix this. Nothing was changed."))
            yield from self.cards(plan.obstacles)
        else:
            yield from map(label, view.summary or [tr("There is nothing to do.")])
        if plan.project_lines:
            yield copyable("\n".join(plan.project_lines), tr("Lines for the project's file"))
        if plan.project_files and plan.wheels:
            yield from_left(button(*self._environment_only()))

    def _environment_only(self) -> tuple[str, Callable[[], None]]:
        return tr("Leave the project's files alone"), lambda: self.session.make_plan(env_only=True)

    def primary(self) -> Action:
        return Action(tr("Install"), None) if self.session.activity else self._actions()[0]

    def secondary(self) -> Action | None:
        return None if self.session.activity else next(iter(self._actions()[1:]), None)

    def _actions(self) -> list[Action]:
        """Return what can be done next, with the best first."""
        session, plan, failure = self.session, self.session.plan, self.session.failure
        if plan is None:
            again = Action(tr("Try again"), session.make_plan)
            if not isinstance(failure, RepairBlocked):
                return [again, Action(tr("Use the network"), self._go_online)] if session.options.offline else [again]
            if isinstance(failure, ProjectDisagrees):
                return [again, Action(*self._environment_only())]
            offers = self._offers(failure.instead)
            return [again, *offers] if failure.commands else [*offers, again]
        offers = self._offers(separate_environments(session.diagnosis, plan) if session.diagnosis else ())
        if not plan.steps:
            return [*offers, Action(tr("Check again"), session.scan)]
        return [Action(tr("Reverse it") if plan.recover else tr("Install"), session.repair.apply), *offers]

    def _go_online(self) -> None:
        self.session.use_pack(None)
        self.session.make_plan()

    def _offers(self, offers: Sequence[NewEnvironment]) -> list[Action]:
        return [
            Action(
                tr("New environment for {framework}", framework=offer.title),
                partial(self.session.set_up, offer.wanted, offer.carry_from),
            )
            for offer in offers
        ]

    def back(self) -> Action:
        return self.back_to("problems")


def _pip_box(plan: Plan) -> QWidget:
    command = pip_command(plan)
    box = copyable(command, tr("pip command"))
    if plan.environment.on_windows and command.startswith(('"', "'")):
        return column(box, label(tr("In PowerShell, type & and a space before it."), "muted"))
    return box
