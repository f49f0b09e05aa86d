"""An opened report's fix, as steps to send back in its user's language."""

import os
from collections.abc import Iterator

from msgspec.structs import replace
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QWidget

from gpuenv_gui.i18n.language import LANGUAGES, current_language
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations import support
from gpuenv_gui.report.support.instructions import Instructions
from gpuenv_gui.report.support.shells import SHELL_TITLES, Shell, shells_of
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import banner, choice_box, folded, from_left, label

_LINES = 19


class SendFixPage(Page):
    name = "send"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.written: Instructions | None = None
        self._shell: Shell | None = None  # None until someone chooses
        self._language: str | None = None
        self.language, self.shell = choice_box(msg("Their language")), choice_box(msg("Their shell"))
        for code, name in LANGUAGES.items():
            self.language.addItem(name, code)
        self.language.activated.connect(self._on_language)
        self.shell.activated.connect(self._on_shell)
        names = label(msg("Their language"), wrap=False), label(msg("Their shell"), wrap=False)
        self._choices = from_left(names[0], self.language, names[1], self.shell)
        self.kept.append(self._choices)
        session.computer_changed.connect(self._forget)

    def content(self) -> Iterator[QWidget]:
        self.written = None
        if (opened := self.session.opened) is None:
            return
        try:
            written = self.written = support.steps_for(opened, self.session.python, self._shell, self._language)
        except Failure as failure:
            yield banner("error", failure.text)
            return
        self.shell.clear()
        for shell in shells_of(opened.diagnosis.snapshot.machine.os):
            self.shell.addItem(SHELL_TITLES[shell], shell)
        self.shell.setCurrentIndex(self.shell.findData(written.shell))
        self.language.setCurrentIndex(self.language.findData(written.language))
        yield label(tr("Read these steps, and send them to the report's user. Nothing is run on this computer."))
        yield from (banner("warning", remark) for remark in written.remarks)
        yield self._choices
        yield text_box(written.as_text(), tr("The steps"), _LINES)
        if written.language != current_language():
            title = tr("The same in your language")
            yield folded(title, text_box(replace(written, language=current_language()).as_text(), title, _LINES))

    def primary(self) -> Action:
        return Action(tr("Copy the steps"), self._copy if self.written else None)

    def secondary(self) -> Action:
        return Action(tr("Save the steps…"), self._save if self.written else None)

    def back(self) -> Action:
        return self.back_to("problems" if self.session.problems else "stack")

    def _copy(self) -> None:
        if self.written:
            QGuiApplication.clipboard().setText(self.written.as_text())
            self.session.tell(msg("The steps are copied. Paste them into your reply."))

    def _save(self) -> None:
        usual = os.path.join(os.path.expanduser("~"), "gpuenv-steps.txt")
        path, _ = QFileDialog.getSaveFileName(self, tr("Save the steps"), usual, "*.txt")
        if not (path and self.written):
            return
        try:
            support.save_steps(self.written, path)
        except Failure as failure:
            self.session.tell(failure)
        else:
            self.session.tell(msg("The steps are saved in {path}.", path=path))

    def _on_language(self) -> None:
        self._language = self.language.currentData()
        self.session.go(self.name)

    def _on_shell(self) -> None:
        self._shell = self.shell.currentData()
        self.session.go(self.name)

    def _forget(self) -> None:
        self._shell = self._language = None
