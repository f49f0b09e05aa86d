"""The wizard without a mouse, on a low screen."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QPlainTextEdit, QRadioButton, QToolButton

from gpuenv_gui.ui.page_names import TOOLS


@pytest.fixture
def wizard(open_wizard, broken, index):
    opened = open_wizard()
    opened.window.resize(890, 430)  # 1366x768 at 150%
    opened.settle()
    return opened


def key(wizard, which):
    wizard.qtbot.keyClick(wizard.window.focusWidget(), which)
    wizard.settle()


def round_trip(wizard, which=Qt.Key.Key_Tab):
    first, stops = wizard.window.focusWidget(), []
    while first not in stops:
        key(wizard, which)
        stops.append(stop := wizard.window.focusWidget())
        assert not stop.visibleRegion().isEmpty()
        assert stops.count(stop) == 1
    return stops


def assert_every_button_is_reached(wizard):
    buttons = [button for button in wizard.window.findChildren(QAbstractButton) if not isinstance(button, QRadioButton)]
    forwards = round_trip(wizard)
    assert {button for button in buttons if button.isVisible() and button.isEnabled()} <= set(forwards)
    assert round_trip(wizard, Qt.Key.Key_Backtab)[:-1] == forwards[-2::-1]
    return forwards


def test_tab_reaches_every_button_of_every_tool_and_shows_it(wizard):
    for name in filter(wizard.session.can_show, TOOLS):
        wizard.session.go(name)
        wizard.settle()
        wizard.settle()  # the toolkit's page starts its work once it is shown
        assert_every_button_is_reached(wizard)


def test_tab_goes_down_an_explained_log_and_on_to_its_buttons(wizard):
    wizard.session.go("explain")
    wizard.qtbot.keyClicks(wizard.window.focusWidget(), "CUDA out of memory. Tried to allocate 2.00 GiB")
    wizard.press("Explain it")
    body = wizard.page.widget()
    stops = filter(body.isAncestorOf, assert_every_button_is_reached(wizard))
    heights = [stop.mapTo(body, stop.rect().center()).y() for stop in stops]
    assert heights == sorted(heights)
    assert len(heights) > 1


def test_enter_on_the_plans_details_unfolds_them_and_installs_nothing(wizard):
    wizard.to_the_plan()
    (details := wizard.page.findChild(QToolButton)).setFocus()
    key(wizard, Qt.Key.Key_Return)
    assert wizard.session.page == "plan"
    assert details.isChecked()
    wizard.until(lambda: not wizard.page.findChild(QPlainTextEdit).visibleRegion().isEmpty())


def test_page_down_scrolls_the_page_from_its_button(wizard):
    assert wizard.window.focusWidget() is wizard.window.primary
    key(wizard, Qt.Key.Key_PageDown)
    assert wizard.page.verticalScrollBar().value() > 0
    assert not wizard.window.side.save_report.visibleRegion().isEmpty()


def test_the_focus_never_lands_on_stop_but_stays_there_once_put(wizard, computer):
    wizard.session.test()
    wizard.settle()
    computer.play(cuLaunchKernel="hang")
    wizard.session.host.environ.update(computer.environ)
    (stop := wizard.window.secondary).setFocus()
    wizard.qtbot.keyClick(stop, Qt.Key.Key_Return)
    assert (stop.text(), wizard.window.focusWidget()) == ("Stop", wizard.page)
    stop.setFocus()
    wizard.until(lambda: wizard.session.steps[2].status == "running")
    wizard.session.changed.emit()
    assert wizard.window.focusWidget() is stop
