"""The wizard, driven by its buttons, against a small local index."""

import gc
import threading

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFileDialog, QLabel, QMessageBox, QPushButton, QToolButton

from gpuenv_gui.install import pipeline
from gpuenv_gui.operations import fix
from gpuenv_gui.ui import session
from gpuenv_gui.ui.widgets import label
from tests.support import stack, standin
from tests.support.computer import closed_port_url, processes_with
from tests.support.platforms import WINDOWS
from tests.support.stack import CUDNN, CUDNN_VERSION, TENSORFLOW


def test_every_page_from_broken_to_repaired_and_back(open_wizard, computer, broken, index):
    computer.environment(name="another/.venv")
    before = broken.contents()
    wizard = open_wizard()
    assert "Looking at this computer" in wizard.text
    wizard.settle()
    assert "NVIDIA GeForce RTX 3090" in wizard.text

    wizard.press("Check this computer")
    listed = wizard.page.list
    assert [[listed.topLevelItem(row).text(column) for column in range(3)] for row in range(2)] == [
        ["project", TENSORFLOW, f"{stack.PROBLEMS} problems"],
        ["another", "None", "Nothing to check"],
    ]
    assert listed.verticalScrollBar().maximum() == 0
    wizard.qtbot.keyClick(listed, Qt.Key.Key_Down)
    assert wizard.chain()[-1] == "Framework: None, None installed"
    wizard.qtbot.keyClick(listed, Qt.Key.Key_Up)
    assert wizard.chain() == [
        "GPU: OK, NVIDIA GeForce RTX 3090",
        f"Driver: OK, {standin.VERSION}",
        f"CUDA libraries: Broken, {'6 of 6' if WINDOWS else '5 of 5'} missing",
        "cuDNN: Broken, Missing",
        f"Framework: OK, {TENSORFLOW}",
    ]
    assert all(words in wizard.text for words in ("CUDA 12.2", f"CUDA {stack.CUDA}"))
    assert WINDOWS or all(words in wizard.text for words in ("that works", "No toolkit is needed"))

    wizard.press("See what is wrong")
    assert f"can't find cuDNN {stack.CUDNN_MAJOR}" in wizard.text
    runtime = "cudart64_110.dll" if WINDOWS else "libcudart.so.12"
    assert runtime not in wizard.text
    wizard.click(wizard.page.findChild(QToolButton))
    assert runtime in wizard.text

    wizard.press("Plan the repair")
    assert f"Add {CUDNN} {CUDNN_VERSION}" in wizard.text
    assert f"The driver and {TENSORFLOW} are left as they are" in wizard.text
    assert broken.contents() == before

    index.flowing.clear()
    wizard.press("Install", wait=False)
    wizard.until(lambda: 300 < wizard.page.download.meter.bar.value() < 1000 and "Ready: nvidia-cublas" in wizard.text)
    assert " of 2 MB at " in wizard.page.download.meter.figures.text()
    index.flowing.set()
    wizard.settle()

    # The miniature TensorFlow can't compute, and the panel must say so.
    assert wizard.session.page == "test"
    assert [step.status for step in wizard.session.steps] == ["passed"] * 3 + ["skipped", "skipped", "failed"]
    assert "failed at this step: Train with TensorFlow" in wizard.text
    assert computer.ask_tensorflow(broken, "tf.usable")

    wizard.press("Finish")
    assert "has not passed the test" in wizard.text
    assert (f'"{broken.scripts}\\activate.bat"' if WINDOWS else f"source {broken.scripts}/activate") in wizard.text
    wizard.click(
        next(button for button in wizard.page.findChildren(QPushButton) if button.text() == "See what is wrong")
    )
    assert wizard.session.page == "problems"
    wizard.session.go("done")
    wizard.press("Undo the repair…")
    question = wizard.page.findChild(QMessageBox)
    wizard.click(next(button for button in question.buttons() if button.text() == "Undo the repair"))
    wizard.settle()
    assert "The repair was undone" in wizard.text
    assert broken.contents() == before


def test_a_passing_test_by_keyboard_alone(open_wizard, computer):
    computer.environment()
    wizard = open_wizard()
    for page in ("stack", "test", "done"):
        wizard.qtbot.keyClick(wizard.window.focusWidget(), Qt.Key.Key_Return)
        wizard.settle()
        assert wizard.session.page == page
    assert "Your GPU works" in wizard.text
    assert "no framework here to test" in wizard.text
    wizard.qtbot.keyClick(wizard.window.focusWidget(), Qt.Key.Key_Return)
    assert not wizard.window.isVisible()


def test_a_computer_without_a_framework_is_led_to_the_set_up(open_wizard):
    wizard = open_wizard()
    for presses in (["Check this computer"], ["Back", "Check this computer", "Run the GPU test", "Finish"]):
        wizard.press(*presses)
        buttons = wizard.page.findChildren(QPushButton)
        wizard.click(next(button for button in buttons if button.isVisible() and button.text() == "Set up a framework"))
        assert wizard.session.page == "setup"


def test_the_window_keeps_running_while_any_work_is_held_up(open_wizard, broken, index, monkeypatch):
    """Each call waits for the window's timer to fire, which it could not do if the call were on its thread."""
    beat, answered = threading.Event(), {}
    timer = QTimer(interval=5)
    timer.timeout.connect(beat.set)
    timer.start()

    def held_up(name, call):
        def wrapper(*arguments, **options):
            beat.clear()
            answered[name] = beat.wait(10)
            return call(*arguments, **options)

        return wrapper

    calls = {
        "check": session,
        "make_plan": fix,
        "carry_out": fix,
        "run_test": session,
        "undo": session,
        "recheck": session,
    }
    for name, module in calls.items():
        monkeypatch.setattr(module, name, held_up(name, getattr(module, name)))
    wizard = open_wizard()
    wizard.to_the_plan()
    wizard.press("Install")
    wizard.session.undo()
    wizard.settle()
    assert answered == dict.fromkeys(calls, True)


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_stopping_a_stalled_download_changes_nothing(open_wizard, broken, index, how):
    before = broken.contents()
    wizard = open_wizard()
    wizard.to_the_plan()
    index.flowing.clear()
    wizard.press("Install", wait=False)
    wizard.until(lambda: wizard.page.download.meter.bar.value() > 300)
    if how == "close":
        wizard.close()
    else:
        wizard.press("Cancel")
        assert "Stopped. Nothing was changed." in wizard.text
    assert not wizard.session.jobs.busy
    assert broken.contents() == before


@pytest.mark.parametrize("after", ["stage", "work_out_changes", "commit"])
def test_closing_in_any_later_phase_puts_everything_back(open_wizard, broken, index, monkeypatch, after):
    reached, closed, real = threading.Event(), threading.Event(), getattr(pipeline, after)

    def paused(*arguments):
        result = real(*arguments)
        reached.set()
        closed.wait(30)
        return result

    monkeypatch.setattr(pipeline, after, paused)
    before = broken.contents()
    wizard = open_wizard()
    wizard.to_the_plan()
    wizard.press("Install", wait=False)
    wizard.until(reached.is_set)
    wizard.window.close()
    assert wizard.window.isVisible(), "it must wait for the repair to be reversed"
    closed.set()
    wizard.until(lambda: not wizard.window.isVisible())
    assert broken.contents() == before


@pytest.mark.parametrize("function", ["cuInit", "cuLaunchKernel"])
def test_closing_while_the_driver_hangs_leaves_no_process(open_wizard, computer, function):
    computer.play(**{function: "hang"})
    wizard = open_wizard()
    if function != "cuInit":
        wizard.press("Check this computer")
        wizard.press("Run the GPU test", wait=False)
        wizard.until(lambda: wizard.session.steps[2].status == "running")
    wizard.until(lambda: processes_with(computer))
    wizard.close()
    wizard.session.changed.emit()
    wizard.qtbot.wait(300)
    assert processes_with(computer) == []


def test_an_unreachable_index_offers_a_mirror(open_wizard, computer, broken, index):
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    wizard = open_wizard()
    wizard.to_the_plan()
    assert "could not be reached" in wizard.text
    box = wizard.page.mirror_box
    box.choices.setCurrentIndex(box.choices.count() - 1)
    wizard.qtbot.keyClicks(box.address, index.url)
    wizard.click(box.button)
    wizard.settle()
    assert f"comes from 127.0.0.1:{index.server_port}" in wizard.text


def test_a_computer_without_a_gpu_can_still_see_its_environments(open_wizard, computer, broken):
    computer.plug_in(0x8086, 0x9BC4)  # Intel's graphics
    computer.remove_driver()
    wizard = open_wizard()
    wizard.press("Check this computer")
    assert "No NVIDIA GPU was found" in wizard.text
    assert wizard.chain()[::4] == ["GPU: None, None found", f"Framework: OK, {TENSORFLOW}"]
    wizard.press("See what is wrong")
    assert wizard.window.primary.text() == "Check again"


def test_a_picked_folder_is_added_and_its_name_stays_text(open_wizard, computer, wheels, monkeypatch):
    name = "R&D &amp co" if WINDOWS else "<b>bold & co"
    environment = computer.environment(wheels.tensorflow(), name=f"deep/down/{name}/.venv")
    wizard = open_wizard()
    wizard.press("Check this computer")
    for folder, words in ((computer.bin, "holds no Python environment"), (environment.prefix.parent, "TensorFlow")):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_, folder=folder: str(folder))
        wizard.click(wizard.page.browse)
        wizard.settle()
        assert words in wizard.text
    wizard.press("Check again")
    assert wizard.page.list.currentItem().text(0) == name
    assert {widget.textFormat() for widget in wizard.window.findChildren(QLabel) if widget.text()} == {
        Qt.TextFormat.PlainText
    }


def test_a_low_window_cuts_off_no_step(open_wizard):
    wizard = open_wizard()
    wizard.window.resize(900, 450)
    wizard.settle()
    steps = [widget for widget in wizard.window.findChildren(QLabel) if widget.property("role") == "step"]
    assert {step.height() >= step.heightForWidth(step.width()) for step in steps} == {True}


def test_a_long_windows_path_wraps(qtbot):
    qtbot.addWidget(shown := label("In C:" + r"\Projects" * 20))
    assert shown.heightForWidth(300) > 3 * shown.fontMetrics().height()


def test_a_double_click_does_not_press_the_next_pages_button(open_wizard, broken):
    wizard = open_wizard()
    wizard.settle()
    wizard.press("Check this computer")
    wizard.qtbot.mouseDClick(wizard.window.primary, Qt.MouseButton.LeftButton)
    wizard.qtbot.mouseRelease(wizard.window.primary, Qt.MouseButton.LeftButton)
    assert wizard.session.page == "stack"


def test_a_plan_that_went_stale_is_made_again(open_wizard, computer, broken, wheels, index):
    wizard = open_wizard()
    wizard.to_the_plan()
    broken.install(wheels.wheel("later", "1.0", {}))
    wizard.press("Install")
    assert "has changed since this plan" in wizard.text
    wizard.press("Back to the plan", "Install")
    assert computer.ask_tensorflow(broken, "tf.usable")


def test_another_accounts_interrupted_repair_is_reversed_first(open_wizard, computer, broken, index):
    before = broken.contents()
    computer.killed_at_rename(5, "fix", broken)
    computer.environ["GPUENV_HOME"] += "-other"
    wizard = open_wizard()
    wizard.to_the_plan()
    wizard.press("Reverse it")
    assert "cleared up" in wizard.text
    assert f"Add {CUDNN}" in wizard.text
    assert broken.contents() == before


def test_a_fault_of_our_own_is_shown_and_survived(open_wizard, broken, monkeypatch):
    wizard = open_wizard()
    monkeypatch.setattr(fix, "make_plan", lambda *_: 1 / 0)
    wizard.to_the_plan()
    assert "ZeroDivisionError" in wizard.text
    wizard.press("Back")
    assert wizard.session.page == "problems"


def test_garbage_is_collected_on_the_windows_thread_only(open_wizard):
    wizard, collectors, done = open_wizard(), set(), threading.Event()
    wizard.settle()

    def note(phase, info):
        collectors.add(threading.current_thread())

    def work(host, report):
        kept = [[] for _ in range(50_000)]
        return done.wait(60) and len(kept)

    gc.callbacks.append(note)
    try:
        wizard.session.start("explain", "explain", work, lambda _: None)
        collectors.clear()
        wizard.until(lambda: collectors)
        seen = set(collectors)
    finally:
        done.set()
        gc.callbacks.remove(note)
    wizard.settle()
    assert seen == {threading.main_thread()}
    assert gc.isenabled()
