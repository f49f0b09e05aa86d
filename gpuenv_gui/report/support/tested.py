"""The causes that only a report's GPU test saw. They can't be worked out again, and a stranger saved them."""

import re

from msgspec.structs import replace

from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.logs.catalogue import meanings
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.text import Text


def seen_by_the_test(opened: OpenedReport) -> list[Finding]:
    """Those that are wholly in this program's own words."""
    if opened.result is None or opened.report.test is None:
        return []
    saved = {finding.title.id: finding.commands for finding in opened.report.test.result.findings}
    return [
        replace(finding, evidence=(), commands=_own_commands(finding, saved.get(finding.title.id, ())))
        for finding in opened.result.findings
        if finding.severity == "error"
        and finding not in opened.diagnosis.findings
        and re.fullmatch("[a-z-]{1,30}", finding.code)
        and _is_ours(finding.title)
        and _is_ours(finding.advice)
    ]


def _is_ours(text: Text) -> bool:
    values = text.params.values()
    filled = all(_is_ours(each) if isinstance(each, Text) else re.fullmatch("[0-9.]{1,20}", each) for each in values)
    return filled and is_our_message(text.id) and text.plural_id is None


def _own_commands(finding: Finding, saved: tuple[str, ...]) -> tuple[str, ...]:
    ours = (meaning.commands.values() for meaning in meanings().values() if meaning.title == finding.title.id)
    return saved if any(saved in each for each in ours) else ()
