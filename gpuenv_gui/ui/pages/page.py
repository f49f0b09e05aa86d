"""What every page has: a title, content drawn from the session, and up to three buttons."""

from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, NamedTuple

from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from gpuenv_gui.model.actions import Subcommand, SubcommandName
from gpuenv_gui.model.errors import Cancelled
from gpuenv_gui.model.finding import Finding, with_consequences
from gpuenv_gui.model.offers import RepairBlocked
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.history import undo_summary
from gpuenv_gui.ui.finding_view import finding_card
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.page_names import PAGES, PageName
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import MessageBox, banner, button, caption, fill, named, swap

_PAGE_FOR: dict[SubcommandName, PageName] = {
    "check": "stack",
    "fix": "stack",
    "recommend": "setup",
    "toolkit": "toolkit",
}


class Action(NamedTuple):
    text: str
    run: Callable[[], object] | None  # None shows the button, disabled


class Page(QScrollArea):
    name: ClassVar[PageName]

    def __init__(self, session: Session) -> None:
        super().__init__(widgetResizable=True)
        self.session = session
        self.kept: list[QWidget] = []  # widgets that outlive a refresh, because they hold focus, input or a log
        self._shown: list[QWidget] = []
        self.setFrameShape(QFrame.Shape.NoFrame)
        set_words(self, accessibleName=PAGES[self.name].title)
        body = named(QWidget(), "body")
        self._layout = fill(body, spacing=12)
        self._layout.setContentsMargins(28, 22, 28, 18)
        self._layout.addStretch(1)
        self.setWidget(body)

    @property
    def title(self) -> str:
        return str(PAGES[self.name].title)

    def content(self) -> Iterator[QWidget]:
        raise NotImplementedError

    def primary(self) -> Action | None:
        return None

    def secondary(self) -> Action | None:
        return None

    def back(self) -> Action | None:
        return None

    def field(self) -> QWidget | None:
        """Return the widget that takes the keyboard in place of the primary button."""
        return None

    def back_to(self, page: PageName) -> Action:
        return Action(tr("Back"), lambda: self.session.go(page))

    def cancel_action(self) -> Action:
        return Action(tr("Stopping…"), None) if self.session.stopping else Action(tr("Cancel"), self.session.stop)

    def test_action(self) -> Action | None:
        if not self.session.opened:
            return Action(tr("Run the GPU test"), self.session.test)
        return Action(tr("See the GPU test"), lambda: self.session.go("test")) if self.session.result else None

    def undo_action(self) -> Action | None:
        return Action(tr("Undo the repair…"), self._ask_to_undo) if self.session.last_repair else None

    def cards(self, findings: Iterable[Finding]) -> list[QWidget]:
        """Return a card for each root cause, with what follows from it folded inside."""
        return [
            finding_card(*group, None if self.session.opened else self._button_for)
            for group in with_consequences(findings)
        ]

    def _button_for(self, subcommand: Subcommand) -> QWidget | None:
        """Return the button for a subcommand, unless it would lead to this very page."""
        if _PAGE_FOR[subcommand.name] == self.name:
            return None
        return button(str(subcommand.button_title), lambda: self.follow(subcommand))

    def follow(self, subcommand: Subcommand) -> None:
        if subcommand.name == "recommend":
            self.session.set_up(subcommand.wanted, subcommand.python if "==" in subcommand.wanted else None)
        else:
            self.session.go(_PAGE_FOR[subcommand.name])

    def refresh(self, arrived: bool) -> None:
        widgets = [caption(self.title, "title"), *self._outcome(), *self.content()]
        swap(self._layout, self._shown, widgets, self.kept)
        self._shown = widgets
        if arrived and self.isVisible():
            self.verticalScrollBar().setValue(0)

    def ask(self, lines: Iterable[object], yes: Action, no: str) -> None:
        """Open a question, to which declining is the default answer."""
        box = MessageBox(self, MessageBox.Icon.Question, yes.text, lines)
        box.setDefaultButton(box.offer(yes.text, lambda: yes.run and yes.run(), no))
        box.open()

    def _outcome(self) -> Iterator[QWidget]:
        if failure := self.session.failure:
            yield banner("info" if isinstance(failure, Cancelled) else "error", failure.text)
            if isinstance(failure, RepairBlocked) and failure.commands:
                yield copyable("\n".join(failure.commands), tr("Commands"))
        elif self.session.notice:
            yield banner("info", self.session.notice)

    def _ask_to_undo(self) -> None:
        if journal := self.session.last_repair:
            undo = Action(tr("Undo the repair"), lambda: self.session.undo(journal.id))
            self.ask([undo_summary(journal)], undo, tr("Keep it"))
