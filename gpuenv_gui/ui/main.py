"""Starts the wizard, or says why it can't start."""

import contextlib
import gc
import signal
import sys
import threading
from collections.abc import Sequence

from gpuenv_gui import __version__
from gpuenv_gui.host import desktop
from gpuenv_gui.host.preferences import preferred_language
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.language import set_language
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.qt import load_enums

# The window's thread waits up to this long after each call into Qt while a job computes, and a page takes hundreds.
_TURN_SECONDS = 0.0002


def main(argv: Sequence[str]) -> int:
    set_language(preferred_language(Host()))
    python, file = _parsed(argv) if argv else (None, None)  # a double click need not wait for argparse
    if obstacle := _obstacle():
        desktop.tell(obstacle)
        return 1
    sys.setswitchinterval(_TURN_SECONDS)
    try:
        return _show(python, file)
    except Exception as error:  # before there is a window to show it in
        from gpuenv_gui.host.own_log import log, own_error, start_logging

        start_logging(Host())
        log.exception("Unexpected error")
        desktop.tell(str(own_error(error)))
        return 1


def _parsed(argv: Sequence[str]) -> tuple[str | None, str | None]:
    """The environment and the file. Also sets the language that is asked for."""
    from gpuenv_gui.host.usage import TranslatedParser, add_language_option, escape_unprintable_help, language_option

    escape_unprintable_help()
    if asked := language_option(argv):
        set_language(asked)
    parser = TranslatedParser(prog="gpuenv-gui", description=tr("The GPU Env Assistant wizard."))
    parser.add_argument("--version", action="version", version=f"gpuenv-gui {__version__}")
    parser.add_argument(
        "file", metavar="FILE", nargs="?", help=tr("a report or a folder of reports to open, or a log to explain")
    )
    parser.add_argument("--python", metavar="P", help=tr("the environment to select at first"))
    add_language_option(parser)
    arguments = parser.parse_args(argv)
    return arguments.python, arguments.file


def _obstacle() -> str | None:
    """Checked first, because Qt aborts the process over any of these."""
    if not desktop.has_display():
        return tr("There is no display to open a window on. “gpuenv check” works in a terminal.")
    if missing := desktop.missing_qt_packages(desktop.uses_x11()):
        command = desktop.install_command(missing)
        return tr("The window needs some system libraries. Install them with: {command}", command=command)
    try:
        import PySide6.QtWidgets  # noqa: F401
    except ImportError as error:
        return tr("Qt could not be loaded ({cause}). “gpuenv check” works without it.", cause=error)
    return None


def _show(python: str | None, file: str | None) -> int:
    (fonts := threading.Thread(target=desktop.read_fonts)).start()
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from gpuenv_gui.ui.session import Session
    from gpuenv_gui.ui.window import Window

    fonts.join()  # before Qt sets the locale, which fontconfig reads
    # The native styles ignore parts of a style sheet. setStyle would cost 15 ms more, to wrap what it returns.
    application = QApplication(["gpuenv-gui", "-style", "Fusion"])
    application.setDesktopFileName("gpuenv-gui")  # Wayland takes the window's icon from that entry
    session = Session(Host())
    session.begin(python)
    session.core.then(gc.freeze)  # or each collection would stall the window to search all that was imported
    window = Window(session)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles a signal only while it is running code of its own.
    heartbeat = QTimer(window, interval=200)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()

    def after_first_paint() -> None:
        load_enums()
        QTimer.singleShot(0, begin_work)  # each in a turn of its own, since both are slow

    def begin_work() -> None:
        from gpuenv_gui.host.own_log import start_logging
        from gpuenv_gui.ui.crash_dialog import mishaps_shown

        start_logging(session.host)
        until_the_end.enter_context(mishaps_shown(window))
        QTimer.singleShot(0, session.core.start)

    # Any sooner, and it would take the interpreter's time from the painting.
    window.first_painted.connect(lambda: QTimer.singleShot(0, after_first_paint))
    window.show()
    if file is not None:
        window.open_file(file)
    with contextlib.ExitStack() as until_the_end:
        until_the_end.callback(session.end_all_work)  # a log-out can end the loop without asking the window
        return application.exec()
