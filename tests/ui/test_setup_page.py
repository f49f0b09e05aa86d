"""The wizard's set-up, driven by its buttons."""

import json
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QPushButton

from gpuenv_gui.model.finding import without_notes
from gpuenv_gui.operations import setup
from tests.support.computer import closed_port_url
from tests.support.setups import files_in
from tests.support.stack import CUDNN


def click(wizard, text):
    wizard.click(
        next(button for button in wizard.page.findChildren(QPushButton) if button.text() == text and button.isVisible())
    )
    wizard.settle()


def on_the_form(open_wizard, wanted="torch==2.7.1"):
    wizard = open_wizard()
    wizard.session.set_up(wanted)
    wizard.settle()
    return wizard


def test_from_the_form_to_jupyter(open_wizard, computer, torch_index, miniatures):
    torch_index.add(miniatures.plain("ipykernel", "6.29"))
    computer.environ["JUPYTER_DATA_DIR"] = str(computer.home / "jupyter")
    computer.write(computer.home / "envs/torch/taken", "")
    wizard = on_the_form(open_wizard)
    folder = computer.home / "envs/torch-2"
    assert wizard.page.form.folder.text() == str(folder)
    wizard.press("See the plan")
    assert all(words in wizard.text for words in ("PyTorch 2.7.1 for CUDA 12.6", "RTX 3090", str(folder), "licences"))
    assert not folder.exists()

    wizard.press("Install")
    python = wizard.session.python
    assert wizard.session.page == "test"
    assert Path(python).parent.parent == folder
    assert without_notes(wizard.session.diagnosis.findings) == []
    assert wizard.session.result.steps[0].status == "passed"
    wizard.press("Finish")
    assert all(words in wizard.text for words in (python, "activate", "Select Interpreter", "PyCharm"))
    assert not wizard.window.secondary.isVisible()  # there is no repair to undo
    click(wizard, "Add to Jupyter")
    assert "choose the kernel “PyTorch 2.7.1" in wizard.text
    assert json.loads((computer.home / "jupyter/kernels/gpuenv-torch-2/kernel.json").read_text())["argv"][0] == python


def test_the_form_names_what_is_wrong_and_keeps_what_was_typed(open_wizard, computer, monkeypatch):
    wizard = on_the_form(open_wizard, "")
    form = wizard.page.form
    form.choices["project"].click()
    wizard.press("See the plan")
    assert "Choose the project's folder or file" in wizard.text

    file = computer.write(computer.home / "project/requirements.txt", "torch\nnumpy=1.2")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(file), ""))
    click(wizard, "Choose a file…")
    assert form.folder.text() == str(file.with_name(".venv"))
    wizard.press("See the plan")
    assert "Line 2 of" in wizard.text

    form.folder.setText("project")
    form.choices["jax"].click()
    wizard.press("See the plan")
    assert f"{file.parent} is not empty" in wizard.text
    assert form.folder.text() == "project"


def test_a_build_that_does_not_fit_offers_one_that_does(open_wizard, computer):
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    wizard = on_the_form(open_wizard, "tensorflow==1.15")
    wizard.press("See the plan")
    assert "is too new for TensorFlow 1.15" in wizard.text
    wizard.press(wizard.window.primary.text())
    assert wizard.page.form.version.text().startswith("2.")
    assert "could not be reached" in wizard.text
    assert wizard.page.download.mirror_box.isVisible()


def test_after_the_driver_and_a_restart_it_goes_on(open_wizard, computer, torch_index, driver):
    working = dict(computer.environ)
    computer.remove_driver()
    computer.plug_in(0x10DE, 0x2204)
    wizard = on_the_form(open_wizard)
    wizard.press("See the plan")
    assert all(words in wizard.text for words in ("First, the NVIDIA driver", "driver-missing", "restart"))
    wizard.close()

    computer.install_driver(driver)
    computer.environ.update(working)
    wizard = open_wizard()
    assert "You chose PyTorch 2.7.1" in wizard.text
    wizard.press("Continue the set-up")
    assert "PyTorch 2.7.1 for CUDA 12.6" in wizard.text
    wizard.press("Back", "Back")
    click(wizard, "Forget it")
    assert setup.waiting(computer.host()) is None
    assert wizard.window.primary.text() == "Check this computer"


def test_a_cancelled_setup_leaves_nothing(open_wizard, computer, torch_index, miniatures):
    torch_index.flowing.clear()
    file = computer.write(computer.folder / "requirements.txt", "torch==2.7.1\nslow")
    torch_index.add(miniatures.plain("slow", "1.0", CUDNN))
    before = files_in(computer.home)
    wizard = on_the_form(open_wizard, str(file))
    wizard.page.form.folder.setText("new")
    wizard.press("See the plan")
    wizard.press("Install", wait=False)
    wizard.until(lambda: torch_index.requests and "Downloading" in wizard.text)
    assert (computer.home / "new/pyvenv.cfg").exists()
    wizard.press("Cancel")
    assert "Nothing was changed" in wizard.text
    assert files_in(computer.home) == before
    assert wizard.window.primary.text() == "Try again"
