"""The picture of one stack: its chain, and the three CUDA numbers."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Link, Stack
from gpuenv_gui.model.text import tr
from gpuenv_gui.ui.widgets import card, column, grid, label, marked


def stack_view(stack: Stack) -> QWidget:
    numbers, cells = grid(1, 1, 1)
    for place, (name, number) in enumerate(wording.numbers(stack.numbers)):
        cells.addWidget(label(name, "muted"), 0, place)
        cells.addWidget(label(number, "heading"), 1, place)
    explanation = [label(line) for line in stack.numbers.explanation]
    panel = card(label(tr("The three CUDA numbers"), "strong"), numbers, *explanation)
    caption = label(tr("Your code can use the GPU only when every link of this chain works."), "muted")
    return column(column(caption, _chain(stack)), panel, spacing=12)


def _chain(stack: Stack) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for link in stack.chain:
        if layout.count():
            layout.addWidget(label("→", "muted", wrap=False))
        layout.addWidget(_link(link), 1)
    return holder


def _link(link: Link) -> QWidget:
    status = wording.status_name(link.status)
    title = label(link.title, "strong")
    title.setMinimumWidth(0)  # which makes it as wide as its longest word
    parts = (marked(link.status, label(status)), title, label(link.summary, "muted"))
    # Only a link that needs attention is tinted, so that the eye goes to it.
    made = card(*parts, status="" if link.status == "ok" else link.status, margin=8)
    made.setObjectName(f"link-{link.name}")
    made.setAccessibleName(f"{link.title}: {status}, {link.summary}")
    return made
