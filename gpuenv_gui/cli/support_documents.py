"""The JSON of `steps`, `compare`, and `check --from` on a folder."""

from gpuenv_gui.cli.documents import Document, findings_document
from gpuenv_gui.i18n.language import in_language
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.report.support.comparison import Comparison
from gpuenv_gui.report.support.instructions import Instructions
from gpuenv_gui.report.support.lab import Lab, LabMachine


def steps_document(opened: OpenedReport, written: Instructions) -> Document:
    with in_language(written.language):
        steps = [
            {
                "kind": step.kind,
                "title": str(step.title),
                "lines": [str(line) for line in step.lines],
                "commands": list(step.commands),
                "codes": list(step.codes),
            }
            for step in written.steps
        ]
    return {
        **findings_document(opened.diagnosis.findings),
        "shell": written.shell,
        "language": written.language,
        "steps": steps,
        "text": written.as_text(),
        "remarks": [str(remark) for remark in written.remarks],
    }


def comparison_document(comparison: Comparison) -> Document:
    sides = zip(comparison.names, comparison.pythons, (comparison.only_first, comparison.only_second), strict=True)
    return {
        **findings_document(comparison.shared),
        "reports": [{"name": name, "python": python, **findings_document(own)} for name, python, own in sides],
        "differences": [
            {
                "rank": difference.rank,
                "key": difference.key,
                "subject": str(difference.subject),
                "first": str(difference.first),
                "second": str(difference.second),
            }
            for difference in comparison.differences
        ],
    }


def lab_document(lab: Lab) -> Document:
    examples = (group.machines[0].cause for group in lab.groups)
    return {
        **findings_document(filter(None, examples)),
        "groups": [
            {
                "state": group.state,
                "code": group.code,
                "title": str(group.title),
                "machines": [*map(_machine, group.machines)],
            }
            for group in lab.groups
        ],
        "unreadable": [{"file": each.name, "error": str(each.reason)} for each in lab.unreadable],
    }


def _machine(machine: LabMachine) -> Document:
    return {
        "file": machine.name,
        "created": machine.created,
        "about": machine.about,
        "title": str(machine.title),
        "also": list(machine.also),
    }
