"""What must stay readable on a small screen, and in either theme."""

import pytest
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QFrame, QLabel, QPlainTextEdit

from gpuenv_gui.model.sensors import Reading
from gpuenv_gui.ui import theme
from gpuenv_gui.ui.text_boxes import text_box
from tests.support.log_cases import ASSERT


@pytest.fixture
def wizard(open_wizard, broken):
    opened = open_wizard()
    opened.window.resize(800, 430)
    opened.settle()
    return opened


@pytest.mark.parametrize("width", [200, 600])
def test_a_box_shows_all_of_its_text_and_no_more(qtbot, width):
    qtbot.addWidget(box := text_box("import one\n" + "a word " * 12 + "\nthe end", "Code"))
    box.setFixedWidth(width)
    box.show()
    qtbot.waitUntil(lambda: box.verticalScrollBar().maximum() == 0)
    end = box.blockBoundingGeometry(box.document().lastBlock()).bottom()
    assert abs(box.viewport().height() - end) < box.fontMetrics().lineSpacing()


def test_the_chain_cuts_no_name_and_the_three_numbers_line_up(wizard):
    wizard.press("Check this computer")
    link = wizard.page.findChild(QFrame, "link-framework")
    name = next(label for label in link.findChildren(QLabel) if label.text() == "Framework")
    assert name.width() >= name.fontMetrics().horizontalAdvance(name.text())
    numbers = [label for label in wizard.page.findChildren(QLabel) if label.property("role") == "heading"]
    assert (
        len({number.mapTo(wizard.page, number.rect().topLeft()).y() for number in numbers if number.isVisible()}) == 1
    )


@pytest.mark.parametrize("between", ["\n", " "])
def test_the_deciding_line_is_at_the_top_of_its_box_at_any_width(wizard, between):
    others = [f"2024-01-01 10:00:00.000000: I step {'x' * number}" for number in range(30)]
    wizard.explain(between.join([*others, ASSERT.strip(), *others]))
    box = next(widget for widget in wizard.page.findChildren(QPlainTextEdit) if "[Cause]" in widget.toPlainText())
    for width in (1100, 800):
        wizard.window.resize(width, 430)
        wizard.settle()
        wizard.until(lambda: 0 <= box.cursorRect().top() < box.fontMetrics().lineSpacing())


def test_the_first_reading_of_the_sensors_is_drawn_whole(wizard):
    wizard.session.go("test")
    panel = wizard.page.sensors
    panel.stop()
    panel._on_readings((Reading("RTX 3090"),))
    figures = [label for label in panel.findChildren(QLabel) if label.isVisible() and not label.wordWrap()]
    assert [figure.width() >= figure.sizeHint().width() for figure in figures] == [True] * 4


def test_the_language_comes_back_into_view_with_the_first_steps(wizard):
    for page in ("history", "stack"):
        wizard.session.go(page)
        wizard.settle()
    assert not wizard.window.language.visibleRegion().isEmpty()


def test_the_window_follows_the_desktops_theme(wizard):
    before = QApplication.palette()
    try:
        QApplication.setPalette(QPalette(QColor("#303030")))
        wizard.until(lambda: theme.colour("page").lightness() < 128)
        wizard.until(lambda: theme.colour("page").name() in wizard.window.styleSheet())
    finally:
        QApplication.setPalette(before)


def test_a_closed_window_draws_nothing(wizard):
    wizard.close()
    wizard.session.go("test")
    assert "test" not in wizard.window.pages
