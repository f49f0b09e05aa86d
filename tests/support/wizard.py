"""Drives the wizard by its buttons."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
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
        labels = [label.text() for label in self.page.findChildren(QLabel) if label.isVisible()]
        boxes = [widget.toPlainText() for widget in self.page.findChildren(QPlainTextEdit) if widget.isVisible()]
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
            offered = {button.text(): button for button in buttons if button.isVisible() and button.isEnabled()}
            self.click(offered[text])
            if wait:
                self.settle()

    def buttons(self):
        """Those on the page itself."""
        return {button.text(): button for button in self.page.findChildren(QPushButton) if button.isVisible()}

    def explain(self, log):
        self.session.go("explain")
        self.page.box.setPlainText(log)
        self.press("Explain it")

    def chain(self):
        links = [widget for widget in self.page.findChildren(QFrame) if widget.objectName().startswith("link-")]
        return [link.accessibleName() for link in links if link.isVisible()]

    def to_the_plan(self):
        self.press("Check this computer", "See what is wrong", "Plan the repair")

    def close(self):
        self.window.close()
        self.until(lambda: not self.window.isVisible())


def drop(wizard, path):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(path)])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    wizard.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))
    wizard.settle()


def click_button(wizard, parent, text):
    wizard.click(
        next(button for button in parent.findChildren(QPushButton) if button.isVisible() and button.text() == text)
    )
    wizard.settle()
