"""The card of one finding."""

from collections.abc import Callable, Iterator, Sequence

from PySide6.QtWidgets import QFrame, QWidget

from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.ui.advice import Call, as_calls, with_buttons
from gpuenv_gui.ui.text_boxes import copyable, text_box
from gpuenv_gui.ui.widgets import card, column, folded, from_left, label, marked, row

ButtonFor = Callable[[Call], QWidget | None]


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
    """A report's commands stay commands: they are for its user, and the buttons act on this computer."""
    words, named = with_buttons(finding.advice) if button_for else (str(finding.advice), [])
    typed = as_calls(finding.commands) if button_for else []
    yield label(words)
    if finding.commands and not typed:
        yield copyable("\n".join(finding.commands), tr("Commands"))
    calls = {call.title: call for call in (*named, *typed)}
    buttons = list(filter(None, map(button_for, calls.values()))) if button_for else []
    # Those that name a release are too long to share a line.
    for line in [[each] for each in buttons] if typed else filter(None, [buttons]):
        yield from_left(*line)
