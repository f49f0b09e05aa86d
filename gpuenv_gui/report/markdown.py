"""A report in a few lines of Markdown, for a ticket or a chat."""

import re
from collections.abc import Iterator, Sequence

from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding, root_causes, unexamined_packages, without_notes
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.report_wording import local_time, system_name
from gpuenv_gui.model.text import msg, nmsg, printable, tr

HEADING = "**GPU Env Assistant**"
MAX_LENGTH = 2000  # characters, which is the least that common chat programs take
_MAX_LINE_LENGTH, _MAX_FINDINGS, _MAX_STACKS = 200, 4, 3
# Markup, and what a ticket system would turn into a link, a mention or an emoji.
_NEEDS_ESCAPING = re.compile(r"[\\`*_\[\]<>&|~#@$/{}^]|\w\.[a-z]{2}|:(?!\d\d$)\S", re.IGNORECASE)


def render_markdown(opened: OpenedReport) -> str:
    text = f"{HEADING} {_escape(f'{opened.report.version[:20]} · {local_time(opened.report.created)}')}\n\n"
    items = [f"- {_escape(f'{label}: {value}')}\n" for label, value in _items(opened)]
    while len(text) + sum(map(len, items)) > MAX_LENGTH:
        items.pop()
    return text + "".join(items)


def _items(opened: OpenedReport) -> Iterator[tuple[object, object]]:
    """Yield labels and values, the most telling first. Labels are ours, so no line starts with a stranger's text."""
    diagnosis, python = opened.diagnosis, opened.python
    machine, stacks = diagnosis.snapshot.machine, diagnosis.stacks_for(python)
    gpu, driver = stacks[0].chain[:2]
    yield tr("System"), system_name(machine)
    yield gpu.title, gpu.summary
    supported = stacks[0].numbers.driver
    yield driver.title, f"{driver.summary} (CUDA {supported})" if supported else driver.summary
    if python:
        yield tr("Python"), f"{diagnosis.environment(python).python_version or ''} {python}".strip()
        if application := diagnosis.environment(python).application:
            yield tr("Application"), application
    for stack in stacks[:_MAX_STACKS]:
        framework, cuda = stack.main_link, stack.numbers.framework
        yield framework.title, f"{framework.summary} (CUDA {cuda})" if cuda else framework.summary
    if packages := next(filter(None, (stack.packages_link for stack in stacks)), None):
        yield packages.title, f"{packages.summary} ({wording.status_name(packages.status)})"
    findings = opened.findings
    if not without_notes(findings) or unexamined_packages(findings):
        yield tr("Check"), wording.tally(findings)
    yield from _findings(findings)
    if opened.report.failure:
        yield tr("Last error"), opened.report.failure
    if result := opened.result:
        yield tr("GPU test"), result.verdict
    if explanation := opened.explanation:
        first = next(iter(without_notes(explanation.findings)), None)
        yield tr("Log"), f"{first.title} ({first.code})" if first else explanation.summary
    for note in opened.report.left_out:
        yield msg("Not listed"), note


def _findings(findings: Sequence[Finding]) -> Iterator[tuple[object, object]]:
    causes = root_causes(findings)
    for cause in causes[:_MAX_FINDINGS]:
        yield wording.severity_name(cause.severity), f"{cause.title} ({cause.code})"
    if (rest := len(causes) - _MAX_FINDINGS) > 0:
        yield msg("Not listed"), nmsg("{count} more finding", "{count} more findings", rest)


def _escape(text: str) -> str:
    """Escape one line with code spans, which unlike backslashes also read well where Markdown is shown as it is."""
    line = printable(" ".join(text.split()))
    line = line if len(line) <= _MAX_LINE_LENGTH else line[: _MAX_LINE_LENGTH - 1] + "…"
    return " ".join(_code_span(word) if _NEEDS_ESCAPING.search(word) else word for word in line.split(" "))


def _code_span(word: str) -> str:
    # No backtick stays inside: programs disagree on longer fences.
    return "`" + word.replace("`", "'") + "`"
