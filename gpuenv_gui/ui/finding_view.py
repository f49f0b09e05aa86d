"""The card of one finding."""

from collections.abc import Callable, Iterator, Sequence

from PySide6.QtWidgets import QFrame, QWidget

from gpuenv_gui.model import wording
from gpuenv_gui.model.actions import Subcommand, as_buttons, with_button_names
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.ui.text_boxes import copyable, text_box
from gpuenv_gui.ui.widgets import card, column, folded, from_left, label, marked, row

ButtonFor = Callable[[Subcommand], QWidget | None]


def finding_card(finding: Finding, consequences: Sequence[Finding], button_for: ButtonFor | None) -> QFrame:
    parts = [label(finding.title, "strong"), *_advice(finding, button_for)]
    # The code is for whoever helps, so it stands last, where it takes no room from the title.
    code = label(f"{wording.severity_name(finding.severity)} · {finding.code}", "muted", wrap=False)
    if consequences:
        lines = column(*(label(f"{consequence.title} ({consequence.code})") for consequence in consequences))
        parts.append(folded(tr("What follows from it"), lines))
    if finding.evidence:
        # A box and not labels, because a path has no spaces to wrap at.
        seen = text_box("\n".join(printable(str(line)) for line in finding.evidence), tr("What was seen"))
        parts.append(folded(tr("What was seen"), seen, beside=code))
    else:
        parts.append(row(QWidget(), code, stretch=0))
    return card(marked("info" if finding.code == "no-nvidia-gpu" else finding.severity, column(*parts)))


def _advice(finding: Finding, button_for: ButtonFor | None) -> Iterator[QWidget]:
    """Yield the advice and its actions. A report has no `button_for`, since buttons act on this computer."""
    advice, named = with_button_names(finding.advice) if button_for else (finding.advice, [])
    steps = as_buttons(finding.actions) if button_for else []
    yield label(advice)
    if finding.actions and not steps:
        yield copyable("\n".join(finding.commands), tr("Commands"))
    subcommands = {str(subcommand.button_title): subcommand for subcommand in (*named, *steps)}
    buttons = list(filter(None, map(button_for, subcommands.values()))) if button_for else []
    if steps:
        yield from map(from_left, buttons)  # those that name a release are too long to share a line
    elif buttons:
        yield from_left(*buttons)
