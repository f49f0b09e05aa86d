"""Sending a fix, comparing and reading a lab, in the window."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QTreeWidget

from tests.support.support_steps import CPU_TORCH, LINUX, ON_WINDOWS, TORCH, environment, saved
from tests.support.wizard import drop


def test_the_fix_is_copied_and_saved_as_the_command_line_writes_it(open_wizard, computer, qtbot, monkeypatch):
    path = saved(computer.home / "r.json", ON_WINDOWS, environment(CPU_TORCH, windows=True), language="zh_CN")
    wizard = open_wizard()
    drop(wizard, str(path))
    wizard.press("See what is wrong", "Send the fix", "Copy the steps")
    assert QApplication.clipboard().text() == computer.gpuenv("steps", path).out
    qtbot.keyClick(wizard.page.shell, Qt.Key.Key_Down)
    qtbot.keyClick(wizard.page.language, Qt.Key.Key_Up)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(computer.home / "fix.txt"), ""))
    wizard.press("Save the steps…")
    expected = computer.gpuenv("steps", path, "--shell", "powershell", "--user-lang", "en").out
    assert (computer.home / "fix.txt").read_text("utf-8-sig") == expected
    assert expected.strip() in wizard.text
    drop(wizard, str(saved(computer.home / "next.json", LINUX)))
    wizard.click(wizard.window.side.tools["send"])
    assert '"$HOME"/tools/gpuenv test' in wizard.text


def test_two_reports_are_compared(open_wizard, computer, monkeypatch):
    many = [(f"<b>{number}", "1") for number in range(50)]
    other = saved(computer.home / "works.json", LINUX, environment(TORCH, packages=many))
    wizard = open_wizard()
    drop(wizard, str(saved(computer.home / "broken.json", LINUX, environment(CPU_TORCH))))
    wizard.click(wizard.window.side.tools["compare"])
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(other), ""))
    wizard.press("Choose a report…")
    assert wizard.text.index("[cpu-only-build]") < wizard.text.index("torch 2.7.1+cu126, for CUDA 12.6")
    other.write_text("{")
    wizard.press("Choose a report…")
    assert "can't be opened" in wizard.text
    assert wizard.session.opened.name == "broken.json"


def test_a_dropped_folder_is_grouped_and_its_computers_open(open_wizard, computer, qtbot):
    folder = computer.home / "lab"
    for name, framework in (("a", TORCH), ("b", CPU_TORCH), ("c", CPU_TORCH)):
        saved(folder / f"{name}.json", LINUX, environment(framework))
    (folder / "d.json").write_text("")
    wizard = open_wizard()
    drop(wizard, str(folder))
    assert wizard.text.index("2 computers: PyTorch") < wizard.text.index("1 computer: No problem was found")
    assert "d.json can't be opened" in wizard.text
    machines = next(widget for widget in wizard.page.findChildren(QTreeWidget) if widget.isVisible())
    machines.setCurrentItem(machines.topLevelItem(1))
    qtbot.keyClick(machines, Qt.Key.Key_Return)
    wizard.settle()
    assert (wizard.session.page, wizard.session.opened.name) == ("stack", "c.json")
    wizard.click(wizard.window.side.tools["lab"])
    assert "3 reports were read" in wizard.text
