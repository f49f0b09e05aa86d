"""The page "GPU test"."""

import pytest
from PySide6.QtWidgets import QPushButton

from tests.support.computer import processes_with
from tests.support.standin import RTX_3090, Sensors


@pytest.fixture
def start_test(open_wizard):
    def start(wait=True):
        wizard = open_wizard()
        wizard.settle()
        wizard.session.test()
        if wait:
            wizard.settle()
        return wizard

    return start


def press(wizard, text):
    wizard.click(
        next(button for button in wizard.page.findChildren(QPushButton) if button.text() == text and button.isVisible())
    )


def test_the_charts_follow_the_sensors_while_the_page_is_shown(start_test, computer):
    gpus = [RTX_3090, ("Tesla P40", "6.1", 24576, 9000)]
    computer.play(gpus=gpus, sensors=Sensors(97, 50, 1, throttle_reasons=4), user="<b>a", nvmlDeviceGetPowerUsage=3)
    wizard = start_test()
    panel = wizard.page.sensors
    load, _, temperature, power = panel.charts
    wizard.until(lambda: len(temperature.gauges) > 1)
    assert temperature.gauges[1].value > temperature.gauges[0].value
    assert (load.accessibleName(), power.accessibleName()) == ("Load: 97%", "Power: Not supported")
    assert all(words in wizard.text for words in ("power limit", "No other program"))
    wizard.qtbot.keyClicks(panel.choice, "T")
    assert "<b>a (process 4199999, 8.8 GiB)" in wizard.text
    wizard.press("Back")
    assert processes_with(computer) == []


def test_a_computer_without_sensors_says_so(start_test, computer):
    computer.remove_driver()
    wizard = start_test()
    wizard.until(lambda: "No sensor was read." in wizard.text)
    assert not wizard.session.result.passed


def test_fix_this_leads_to_the_plan(start_test, broken, index):
    wizard = start_test()
    assert "cuda-library-missing" in wizard.text
    press(wizard, "Fix this")
    wizard.settle()
    assert wizard.session.page == "plan"
    assert wizard.session.plan.steps


def test_a_faulty_gpu_is_offered_no_plan_for_another_fault(start_test, computer, broken):
    computer.play(cuMemcpyDtoH="garble")
    wizard = start_test()
    press(wizard, "See what is wrong")
    assert wizard.session.page == "problems"
    assert wizard.text.index("hardware-fault") < wizard.text.index("cudnn-missing")
    wizard.session.scan()
    wizard.settle()
    assert "hardware-fault" not in [finding.code for finding in wizard.session.findings]


def test_stop_ends_a_long_test_and_every_process(start_test, computer):
    wizard = start_test()
    press(wizard, "Test for two minutes")
    wizard.until(lambda: "launch" in wizard.text)
    wizard.press("Stop")
    assert (wizard.session.result, processes_with(computer)) == (None, [])
    assert "Stopped before its end." in wizard.text
