"""Fields keep what matters in view."""

from gpuenv_gui.ui.widgets import choice_box


def test_a_long_path_in_a_choice_keeps_its_end(qtbot):
    qtbot.addWidget(box := choice_box("Environment", shrinks=True))
    box.addItem(path := "/data" + "/folder" * 40 + "/my-env")
    box.resize(400, 30)
    assert not box.grab().isNull()
    assert (box.shown_text()[:5], box.shown_text()[-7:], box.currentText()) == ("/data", "/my-env", path)
    assert box.fontMetrics().horizontalAdvance(box.shown_text()) < box.width()
