"""The Start page is painted before the core is loaded, and what the user does meanwhile is not lost."""

import json
import sys

from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.window import Window
from tests.support.computer import PROJECT

_UNTIL_SCANNED = f"""
import json, sys
sys.path.insert(0, {str(PROJECT)!r})
from PySide6.QtWidgets import QLabel, QWidget
def show(window):
    def on_painted():
        words = [each.text() for each in window.findChildren(QLabel) if each.isVisible()]
        seen.setdefault("first paint", (words, [*sys.modules, *vars(sys.modules["PySide6.QtCore"])]))
    def on_idle():
        print(json.dumps([*seen["first paint"], window.session.diagnosis is not None]))
        window.close()
    seen = dict()
    window.first_painted.connect(on_painted)
    window.session.jobs.idle.connect(on_idle)
    window.setVisible(True)
QWidget.show = lambda widget: show(widget) if widget.isWindow() else widget.setVisible(True)
from gpuenv_gui.launch import wizard
sys.exit(wizard())
"""


def test_the_first_paint_is_the_start_page_without_the_core(computer):
    computer.environ["QT_QPA_PLATFORM"] = "offscreen"
    run = computer.run([sys.executable, "-c", _UNTIL_SCANNED])
    assert run.code == 0, run.err
    words, modules, scanned = json.loads(run.out)
    assert {"My code does not use the GPU", "Looking at this computer…"} <= set(words)
    layers = {name.split(".")[1] for name in modules if name.startswith("gpuenv_gui.")}
    assert layers == {"launch", "bundled", "model", "host", "ui"}
    slow_to_load = {"gpuenv_gui.model.snapshot", "gpuenv_gui.host.usage", "logging.handlers", "subprocess", "Qt"}
    assert not slow_to_load & set(modules)
    assert scanned


def test_a_page_chosen_while_the_core_loads_is_shown_afterwards(qtbot, computer):
    session = Session(computer.host())
    session.begin(None)
    qtbot.addWidget(window := Window(session))
    window.side.tools["setup"].click()
    assert list(window.pages) == ["start"]
    session.core.start()
    qtbot.waitUntil(lambda: session.diagnosis is not None and not session.jobs.busy, timeout=60_000)
    assert (session.page, list(window.pages)) == ("setup", ["start", "setup"])


def test_a_file_given_at_the_start_is_opened_once_the_core_is_loaded(qtbot, computer):
    session = Session(computer.host())
    session.begin(None)
    qtbot.addWidget(window := Window(session))
    window.open_file(str(computer.write(computer.home / "log.txt", "CUDA out of memory. Tried to allocate 2.00 GiB")))
    session.core.start()
    qtbot.waitUntil(lambda: session.log is not None and not session.jobs.busy, timeout=60_000)
    assert window.pages["explain"].explanation.findings[0].code == "out-of-memory"


def test_the_start_page_gets_its_logo_and_its_buttons_line_up(qtbot, computer):
    qtbot.addWidget(window := Window(Session(computer.host())))
    window.show()
    qtbot.waitUntil(lambda: not window.side.logo.pixmap().isNull())
    assert not window.windowIcon().isNull()
    assert len({button.width() for button in window.pages["start"].choices.values()}) == 1
