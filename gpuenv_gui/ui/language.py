"""The window's language switch."""

from PySide6.QtCore import QLibraryInfo, QObject, QTranslator, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QComboBox

from gpuenv_gui.host.preferences import remember_language
from gpuenv_gui.i18n.language import LANGUAGES, current_language, set_language
from gpuenv_gui.model.text import msg
from gpuenv_gui.ui.messages import retranslate, set_words
from gpuenv_gui.ui.session import Session

_QT_WORDS = "qt-words"


class LanguageSwitch(QComboBox):
    """Signals:
    switched: the language is another, and the kept widgets show it.
    """

    switched = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("language")
        _translate_qt()
        set_words(self, accessibleName=msg("Language"))
        for code, name in LANGUAGES.items():
            self.addItem(name, code)
        self.setCurrentIndex(self.findData(current_language()))
        self.currentIndexChanged.connect(self._on_chosen)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the list of steps must not land the user in a language that they can't read."""
        event.ignore()

    def _on_chosen(self) -> None:
        set_language(self.currentData())
        _translate_qt()
        retranslate()
        try:
            remember_language(self._session.host, self.currentData())
        except OSError as error:
            cause = error.strerror or error
            self._session.notice = msg("The language could not be saved for the next start ({cause}).", cause=cause)
        self.switched.emit()
        self._session.changed.emit()


def _translate_qt() -> None:
    """Translate Qt's own words: the buttons of stock dialogs, and the menus of text fields."""
    application: QObject | None = QApplication.instance()
    assert application is not None
    translator = application.findChild(QTranslator, _QT_WORDS) or QTranslator(application)
    translator.setObjectName(_QT_WORDS)
    QApplication.removeTranslator(translator)
    if translator.load(f"qtbase_{current_language()}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)):
        QApplication.installTranslator(translator)
