"""The welcome, shown while the scan already runs."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from PySide6.QtWidgets import QPushButton, QWidget

from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import Text, msg, nmsg, tr
from gpuenv_gui.operations import setup
from gpuenv_gui.operations.setup_request import title_of
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.page_names import PageName
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.report_view import ask_for_report, overview
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import busy, button, caption, card, column, label, marked, offer, row


class StartPage(Page):
    name = "start"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.choices: dict[str, QPushButton] = {}
        self._choices = column(
            self._choice(
                "stack",
                msg("Check this computer"),
                msg("My code does not use the GPU"),
                msg("Finds the cause, offers a repair that you can undo, and tests the GPU."),
            ),
            self._choice(
                "setup",
                msg("Set up a framework"),
                msg("I am starting from scratch"),
                msg(
                    "Makes a new environment that fits this computer, for a framework or a project's requirements.txt."
                ),
            ),
            self._choice(
                "explain",
                msg("Explain an error"),
                msg("I have an error message"),
                msg("Paste it or open a log, and read what it means and what to do."),
            ),
            self._choice(
                "report",
                msg("Open a report"),
                msg("I am helping someone"),
                msg("Shows their computer, from the report that they saved. You can also drop the file here."),
            ),
            spacing=10,
        )
        self.kept.append(self._choices)

    @property
    def title(self) -> str:
        return tr("A report from another computer") if self.session.opened else tr("Let's get your GPU working")

    def refresh(self, arrived: bool) -> None:
        super().refresh(arrived)
        widest = max(choice.sizeHint().width() for choice in self.choices.values())
        for choice in self.choices.values():
            choice.setMinimumWidth(widest)

    def content(self) -> Iterator[QWidget]:
        if self.session.activity == "report":
            yield busy(tr("Opening the report…"))
        elif self.session.opened:
            yield from overview(self.session.opened)
        else:
            yield from self._welcome()

    def _welcome(self) -> Iterator[QWidget]:
        yield caption(
            tr("This assistant gets TensorFlow, PyTorch, JAX, ONNX Runtime, CuPy or Paddle to use your NVIDIA GPU.")
        )
        if waiting := self._waiting_setup():
            yield self._waiting_card(waiting)
        yield self._choices
        yield caption(
            tr("You see every change first. It never changes your driver, and needs no administrator's password."),
            "muted",
        )
        if self.session.activity == "scan":
            yield busy(tr("Looking at this computer…"))
        elif diagnosis := self.session.diagnosis:
            gpus = diagnosis.snapshot.machine.gpus
            gpu = (
                tr("GPU: {name}.", name=diagnosis.stacks[0].chain[0].summary) if gpus else tr("No NVIDIA GPU was seen.")
            )
            count = len(self.session.environments)
            found = nmsg("{count} Python environment was found.", "{count} Python environments were found.", count)
            lines, coverage = [label(gpu), label(found)], diagnosis.snapshot.coverage
            if coverage.cut_short or coverage.dead_folders:
                lines.append(label(tr("Some folders were not searched.")))
            yield card(marked("info", column(*lines, spacing=2)))

    def primary(self) -> Action:
        if self.session.activity == "report":
            return Action(tr("Next"), None)
        if self.session.opened:
            return Action(tr("See that computer"), lambda: self.session.go("stack"))
        if waiting := self._waiting_setup():
            return Action(tr("Continue the set-up"), lambda: self.session.setup_resumed.emit(waiting))
        return Action(tr("Check this computer"), lambda: self.session.go("stack"))

    def secondary(self) -> Action | None:
        return Action(tr("Open another report…"), self._choose_report) if self.session.opened else None

    def _choose_report(self) -> None:
        if path := ask_for_report(self):
            self.session.open_report(path)

    def _waiting_setup(self) -> SetupRequest | None:
        return setup.waiting(self.session.host)

    def _waiting_card(self, request: SetupRequest) -> QWidget:
        heading = label(tr("A set-up is waiting"), "heading")
        about = label(tr("You chose {wanted}, to go into {path}", wanted=title_of(request), path=request.folder))
        return offer(marked("info", column(heading, about, spacing=2)), tr("Forget it"), self._forget, "warning")

    def _forget(self) -> None:
        try:
            setup.forget(self.session.host)
        except Failure as failure:
            self.session.failure = failure
        self.session.changed.emit()

    def _choice(self, page: PageName | Literal["report"], action: Text, heading: Text, about: Text) -> QWidget:
        choose = self._choose_report if page == "report" else partial(self.session.go, page)
        chooser = self.choices[page] = button(action, choose)
        set_words(chooser, accessibleDescription=about)
        return card(row(column(caption(heading, "heading"), caption(about), spacing=2), chooser, stretch=0, spacing=16))
