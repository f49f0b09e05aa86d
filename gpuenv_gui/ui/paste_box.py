"""The box that an error is pasted or dropped into."""

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtWidgets import QPlainTextEdit

from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.text_boxes import as_code
from gpuenv_gui.ui.widgets import file_in

_MOST_TO_EDIT = 100_000  # characters; laying out more would stall the window


class PasteBox(QPlainTextEdit):
    """Signals:
    file_given: a file was dropped or pasted.
    long_text_given: a text too long to edit was dropped or pasted.
    """

    file_given = Signal(str)
    long_text_given = Signal(object)

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True, placeholderText=tr("Paste the error here, or drop a file."))
        self.setAccessibleName(tr("The error's text"))
        as_code(self, 16)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return bool(file_in(source)) or source.hasText()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if path := file_in(source):
            self.file_given.emit(path)
        elif len(text := source.text()) > _MOST_TO_EDIT:
            self.long_text_given.emit(text)
        else:
            self.insertPlainText(text)
