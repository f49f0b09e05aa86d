"""The card of one finding."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.ui.folding import folded
from gpuenv_gui.ui.text_boxes import copyable, text_box
from gpuenv_gui.ui.widgets import card, column, label, marked, row


def finding_card(finding: Finding, consequences: Sequence[Finding] = ()) -> QFrame:
    code = label(f"{wording.severity_name(finding.severity)} · {finding.code}", "muted", wrap=False)
    code.setAlignment(Qt.AlignmentFlag.AlignTop)
    parts = [row(label(finding.title, "strong"), code, stretch=0), label(finding.advice)]
    if finding.commands:
        parts.append(copyable("\n".join(finding.commands), tr("Commands"), len(finding.commands) + 1))
    if finding.evidence:
        # A box and not labels, because a path has no spaces to wrap at.
        seen = text_box(
            "\n".join(printable(str(line)) for line in finding.evidence),
            tr("What was seen"),
            min(len(finding.evidence) + 2, 10),
        )
        parts.append(folded(tr("What was seen"), seen))
    if consequences:
        lines = column(*(label(f"{each.title} ({each.code})") for each in consequences))
        parts.append(folded(tr("What follows from it"), lines))
    return card(marked("info" if finding.code == "no-nvidia-gpu" else finding.severity, column(*parts)))
