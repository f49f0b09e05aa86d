"""The wizard's toolkit page, driven by its buttons."""

import pytest
from PySide6.QtWidgets import QMessageBox

from tests.support.computer import closed_port_url
from tests.support.redist import Redist
from tests.support.stack import TOOLKIT
from tests.support.toolkits import build_sees, in_store, with_torch
from tests.support.wizard import Wizard, click_button


@pytest.fixture
def open_page(qtbot, computer):
    redist, opened = Redist(computer.folder / "redist"), []
    redist.publish("12.4.1")
    computer.environ.update(GPUENV_TOOLKIT_ARCHIVES=redist.url, PIP_RETRIES="0")

    def open_for(environment):
        computer.environ["VIRTUAL_ENV"] = str(environment.prefix)
        opened.append(wizard := Wizard(qtbot, computer))
        wizard.click(wizard.window.side.tools["toolkit"])  # while the scan still runs
        wizard.until(lambda: "Most people never need it" in wizard.text)
        wizard.settle()
        return wizard, redist

    yield open_for
    for wizard in opened:
        wizard.close()
    redist.close()


def test_the_licence_is_accepted_and_the_toolkit_installed_and_removed(computer, wheels, open_page):
    torch = with_torch(computer, wheels)
    wizard, redist = open_page(torch)
    assert "built for CUDA 12.4" in wizard.text
    assert redist.requests == []
    wizard.page.source.address.setText(closed_port_url())
    wizard.press("Plan CUDA 12.4")
    assert "could not be downloaded" in wizard.text
    wizard.page.source.address.clear()
    wizard.press("Plan CUDA 12.4")
    assert "The miniature's terms, <b>in full</b>" in wizard.text
    assert not wizard.window.primary.isEnabled()
    wizard.page.licence.consent.click()
    wizard.press("Install")
    assert "now use CUDA 12.4" in wizard.text
    assert build_sees(computer, torch)[0]

    click_button(wizard, wizard.page, "Remove…")
    box = wizard.page.findChild(QMessageBox)
    assert str(torch.site) in box.text()
    assert in_store(computer) == ["cuda-12.4.1"]
    click_button(wizard, box, "Remove")
    assert "Removed." in wizard.text
    assert "finds no nvcc" in wizard.text
    assert in_store(computer) == []


def test_tensorflow_is_told_that_it_needs_none(healthy, open_page):
    wizard, _ = open_page(healthy)
    assert "runs without nvcc" in wizard.text
    assert not wizard.window.primary.isVisible()
    wizard.press("I compile CUDA code myself")
    assert wizard.window.primary.text() == f"Plan CUDA {TOOLKIT}"
