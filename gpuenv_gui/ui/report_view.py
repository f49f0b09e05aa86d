"""What the window shows of an opened report, beyond what it shows of any computer."""

from collections.abc import Iterator

from PySide6.QtWidgets import QFileDialog, QWidget

from gpuenv_gui.model import report_wording
from gpuenv_gui.model.report import OpenedReport, Report
from gpuenv_gui.model.text import printable, tr
from gpuenv_gui.model.wording import standing_name
from gpuenv_gui.ui.text_boxes import text_box
from gpuenv_gui.ui.widgets import banner, card, column, folded, label


def ask_for_report(parent: QWidget) -> str:
    kinds = f"{tr('Reports')} (*.json);;{tr('All files')} (*)"
    return QFileDialog.getOpenFileName(parent, tr("Open a report"), "", kinds)[0]


def overview(opened: OpenedReport) -> Iterator[QWidget]:
    report = opened.report
    held = [label(f"•  {line}") for line in report_wording.contents(report)]
    yield card(label(tr("What it holds"), "strong"), *held, spacing=2)
    yield from (banner("warning", note) for note in report.left_out)
    if report.failure:
        yield banner("warning", report_wording.last_failure(report.failure))
    if report.variables:
        lines = [printable(f"{name}={value}") for name, value in report.variables.items()]
        title = tr("The GPU's environment variables")
        yield folded(title, text_box("\n".join(lines), title))
    if report.redacted:
        yield label(tr("Marks such as <home>, <user> and ___ stand for what the report hides."), "muted")


def past_repairs(report: Report) -> Iterator[QWidget]:
    for repair in report.repairs:
        heading = f"{report_wording.local_time(repair.created)} · {standing_name(repair.standing)}"
        changes = "\n".join(printable(str(change)) for change in repair.changes)
        box = text_box(changes, heading)
        yield card(column(label(heading, "strong"), label(repair.prefix, "muted"), *([box] if changes else [])))
    if not report.repairs:
        yield label(tr("The report holds no repair."), "muted")
