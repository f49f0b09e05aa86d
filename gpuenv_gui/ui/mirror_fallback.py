"""Offers a mirror, or a way without the proxy, while a download is slow or once it has failed."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gpuenv_gui.download.indexes import checked_index
from gpuenv_gui.knowledge.mirrors import with_address
from gpuenv_gui.model.download import Detour
from gpuenv_gui.model.errors import BadInput, IndexFailure
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations.downloads import detours
from gpuenv_gui.ui.messages import add_item, set_words
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import button, card, choice_box, fill, label, line_edit, row


class DetourBox(QWidget):
    """`go_on` is called once `session.options` holds the choice, and any running job has ended."""

    def __init__(self, session: Session, go_on: Callable[[], None]) -> None:
        super().__init__()
        self._session, self._go_on = session, go_on
        self._origin: Origin = "other"
        self._ways: list[Detour] = []
        self._words, self._complaint = label(""), label("")
        self.choices = choice_box(msg("Another way to download"))
        self.address = line_edit(msg("The mirror's address"), msg("The mirror's address"))
        self.button = button(msg("Go on this way"), self._on_confirmed)
        choice = row(self.choices, self.button, stretch=0)
        fill(self, card(self._words, choice, self.address, self._complaint, status="warning", spacing=8))
        self.choices.currentIndexChanged.connect(self._on_selected)
        self.address.returnPressed.connect(self._on_confirmed)

    def after_failure(self) -> Iterator[QWidget]:
        """Itself, if the last work failed in a way that it can help with."""
        if isinstance(failure := self._session.failure, IndexFailure) and self.offer(failure.origin):
            yield self

    def offer(self, origin: Origin, *, slow: bool = False) -> bool:
        """False if there is nothing to offer."""
        session = self._session
        ways = detours(session.host, session.options, origin, session.environment.prefix if session.environment else "")
        if (origin, ways) != (self._origin, self._ways) or not self.choices.count():
            self._origin, self._ways = origin, ways
            self.choices.clear()
            for way in ways:
                add_item(self.choices, way.title)
            if origin != "other" and not session.options.offline:
                add_item(self.choices, msg("Use another mirror…"))
        set_words(
            self._words,
            text=msg("The download is slow. You can wait, or go on by another way. What has been downloaded is kept.")
            if slow
            else msg("Another way may work. What has been downloaded is kept."),
        )
        return bool(self.choices.count())

    def _on_selected(self, position: int) -> None:
        self.address.setVisible(position == len(self._ways))
        self._complaint.hide()

    def _on_confirmed(self) -> None:
        session, position = self._session, self.choices.currentIndex()
        if position < len(self._ways):
            session.options = self._ways[position].options
        else:
            try:
                session.options = with_address(session.options, self._origin, checked_index(self.address.text()))
            except BadInput as bad:
                set_words(self._complaint, text=bad.text)
                self._complaint.show()
                return
        self.button.setEnabled(False)
        _once_stopped(session, self._on_stopped)

    def _on_stopped(self) -> None:
        self.button.setEnabled(True)
        if self.isEnabled():  # a window that is closing is not
            self._go_on()


def _once_stopped(session: Session, then: Callable[[], None]) -> None:
    """The running job holds locks that the next one needs."""
    if session.jobs.busy:
        session.jobs.abandon()
        session.jobs.idle.connect(then, Qt.ConnectionType.SingleShotConnection)
    else:
        then()
