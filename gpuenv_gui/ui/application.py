"""Shows the window, and runs Qt's event loop until it is closed."""

import signal
import sys

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from gpuenv_gui.host.system import Host
from gpuenv_gui.ui.crash_dialog import showing_errors
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.window import Window

# The window's thread waits up to this long after each call into Qt while a job computes, and a page takes hundreds.
_SWITCH_SECONDS = 0.0002


def run(host: Host, python: str | None, file: str | None) -> int:
    """Run the wizard with that environment selected and that file open, and return the exit code."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    application = QApplication(["gpuenv-gui"])
    application.setStyle("Fusion")  # the native styles ignore parts of a style sheet
    application.setDesktopFileName("gpuenv-gui")  # Wayland takes the window's icon from that entry
    session = Session(host)
    window = Window(session)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles a signal only while it is running code of its own.
    heartbeat = QTimer(window, interval=200)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    try:
        with showing_errors(window):
            session.scan(python)
            if file is not None:
                window.open_file(file)
            window.show()
            return application.exec()
    finally:
        session.end_all_work()  # a log-out can end the loop without asking the window
