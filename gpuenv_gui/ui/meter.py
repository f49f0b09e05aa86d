"""A phase, its bar, and its bytes, speed and time left."""

from PySide6.QtWidgets import QProgressBar, QWidget

from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.text import msg
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.widgets import card, label

_BAR_STEPS = 1000  # a progress bar counts in 32 bits, and a download may not fit


class Meter:
    def __init__(self, *below: QWidget) -> None:
        self.phase, self.figures = label("", "heading"), label("", "muted")
        self.bar = QProgressBar(textVisible=False)
        set_words(self.bar, accessibleName=msg("Progress"))
        self.card = card(self.phase, self.bar, self.figures, *below, spacing=10)

    def reset(self, title: object = None) -> None:
        set_words(self.figures, text="")
        set_words(self.phase, text=title or msg("Getting ready"))
        self.bar.setRange(0, 0)

    def show(self, progress: Progress) -> None:
        set_words(self.phase, text=progress.title)
        set_words(self.figures, text=progress.figures or "")
        self.bar.setMaximum(_BAR_STEPS if progress.total else 0)
        if progress.total:
            self.bar.setValue(min(progress.done * _BAR_STEPS // progress.total, _BAR_STEPS))
