"""The page "Explain an error"."""

import threading

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel

from gpuenv_gui.operations import explain as logs
from tests.support.log_cases import ASSERT, FACTORY, NO_IMAGE
from tests.support.logs import NO_CUDNN


@pytest.fixture
def open_page(open_wizard):
    def open_it(log=None):
        wizard = open_wizard()
        wizard.click(wizard.window.side.tools["explain"])
        if log is not None:
            QApplication.clipboard().setText(log)
            wizard.page.box.paste()
            wizard.press("Explain it")
        return wizard

    return open_it


def test_a_pasted_log_is_answered_with_its_lines_marked(open_page):
    wizard = open_page(f"{FACTORY}<b>{ASSERT}RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED\n")
    for words in ("application-bug", "[Harmless] 2024", "[Cause] <b>Loss.cu", "[Aftermath] RuntimeError"):
        assert words in wizard.text
    assert {label.textFormat() for label in wizard.page.findChildren(QLabel) if label.text()} == {
        Qt.TextFormat.PlainText
    }
    wizard.press("Back")
    assert ASSERT in wizard.page.box.toPlainText()


def test_an_undecided_log_asks_one_question(open_page):
    text = open_page(NO_IMAGE).text
    assert all(words in text for words in ("does not decide", "gpu-too-new", "gpu-too-old", "To settle it: Which GPU"))
    assert "press Back and add the answer" in text


def test_nothing_pasted_is_said(open_page):
    assert "the log is empty" in open_page("").text


def test_a_file_is_opened_or_dropped(open_page, computer, monkeypatch):
    wizard = open_page()
    log = computer.write(computer.home / "train.log", ASSERT.encode("utf-16"))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(log), ""))
    wizard.press("Open a file…")
    assert "application-bug" in wizard.text
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(computer.write(computer.home / "error.png", b"\x89PNG\r\n\x1a\n"))])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    wizard.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))
    wizard.settle()
    assert "This is a picture" in wizard.text
    assert "application-bug" not in wizard.text


def test_a_text_too_long_to_edit_is_explained_at_once(open_page):
    wizard = open_page()
    QApplication.clipboard().setText("step 1\n" * 40_000 + ASSERT + "step 2\n" * 40_000)
    wizard.page.box.paste()
    wizard.settle()
    assert "[Cause] Loss.cu" in wizard.text
    assert wizard.page.box.toPlainText() == ""


def test_reading_can_be_stopped(open_page, computer, monkeypatch):
    wizard, stopped, relevant_passages = open_page(), threading.Event(), logs.relevant_passages
    monkeypatch.setattr(logs, "relevant_passages", lambda pieces: stopped.wait(60) and relevant_passages(pieces))
    wizard.window.open_file(str(computer.write(computer.home / "train.log", ASSERT)))
    wizard.press("Stop", wait=False)
    stopped.set()
    wizard.settle()
    assert (wizard.page.explanation, wizard.window.primary.text()) == (None, "Explain it")


def test_one_click_checks_this_computer_and_goes_on_to_the_plan(open_page, broken, index):
    wizard = open_page(NO_CUDNN)
    wizard.press("Check it against this computer")
    assert (wizard.session.page, wizard.session.python) == ("plan", broken.python)
    assert "Found on this computer" in wizard.text
    assert wizard.session.plan.steps


def test_the_users_own_bug_leads_to_no_plan(open_page, broken, index):
    wizard = open_page(f"tensorflow\n{ASSERT}")
    wizard.press("Check it against this computer")
    assert wizard.session.page == "explain"
    assert f"Checked against this computer, and the environment of {broken.python}" in wizard.text
    assert wizard.text.index("application-bug") < wizard.text.index("cudnn-missing")


def test_a_scan_that_a_log_cut_short_is_made_again(open_wizard, computer, broken):
    wizard = open_wizard()
    wizard.window.open_file(str(computer.write(computer.home / "train.log", ASSERT)))
    wizard.settle()
    wizard.press("Back", "Back", "Check this computer")
    assert wizard.session.python == broken.python
