"""Errors of the program's own are logged and shown."""

import json

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMessageBox

from gpuenv_gui.cli.main import main
from gpuenv_gui.host.app_log import log, log_file, start_logging
from gpuenv_gui.ui.crash_dialog import showing_errors
from gpuenv_gui.ui.report_dialog import ReportDialog


@pytest.fixture
def logged(computer):
    handler = start_logging(computer.host())
    yield log_file(computer.host())
    log.removeHandler(handler)
    handler.close()


def fail(*_, **__):
    raise KeyError("<b>boom</b>")


def test_a_command_names_the_error_and_the_log(computer, monkeypatch, capsys):
    monkeypatch.setattr("gpuenv_gui.cli.check.check", fail)
    assert main(["check", "--json"], computer.host()) == 1
    error = json.loads(capsys.readouterr().out)["error"]
    assert all(words in error for words in ("KeyError", "test_crash_dialog.py:", str(log_file(computer.host()))))
    assert "Traceback" in log_file(computer.host()).read_text("utf-8")


@pytest.mark.parametrize("where", ["in a job", "on the window's thread"])
def test_the_window_shows_it_once_and_offers_a_report(open_wizard, logged, where):
    wizard = open_wizard()
    wizard.settle()
    with showing_errors(wizard.window):
        for _ in range(2):
            if where == "in a job":
                wizard.session.jobs.start(fail, print, lambda _: None)
            else:
                QTimer.singleShot(0, fail)
                wizard.qtbot.wait(20)  # in an event loop: processEvents of Qt 6.9 would raise it here
            wizard.settle()
    [box] = wizard.window.findChildren(QMessageBox)
    assert "<b>boom</b>" in box.text()
    assert box.textFormat().name == "PlainText"
    assert box.text().startswith("The fault is in this assistant")
    assert logged.read_text("utf-8").count("Traceback") == 2
    wizard.click(next(button for button in box.buttons() if button.text() == "Save report…"))
    wizard.until(
        lambda: (dialog := wizard.window.findChild(ReportDialog)) and "KeyError" in dialog.preview.toPlainText()
    )
    assert "test_crash_dialog.py:" in wizard.window.findChild(ReportDialog).preview.toPlainText()


def test_the_log_is_rotated(logged):
    for _ in range(50):
        log.info("x" * 100_000)
    assert sorted(path.name for path in logged.parent.iterdir()) == ["gpuenv.log", "gpuenv.log.1", "gpuenv.log.2"]


def test_a_log_that_cant_be_written_stops_nothing(computer, capsys):
    computer.write(computer.folder / "state", "a file in the folder's place")
    handler = start_logging(computer.host())
    log.removeHandler(handler)
    handler.close()
    assert capsys.readouterr() == ("", "")
