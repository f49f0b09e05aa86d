"""A download or an install as it runs: its meter, its log, and the offer of another way."""

from collections.abc import Callable, Iterator
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from gpuenv_gui.download.indexes import checked_index
from gpuenv_gui.knowledge.mirrors import with_address
from gpuenv_gui.model.download import MirrorChoice
from gpuenv_gui.model.errors import BadInput, Contradiction, IndexFailure
from gpuenv_gui.model.progress import Origin, Progress
from gpuenv_gui.model.text import Text, msg, printable
from gpuenv_gui.operations.downloads import fallbacks
from gpuenv_gui.ui.flow import Flow
from gpuenv_gui.ui.messages import add_item, set_words
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import button, card, choice_box, fill, label, line_edit, row

_LOG_LINES = 12
_BAR_STEPS = 1000  # a progress bar counts in 32 bits, and a download may not fit


class Meter:
    """Shows a phase, its bar, and its bytes, speed and time left."""

    def __init__(self, *below: QWidget) -> None:
        self.phase, self.figures = label("", "heading"), label("", "muted")
        self.bar = QProgressBar(textVisible=False)
        set_words(self.bar, accessibleName=msg("Progress"))
        self.card = card(self.phase, self.bar, self.figures, *below, spacing=10)

    def reset(self, title: Text | None = None) -> None:
        set_words(self.figures, text="")
        set_words(self.phase, text=title or msg("Getting ready"))
        self.bar.setRange(0, 0)

    def show(self, progress: Progress) -> None:
        set_words(self.phase, text=progress.title)
        set_words(self.figures, text=progress.figures or "")
        self.bar.setMaximum(_BAR_STEPS if progress.total else 0)
        if progress.total:
            self.bar.setValue(min(progress.done * _BAR_STEPS // progress.total, _BAR_STEPS))


class DownloadView:
    """Shows a flow's progress, and retries it once a mirror is chosen."""

    def __init__(self, session: Session, flow: Flow[Any, Any]) -> None:
        self._session = session
        self._slow: Origin | None = None
        self.meter, self.log = Meter(), text_box("", msg("Log"), _LOG_LINES)
        self.mirror_box = MirrorBox(session, flow.retry)
        self.widgets = self.meter.card, self.log, self.mirror_box
        flow.display = self
        self.reset()

    def reset(self, title: Text | None = None) -> None:
        self._slow = None
        self.log.clear()
        self.meter.reset(title)

    def running(self) -> Iterator[QWidget]:
        yield self.meter.card
        if self._slow and self.mirror_box.offer(self._slow, slow=True):
            yield self.mirror_box

    def show(self, progress: Progress) -> None:
        # The offer stays when the speed picks up, or it could vanish under the pointer.
        slow = (self._slow or progress.slow) if progress.phase == "download" else None
        if slow != self._slow:
            self._slow = slow
            self._session.changed.emit()
        if self.meter.phase.text() != str(progress.title):
            self.log.appendPlainText(str(progress.title))
        if progress.note:
            self.log.appendPlainText("  " + printable(str(progress.note)))
        self.meter.show(progress)


class MirrorBox(QWidget):
    """`retry` is called once `session.options` holds the choice, and any running job has ended."""

    def __init__(self, session: Session, retry: Callable[[], None]) -> None:
        super().__init__()
        self._session, self._retry = session, retry
        self._origin: Origin = "other"
        self._fallbacks: list[MirrorChoice] = []
        self._words, self._error = label(""), label("")
        self.choices = choice_box(msg("Another way to download"))
        self.address = line_edit(msg("The mirror's address"), msg("The mirror's address"))
        self.button = button(msg("Continue"), self._on_confirmed)
        choice = row(self.choices, self.button, stretch=0)
        fill(self, card(self._words, choice, self.address, self._error, status="warning", spacing=8))
        self.choices.currentIndexChanged.connect(self._on_selected)
        self.address.returnPressed.connect(self._on_confirmed)

    def after_failure(self) -> Iterator[QWidget]:
        """Yield this box, if the last work failed in a way that it can help with."""
        failure = self._session.failure
        if isinstance(failure, IndexFailure) and not isinstance(failure, Contradiction) and self.offer(failure.origin):
            yield self

    def offer(self, origin: Origin, *, slow: bool = False) -> bool:
        """Fill the box, and return whether there is anything to offer."""
        session = self._session
        offered = fallbacks(
            session.host, session.options, origin, session.environment.prefix if session.environment else ""
        )
        if (origin, offered) != (self._origin, self._fallbacks) or not self.choices.count():
            self._origin, self._fallbacks = origin, offered
            self.choices.clear()
            for fallback in offered:
                add_item(self.choices, fallback.title)
            if origin != "other" and not session.options.offline:
                add_item(self.choices, msg("Use another mirror…"))
        set_words(
            self._words,
            text=msg("The download is slow. You can wait, or try another way. What has been downloaded is kept.")
            if slow
            else msg("Another way may work. What has been downloaded is kept."),
        )
        return bool(self.choices.count())

    def _on_selected(self, position: int) -> None:
        self.address.setVisible(position == len(self._fallbacks))
        self._error.hide()

    def _on_confirmed(self) -> None:
        session, position = self._session, self.choices.currentIndex()
        if position < len(self._fallbacks):
            session.options = self._fallbacks[position].options
        else:
            try:
                session.options = with_address(session.options, self._origin, checked_index(self.address.text()))
            except BadInput as bad:
                set_words(self._error, text=bad.text)
                self._error.show()
                return
        self.button.setEnabled(False)
        _once_stopped(session, self._on_stopped)

    def _on_stopped(self) -> None:
        self.button.setEnabled(True)
        if self.isEnabled():  # a window that is closing is not
            self._retry()


def _once_stopped(session: Session, then: Callable[[], None]) -> None:
    """Stop the running job and wait for it, since it holds locks that the next one needs."""
    if session.jobs.busy:
        session.jobs.abandon()
        session.jobs.idle.connect(then, Qt.ConnectionType.SingleShotConnection)
    else:
        then()
