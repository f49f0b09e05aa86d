"""A plan's licence, with the box that accepts it."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QCheckBox, QWidget

from gpuenv_gui.model.text import msg, printable
from gpuenv_gui.ui.flow import Flow
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import fill


class LicenceBox(QWidget):
    """A page keeps this between refreshes, so that ticking the box does not scroll the text."""

    def __init__(self, flow: Flow[Any, Any], on_click: Callable[[], None]) -> None:
        super().__init__()
        self._flow, self._shown = flow, ""
        self._text = text_box("", msg("NVIDIA's licence"), 7)
        self.consent = set_words(QCheckBox(), text=msg("I accept this licence"))
        self.consent.toggled.connect(lambda checked: setattr(flow, "licence_accepted", checked))
        self.consent.clicked.connect(lambda: on_click())
        fill(self, self._text, self.consent, spacing=12)

    def showing(self, licence: str) -> QWidget:
        if licence != self._shown:
            self._shown = licence
            self._text.setPlainText("\n".join(map(printable, licence.expandtabs().splitlines())))
        self.consent.setChecked(self._flow.licence_accepted)
        return self
