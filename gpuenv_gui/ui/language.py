"""The window's language switch.

Pages need do nothing for it. What they draw at each refresh is put into words afresh. What they keep, such as a
form, is found among the widgets and reworded in place, so input, focus and running work are untouched.
"""

from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QComboBox

from gpuenv_gui.host.preferences import remember_language
from gpuenv_gui.i18n.language import ENGLISH, LANGUAGES, current_language, set_language
from gpuenv_gui.model.text import Text, msg, printable, tr, watch_wording
from gpuenv_gui.ui.session import Session

if TYPE_CHECKING:
    from PySide6.QtGui import QWheelEvent

_MOST_REMEMBERED = 5000  # a download's figures are new words several times a second
_QT_WORDS = "qt-words"


class LanguageSwitch(QComboBox):
    """Make it before any other widget of its window, so that it sees their words being made.

    Signals:
        switched: the language is another, and the kept widgets show it.
    """

    switched = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("language")
        watch_wording(_remember)
        if current_language() != ENGLISH:
            _translate_qt()
        self.setAccessibleName(tr("Language"))
        for code, name in LANGUAGES.items():
            self.addItem(name, code)
        self.setCurrentIndex(self.findData(current_language()))
        self.currentIndexChanged.connect(self._on_chosen)

    def wheelEvent(self, event: "QWheelEvent") -> None:
        """Scrolling the list of steps must not land the user in a language that they can't read."""
        event.ignore()

    def _on_chosen(self) -> None:
        from gpuenv_gui.ui.shown_words import places

        shown = [(_messages[words], replace) for words, replace in places() if words in _messages]
        set_language(self.currentData())
        _translate_qt()
        for message, replace in shown:
            replace(printable(str(message)))
        try:
            remember_language(self._session.host, self.currentData())
        except OSError as error:
            cause = error.strerror or error
            self._session.notice = msg("The language could not be saved for the next start ({cause}).", cause=cause)
        self.switched.emit()
        self._session.changed.emit()


_messages: dict[str, Text] = {}  # by their words, the latest last


def _remember(words: str, message: Text) -> None:
    _messages.pop(key := printable(words), None)
    _messages[key] = message
    if len(_messages) > _MOST_REMEMBERED:
        from gpuenv_gui.ui.shown_words import places

        shown = {each for each, _ in places()}
        for older in [*islice(_messages, _MOST_REMEMBERED // 2)]:
            forgotten = _messages.pop(older)
            if older in shown:
                _messages[older] = forgotten


def _translate_qt() -> None:
    """Its own words: the buttons of stock dialogs, and the menus of text fields."""
    from PySide6.QtCore import QLibraryInfo, QTranslator

    application: QObject | None = QApplication.instance()
    assert application is not None
    translator = application.findChild(QTranslator, _QT_WORDS) or QTranslator(application)
    translator.setObjectName(_QT_WORDS)
    QApplication.removeTranslator(translator)
    if translator.load(f"qtbase_{current_language()}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)):
        QApplication.installTranslator(translator)
