"""Saving a report from the window, and opening another computer's in it."""

import json
import os
import sys

import pytest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog

from gpuenv_gui.operations.report import open_report
from gpuenv_gui.report import file
from gpuenv_gui.ui.page_names import PAGES
from gpuenv_gui.ui.report_dialog import ReportDialog, WholeLogDialog
from tests.support import reports
from tests.support.log_cases import ASSERT
from tests.support.platforms import WINDOWS
from tests.support.wizard import drop

_watched = []  # an audit hook can't be removed, so one serves every test
sys.addaudithook(lambda event, arguments: _watched and _watched[0].append((event, arguments)))


@pytest.fixture
def other(computer):
    """From the system that this is not."""
    return reports.write(computer.folder / "their.json", reports.fields(windows=not WINDOWS))


def offer(wizard):
    wizard.click(wizard.window.side.save_report)
    dialog = wizard.window.findChildren(ReportDialog)[-1]
    wizard.until(dialog.save.isEnabled)
    return dialog


def test_what_is_previewed_is_what_is_saved(open_wizard, computer, broken, monkeypatch):
    wizard = open_wizard()
    wizard.window.open_file(str(computer.write(computer.home / "train.log", f"{computer.home}\n{ASSERT}")))
    wizard.settle()
    dialog = offer(wizard)  # although the log has cut the scan short
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(computer.folder / "mine"), ""))
    wizard.click(dialog.save)
    saved = computer.folder / "mine.json"
    assert json.loads(dialog.preview.toPlainText()) == json.loads(saved.read_bytes())
    opened = open_report(str(saved))
    assert "cudnn-missing" in [finding.code for finding in opened.diagnosis.findings]
    assert opened.explanation.findings[0].code == "application-bug"
    assert opened.explanation.excerpt == ASSERT.replace("`", "").strip()
    dialog.with_log.click()
    dialog.redact.click()
    assert not dialog.save.isEnabled()
    wizard.until(dialog.save.isEnabled)
    shown = json.loads(dialog.preview.toPlainText())
    assert (shown["log"], shown["snapshot"]["environments"][0]["python"]) == (None, broken.python)
    wizard.click(dialog.copy)
    assert "(cudnn-missing)" in QApplication.clipboard().text() == dialog.preview.toPlainText()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(computer.folder / "no/mine.md"), ""))
    wizard.click(dialog.save)
    assert "could not be made" in dialog.status.text()


@pytest.mark.parametrize("form", ["json", "html"])
def test_the_preview_opens_at_the_logs_lines(open_wizard, computer, broken, form):
    wizard = open_wizard()
    wizard.window.open_file(str(computer.write(computer.home / "train.log", "OddError: something\n")))
    wizard.settle()
    dialog = offer(wizard)
    dialog.form.setCurrentIndex(dialog.form.findData(form))
    wizard.settle()
    preview = dialog.preview
    corners = preview.viewport().rect().topLeft(), preview.viewport().rect().bottomRight()
    first, last = (preview.cursorForPosition(corner).position() for corner in corners)
    assert "OddError: something" in preview.toPlainText()[first:last]
    dialog.reject()


def test_the_whole_log_is_shown_before_it_is_included(open_wizard, computer):
    wizard = open_wizard()
    wizard.window.open_file(str(computer.write(computer.home / "train.log", f"Wq7xZp {computer.home}\n{ASSERT}")))
    wizard.settle()
    dialog = offer(wizard)
    for box, agrees in ((dialog.redact, False), (dialog.whole_log, False), (dialog.whole_log, True)):
        assert "Wq7xZp" not in dialog.preview.toPlainText()
        box.click()
        wizard.until(lambda: any(found.isVisible() for found in dialog.findChildren(WholeLogDialog)))
        question = dialog.findChildren(WholeLogDialog)[-1]
        assert question.log.toPlainText().startswith("Wq7xZp ")
        assert not dialog.save.isEnabled()
        wizard.click(question.include if agrees else question.decline)
        wizard.until(dialog.save.isEnabled)
        assert dialog.whole_log.isChecked() == agrees
        assert dialog.redact.isChecked()
    assert "Wq7xZp <home>" in dialog.preview.toPlainText()
    dialog.reject()


def test_saving_leaves_the_work_running_and_holds_its_failure(open_wizard, computer, broken, index):
    index.close()
    wizard = open_wizard()
    wizard.settle()
    wizard.press("Check this computer", "See what is wrong")
    wizard.press("Plan the repair", wait=False)
    offer(wizard).reject()
    wizard.settle()
    assert "Stopped" not in str(wizard.session.failure.text)
    assert wizard.session.failure.text.id == json.loads(offer(wizard).preview.toPlainText())["failure"]["id"]


def test_the_same_pages_show_the_other_computer_until_it_is_closed(open_wizard, broken, other, monkeypatch):
    wizard = open_wizard()
    wizard.settle()
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (other, ""))
    wizard.click(wizard.page.choices["report"])
    wizard.settle()
    assert f"their.json, not this computer: {'Linux' if WINDOWS else 'Windows'}" in wizard.window.banner.words.text()
    assert "cuDNN: Broken, 8.0.5" in wizard.chain()
    assert wizard.page.list.topLevelItem(0).text(0) == "tf"
    wizard.press("See what is wrong")
    assert all(code in wizard.text for code in ("cudnn-version-mismatch", "hardware-fault"))
    wizard.press("See the GPU test")
    assert "failed at this step: cuDNN" in wizard.text
    assert "echo" not in wizard.text
    for page, words in (("history", "Taken back"), ("explain", "[Cause]")):
        wizard.click(wizard.window.side.tools[page])
        assert words in wizard.text
    wizard.press("Back", "Back")
    wizard.click(wizard.window.side.tools["explain"])
    assert "[Cause]" in wizard.text
    assert not any(wizard.window.side.tools[name].isVisible() for name in ("setup", "toolkit", "offline"))
    assert "cudnn-version-mismatch" in offer(wizard).preview.toPlainText()
    wizard.window.findChild(ReportDialog).reject()
    wizard.click(wizard.window.banner.leave)
    assert not wizard.window.banner.isVisible()
    assert wizard.session.python == broken.python
    assert wizard.session.result is None
    assert wizard.window.pages["explain"].explanation is None
    assert wizard.session.can_repair


def test_a_report_given_at_the_start_opens_and_the_scan_follows_its_closing(open_wizard, broken, other):
    wizard = open_wizard()
    wizard.window.open_file(other)
    wizard.settle()
    wizard.press("Back", "See that computer")
    assert wizard.session.python.startswith("<home>")
    wizard.click(wizard.window.banner.leave)
    wizard.settle()
    assert wizard.session.python == broken.python


def test_a_drop_opens_a_report_explains_a_log_or_says_what_is_wrong(open_wizard, computer, other):
    wizard = open_wizard()
    drop(wizard, reports.write(computer.folder / "cut.json", json.dumps(reports.fields()).encode()[:900]))
    assert "It is damaged" in wizard.text
    assert wizard.session.opened is None
    drop(wizard, other)
    drop(wizard, str(computer.write(computer.home / "train.log", ASSERT)))
    wizard.press("Check it against the report")
    assert wizard.text.index("application-bug") < wizard.text.index("cudnn-version-mismatch")
    assert wizard.session.diagnosis is wizard.session.opened.diagnosis


def test_nothing_that_a_report_names_is_touched(open_wizard, computer, broken, index, monkeypatch):
    """Its paths are real here, and name an environment that could be repaired."""
    saved = computer.folder / "report.json"
    computer.on(broken, "report", "-o", saved, "--no-redact", "--log", computer.write(computer.folder / "log", ASSERT))
    fields = {**json.loads(saved.read_bytes()), "test": reports.fields()["test"]}
    wizard, before, events = open_wizard(), broken.contents(), []
    wizard.settle()
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    for name in ("stat", "lstat"):  # which raise no audit event
        real = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda *given, real=real, **more: events.append(("stat", given)) or real(*given, **more)
        )
    reports.write(saved, fields)
    _watched.append(events)
    try:
        assert computer.gpuenv("check", "--from", saved, "--python", broken.prefix).code == 1
        assert (
            computer.gpuenv("fix", "--from", saved, "--yes").code == computer.gpuenv("compare", saved, saved).code == 0
        )
        drop(wizard, str(saved))
        session, window = wizard.session, wizard.window
        assert session.opened.report == file.loads(saved.read_bytes())
        for name in PAGES:
            session.go(name)
            page_buttons = len([button for button in wizard.page.findChildren(QAbstractButton) if button.isVisible()])
            for position in range(-3, page_buttons):
                session.go(name)
                own = [button for button in wizard.page.findChildren(QAbstractButton) if button.isVisible()]
                for button in [*own, window.back, window.secondary, window.primary][position:][:1]:
                    button.click()
                wizard.settle()
        for attempt in (session.scan, session.make_plan, session.test, session.undo):
            attempt()
            assert "while a report is open" in str(session.failure.text)
    finally:
        _watched.clear()
    files = [each for event, each in events if event in ("open", "stat") or event.startswith(("os.", "shutil."))]
    assert any("report.json" in str(call[0]) for call in files)
    assert not [call for call in files if str(broken.prefix) in str(call[0])]
    assert not [event for event, _ in events if event.startswith(("subprocess.", "socket."))]
    assert broken.contents() == before
