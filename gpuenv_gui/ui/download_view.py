"""A download or an install as it runs: its meter, its log, and the offer of another way."""

from collections.abc import Callable, Iterator

from PySide6.QtWidgets import QWidget

from gpuenv_gui.model.progress import Origin, Progress
from gpuenv_gui.model.text import msg, printable
from gpuenv_gui.ui.meter import Meter
from gpuenv_gui.ui.mirror_fallback import DetourBox
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import text_box

_LOG_LINES = 12


class DownloadView:
    """`go_on` starts the work again, once another way is chosen."""

    def __init__(self, session: Session, go_on: Callable[[], None]) -> None:
        self._session = session
        self._slow: Origin | None = None
        self.meter, self.log, self.detour = Meter(), text_box("", msg("Log"), _LOG_LINES), DetourBox(session, go_on)
        self.widgets = self.meter.card, self.log, self.detour

    def reset(self, title: object = None) -> None:
        self._slow = None
        self.log.clear()
        self.meter.reset(title)

    def running(self) -> Iterator[QWidget]:
        yield self.meter.card
        if self._slow and self.detour.offer(self._slow, slow=True):
            yield self.detour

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
