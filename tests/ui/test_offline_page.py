"""The wizard's way through an offline pack, on two computers."""

import pytest

from gpuenv_gui.model.pack import REQUEST
from gpuenv_gui.operations import pack
from tests.support.computer import closed_port_url
from tests.support.stack import CUDNN, TENSORFLOW
from tests.support.witness import Witness
from tests.support.wizard import Wizard, click_button


@pytest.fixture
def open_page(qtbot, stick):
    opened = []

    def open_on(computer):
        opened.append(wizard := Wizard(qtbot, computer))
        wizard.click(wizard.window.side.tools["offline"])  # while the scan still runs
        wizard.settle()
        wizard.page.folder.setText(str(stick))
        return wizard

    yield open_on
    for wizard in opened:
        wizard.close()


def test_the_page_repairs_by_way_of_another_computer(computer, connected, broken, wheels, index, stick, open_page):
    witness = Witness(computer, broken)
    computer.environment(wheels.tensorflow(), wheels.wheel("other", "1", {}), name="another/.venv")
    here = open_page(computer)
    here.page.need.setCurrentText(f"Repair {TENSORFLOW} in {broken.prefix}")
    click_button(here, here.page, "Save the request")
    assert "for step 2" in here.text
    click_button(here, here.page, "Use the pack")
    assert "holds no packages yet" in here.text

    connected.environ["PIP_INDEX_URL"] = closed_port_url()
    there = open_page(connected)
    click_button(there, there.page, "Plan the download")
    box = there.page.download.mirror_box
    box.choices.setCurrentIndex(box.choices.count() - 1)
    box.address.setText(index.url)
    there.click(box.button)
    there.settle()
    assert f"A pack to repair {TENSORFLOW}" in there.text
    assert index.downloads == []
    index.flowing.clear()
    there.press("Download", wait=False)
    there.until(lambda: " of 2 MB at " in there.text)
    there.press("Cancel")
    assert [path.name for path in stick.iterdir()] == [REQUEST]
    index.flowing.set()
    there.press("Download")
    assert "The pack is ready" in there.text

    here.page.need.setCurrentText(here.page.need.itemText(here.page.need.count() - 1))
    click_button(here, here.page, "Use the pack")
    assert f"are made in {broken.prefix}" in here.text
    assert f"Add {CUDNN}" in here.text
    here.press("Install")
    witness.assert_repaired()
    here.click(here.window.side.tools["offline"])
    assert f"only from {stick}" in here.text
    here.press("Use the network again")
    assert not here.session.options.offline


def test_a_pack_for_another_environment_is_not_taken_for_this_ones(computer, broken, wheels, index, stick, open_page):
    computer.write(stick / "x-1-py3-none-any.whl", wheels.wheel("x", "1", {}).read_bytes())
    wizard = open_page(computer)
    click_button(wizard, wizard.page, "Use the pack")  # a plain folder of wheels, without the right ones
    wizard.press("Use the network")
    assert f"comes from 127.0.0.1:{index.server_port}" in wizard.text

    wizard.click(wizard.window.side.tools["offline"])
    click_button(wizard, wizard.page, "Save the request")
    version = TENSORFLOW.split()[1].encode()
    (stick / REQUEST).write_bytes((stick / REQUEST).read_bytes().replace(version, b"2.0.0"))
    click_button(wizard, wizard.page, "Use the pack")
    assert "No environment here" in wizard.text
    assert wizard.session.options.offline is False


def test_a_pack_for_a_new_environment_leads_to_the_set_up(computer, stick, open_page):
    wizard, asked = open_page(computer), []
    wizard.session.setup_asked.connect(asked.append)
    wizard.page.need.setCurrentText("New environment for PyTorch")
    click_button(wizard, wizard.page, "Save the request")
    computer.write(stick / "x-1-py3-none-any.whl", "")
    click_button(wizard, wizard.page, "Use the pack")
    assert wizard.session.page == "setup"
    assert [request.wanted for request in asked] == [pack.saved_request(stick).setup]
    assert asked[0].wanted.startswith("torch==")
    assert wizard.session.options.find_links == ((str(stick),))
