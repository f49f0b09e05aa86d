"""The GPU test's steps, as they turn green or red."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from gpuenv_gui.i18n.language import current_language
from gpuenv_gui.model import wording
from gpuenv_gui.model.results import TestStep
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.folding import folded
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import column, fill_as_card, label, marked, row, swap


class TestStepList(QFrame):
    """Only a step that has changed is drawn again, so what the user has unfolded stays open."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: list[tuple[object, QWidget]] = []
        self._layout = fill_as_card(self, spacing=12)

    def show_steps(self, steps: Sequence[TestStep], *, running: bool) -> None:
        old, self._shown = self._shown, []
        for position, step in enumerate(steps):
            stopped = not running and step.status in ("waiting", "running")
            state = step, stopped, current_language()
            if position < len(old) and old[position][0] == state:
                self._shown.append(old[position])
            else:
                self._shown.append((state, _step(step, stopped)))
        swap(self._layout, [widget for _, widget in old], [widget for _, widget in self._shown])


def _step(step: TestStep, stopped: bool) -> QWidget:
    status = "skipped" if stopped else step.status
    word = label(wording.status_name(status), "muted", wrap=False)
    word.setAlignment(Qt.AlignmentFlag.AlignTop)
    parts = [row(label(step.title, "strong"), word, stretch=0)]
    parts += [
        label(line, "muted") for line in ([tr("Stopped before its end.")] if stopped else wording.step_lines(step))
    ]
    for title, text in (
        (tr("What it printed"), step.output),
        (tr("Libraries that it loaded"), "\n".join(str(wording.loaded_library(library)) for library in step.libraries)),
    ):
        if text:
            parts.append(folded(title, copyable(text, title)))
    return marked(status, column(*parts, spacing=1))
