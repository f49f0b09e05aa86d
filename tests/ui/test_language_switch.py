"""The window changes its language as it runs, and loses nothing."""

from itertools import pairwise, product

import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLabel, QLineEdit, QTreeWidget, QWidget

from gpuenv_gui.host.preferences import preferred_language
from gpuenv_gui.i18n.language import LANGUAGES
from tests.support import reports

IDLE_PAGES = ("start", "stack", "problems", "explain", "setup", "toolkit", "history", "offline", "lab")


@pytest.fixture
def wizard(open_wizard, computer, broken):
    computer.environ["VIRTUAL_ENV"] = str(broken.prefix)
    opened = open_wizard()
    opened.settle()
    yield opened
    switch(opened, "en")  # Qt's own catalogue would outlive the test


def switch(wizard, code):
    wizard.window.language.setCurrentIndex(wizard.window.language.findData(code))


def words_on(window):
    words = [window.windowTitle()]
    for widget in filter(QWidget.isVisible, window.findChildren(QWidget)):
        words += [widget.accessibleName(), widget.accessibleDescription(), widget.property("placeholderText") or ""]
        if isinstance(widget, QLabel | QAbstractButton):
            words.append(widget.text())
        elif isinstance(widget, QComboBox):
            words += map(widget.itemText, range(widget.count()))
        elif isinstance(widget, QTreeWidget):
            rows = (widget.headerItem(), *map(widget.topLevelItem, range(widget.topLevelItemCount())))
            words += [row.text(column) for row in rows for column in range(widget.columnCount())]
    return set(words)


def every_page(wizard):
    pages = {}
    wizard.settle()
    for name in IDLE_PAGES:
        wizard.session.go(name)
        wizard.settle()
        pages[name] = words_on(wizard.window)
    return pages


def test_a_switched_window_reads_like_one_opened_in_that_language(open_wizard, wizard):
    opened_in, switched_to = {}, {}
    for first, second in pairwise([*LANGUAGES, "en"]):
        window = wizard if first == "en" else open_wizard()
        opened_in[first] = every_page(window)
        switch(window, second)
        switched_to[second] = every_page(window)
        window.window.hide()
    for code, name in product(LANGUAGES, IDLE_PAGES):
        assert switched_to[code][name] == opened_in[code][name], (code, name)
    assert "GPU 環境小幫手" in opened_in["zh_TW"]["start"]


def test_what_was_typed_and_chosen_stays(wizard, computer):
    explain, form, python = wizard.window.pages["explain"], wizard.window.pages["setup"].form, wizard.session.python
    wizard.session.go("explain")
    explain.box.setPlainText("Driver")
    form.folder.setText("Version")
    form.python.setCurrentIndex(2)
    switch(wizard, "zh_CN")
    assert "请粘贴全部输出" in wizard.text
    assert (explain.box.toPlainText(), form.folder.text(), form.python.currentIndex()) == ("Driver", "Version", 2)
    assert wizard.session.python == python
    assert preferred_language(computer.host()) == "zh_CN"


def test_an_open_report_stays_open_and_its_steps_stay_in_its_users_language(wizard, computer):
    wizard.window.open_file(str(reports.write(computer.folder / "their.json", reports.fields(windows=True))))
    wizard.settle()
    wizard.session.go("send")
    steps = wizard.page.written.as_text()
    switch(wizard, "zh_TW")
    assert wizard.page.written.as_text() == steps
    assert "對方的語言" in wizard.text
    assert any("這是報告 their.json" in words for words in words_on(wizard.window))


def test_a_running_repair_goes_on(index, wizard):
    wizard.to_the_plan()
    wizard.press("Install", wait=False)
    switch(wizard, "zh_TW")
    assert wizard.session.activity == "install"
    assert "你可以隨時取消" in wizard.text
    wizard.until(lambda: wizard.session.page == "test")
    assert "修復已安裝。" in wizard.text


def test_qts_own_menus_follow(wizard):
    def menu():
        return " ".join(action.text() for action in field.createStandardContextMenu().actions())

    field = QLineEdit(wizard.window)
    switch(wizard, "zh_TW")
    assert "貼上" in menu()
    switch(wizard, "en")
    assert "Paste" in menu()


def test_a_choice_that_cannot_be_saved_still_holds_for_now(wizard, computer):
    computer.host().settings_file.mkdir(parents=True)
    switch(wizard, "zh_CN")
    assert "无法保存语言设置" in wizard.text
