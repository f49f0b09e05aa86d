"""Drives the wizard by its buttons."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFrame, QLabel, QPlainTextEdit, QPushButton

from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.window import Window

PATIENCE = 60_000


class Wizard:
    def __init__(self, qtbot, computer):
        self.qtbot = qtbot
        self.session = Session(computer.host())
        self.window = Window(self.session)
        self.window.show()
        self.session.scan()

    @property
    def page(self):
        return self.window.pages[self.session.page]

    @property
    def text(self):
        labels = [each.text() for each in self.page.findChildren(QLabel) if each.isVisible()]
        boxes = [each.toPlainText() for each in self.page.findChildren(QPlainTextEdit) if each.isVisible()]
        return "\n".join(labels + boxes).replace("\u200b", "")  # where a long path may wrap

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def settle(self):
        self.until(lambda: not self.session.jobs.busy)
        QApplication.processEvents()

    def click(self, widget):
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)

    def press(self, *texts, wait=True):
        for text in texts:
            buttons = (self.window.back, self.window.secondary, self.window.primary)
            offered = {each.text(): each for each in buttons if each.isVisible() and each.isEnabled()}
            self.click(offered[text])
            if wait:
                self.settle()

    def buttons(self):
        """Those on the page itself."""
        return {each.text(): each for each in self.page.findChildren(QPushButton) if each.isVisible()}

    def explain(self, log):
        self.session.go("explain")
        self.page.box.setPlainText(log)
        self.press("Explain it")

    def chain(self):
        links = [each for each in self.page.findChildren(QFrame) if each.objectName().startswith("link-")]
        return [each.accessibleName() for each in links if each.isVisible()]

    def to_the_plan(self):
        self.press("Check this computer", "See what is wrong", "Plan the repair")

    def close(self):
        self.window.close()
        self.until(lambda: not self.window.isVisible())
