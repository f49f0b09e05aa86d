"""The window as its entry point starts it."""

import json
import sys

from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.window import Window
from tests.support.computer import PROJECT

_UNTIL_IDLE = f"""
import json, sys
sys.path.insert(0, {str(PROJECT)!r})
from PySide6.QtWidgets import QLabel, QWidget
def show(window):
    def words():
        return [label.text() for label in window.findChildren(QLabel) if label.isVisible()]
    def on_idle():
        print(json.dumps([at_first, words()]))
        window.close()
    window.setVisible(True)
    at_first = words()
    window.session.jobs.idle.connect(on_idle)
QWidget.show = lambda widget: show(widget) if widget.isWindow() else widget.setVisible(True)
from gpuenv_gui.launch import wizard
sys.exit(wizard())
"""


def words_at_first_and_at_last(computer, *arguments):
    computer.environ["QT_QPA_PLATFORM"] = "offscreen"
    run = computer.run([sys.executable, "-c", _UNTIL_IDLE, *arguments])
    assert run.code == 0, run.err
    return json.loads(run.out)


def test_the_start_page_is_shown_while_the_scan_runs(computer):
    first, last = words_at_first_and_at_last(computer)
    assert {"My code does not use the GPU", "Looking at this computer…"} <= set(first)
    assert any("Python environment" in words for words in last)


def test_a_file_given_at_the_start_is_opened(computer):
    log = computer.write(computer.home / "log.txt", "CUDA out of memory. Tried to allocate 2.00 GiB")
    _, last = words_at_first_and_at_last(computer, str(log))
    assert any("out-of-memory" in words for words in last)


def test_the_start_page_has_its_logo_and_its_buttons_line_up(qtbot, computer):
    qtbot.addWidget(window := Window(Session(computer.host())))
    window.show()
    assert not window.side.logo.pixmap().isNull()
    assert not window.windowIcon().isNull()
    assert len({button.width() for button in window.pages["start"].choices.values()}) == 1
