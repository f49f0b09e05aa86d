"""A report as one HTML file, which runs no script and loads nothing."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from gpuenv_gui.bundled import resource
from gpuenv_gui.diagnose.applications import applications_of
from gpuenv_gui.i18n.language import current_language
from gpuenv_gui.model import report_wording, wording
from gpuenv_gui.model.explanation import Explanation, fact_name, role_name
from gpuenv_gui.model.finding import Diagnosis, Finding, Stack, package_status, with_consequences
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.report import OpenedReport, PastRepair
from gpuenv_gui.model.results import TestResult
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import nmsg, printable, tr
from gpuenv_gui.report.file import PAGE_MARK

_BLOCKS = {"header", "section", "article", "details", "table", "tr", "ul", "li", "p", "pre", "h1", "h2", "h3", "div"}


class Html(str):
    """Only `tag` makes this markup. Any other text is escaped."""


def render_html(opened: OpenedReport) -> str:
    style = resource("report.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return (
        f'<!doctype html>\n{PAGE_MARK} lang="{current_language().replace("_", "-")}">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', tr('GPU support report'))}\n<style>{style}</style>\n</head>\n"
        f"{tag('body', tag('main', *_sections(opened)))}\n</html>\n"
    )


def _sections(opened: OpenedReport) -> Iterator[Html]:
    report, diagnosis, python = opened.report, opened.diagnosis, opened.python
    about = tr(
        "Saved on {date} by GPU Env Assistant {version}.",
        date=report_wording.local_time(report.created),
        version=report.version,
    )
    yield tag("header", tag("h1", tr("GPU support report")), tag("p", about, css="muted"))
    yield from (tag("article", tag("p", note), css="warning") for note in report.left_out)
    if report.failure:
        yield tag("article", tag("p", report_wording.last_failure(report.failure)), css="warning")
    findings = opened.findings
    yield _section(tr("Problems"), tag("p", wording.tally(findings)), *_findings(findings))
    yield _section(tr("Your stack"), *_stacks(diagnosis, python))
    if opened.explanation and report.log:
        extent = tag("p", report_wording.log_contents(report.log), css="muted")
        yield _section(tr("Explain an error"), extent, *_log(opened.explanation, findings))
    if opened.result and report.test:
        own = [finding for finding in opened.result.findings if finding not in findings]
        yield _section(tr("GPU test"), tag("p", report.test.python, css="muted"), *_test(opened.result, own))
    if report.repairs:
        yield _section(tr("History"), *map(_repair, report.repairs))
    yield _section(tr("System"), table(_machine(diagnosis.snapshot.machine)), table(report.variables.items()))
    others = [environment.python for environment in diagnosis.snapshot.environments if environment.python != python]
    if others:
        yield _section(tr("Other environments"), *(_other_environment(diagnosis, other) for other in others))
    yield tag("p", report_wording.privacy(report), css="muted")


def _section(title: str, *content: Html) -> Html:
    return tag("section", tag("h2", title), *content)


def _findings(findings: Iterable[Finding]) -> Iterator[Html]:
    for finding, consequences in with_consequences(findings):
        later = [f"{consequence.title} ({consequence.code})" for consequence in consequences]
        yield tag(
            "article",
            tag("p", wording.severity_name(finding.severity), " · ", tag("code", finding.code), css="status"),
            tag("h3", finding.title),
            tag("p", finding.advice),
            tag("pre", "\n".join(finding.commands)) if finding.commands else None,
            collapsed(tr("What was seen"), bullets(finding.evidence)) if finding.evidence else None,
            collapsed(tr("What follows from it"), bullets(later)) if later else None,
            css=finding.severity,
        )


def _stacks(diagnosis: Diagnosis, python: str | None) -> Iterator[Html]:
    if python:
        environment = diagnosis.environment(python)
        names = filter(None, (environment.application, f"Python {environment.python_version or '?'}"))
        yield tag("p", *(f"{name} · " for name in names), tag("code", python))
    for stack in diagnosis.stacks_for(python):
        yield from _stack(stack)
    if python:
        yield from _packages(environment, diagnosis.findings_for(python))
        yield from _installed(environment)


def _stack(stack: Stack) -> Iterator[Html]:
    links = []
    for link in stack.chain:
        status = tag("p", wording.status_name(link.status), css="status")
        links.append(tag("article", tag("h3", link.title), status, tag("p", link.summary), css=link.status))
    yield tag("div", *links, css="chain")
    explanation = (tag("p", line) for line in stack.numbers.explanation)
    yield tag("article", tag("h3", tr("The three CUDA numbers")), table(wording.numbers(stack.numbers)), *explanation)


def _packages(environment: Environment, findings: Sequence[Finding]) -> Iterator[Html]:
    if not environment.packages:
        return
    rows = [
        (
            package.title,
            wording.package_status_name(package_status(package, findings)),
            package.cuda or "",
            wording.few(applications_of(environment, package)),
        )
        for package in environment.packages
    ]
    heading = tag("tr", *(tag("th", title) for title in (tr("GPU package"), tr("Status"), "CUDA", tr("Needed by"))))
    yield collapsed(tr("GPU packages"), tag("table", heading, *map(_row, rows)))


def _installed(environment: Environment) -> Iterator[Html]:
    for framework in environment.gpu_users:
        if rows := [(library.name, library.version, library.path or tr("Missing")) for library in framework.libraries]:
            yield collapsed(tr("Libraries that {framework} will load", framework=framework.title), table(rows))
    if packages := [f"{distribution.name}=={distribution.version}" for distribution in environment.distributions]:
        title = nmsg("{count} installed package", "{count} installed packages", len(packages))
        yield collapsed(title, tag("pre", "\n".join(packages)))


def _other_environment(diagnosis: Diagnosis, python: str) -> Html:
    own = [finding for finding in diagnosis.findings if finding.python == python]
    title = wording.environment_title(diagnosis.environment(python))
    return collapsed(f"{title} · {wording.tally(own)}", *_findings(own), *_stacks(diagnosis, python))


def _log(explanation: Explanation, above: Sequence[Finding]) -> Iterator[Html]:
    yield tag("p", explanation.summary)
    further = (finding for finding in explanation.findings[1:] if finding not in above)
    yield from _findings([*explanation.findings[:1], *further])
    if explanation.question:
        yield tag("p", tr("To settle it: {question}", question=explanation.question))
    if explanation.facts:
        yield tag("h3", tr("Read from the text"))
        yield table((fact_name(key), value) for key, value in explanation.facts.items())
    text, position = explanation.excerpt, 0
    parts: list[object] = []
    for mark in explanation.marks:
        marked = tag("mark", tag("b", f"[{role_name(mark.role)}] "), text[mark.start : mark.end], css=mark.role)
        parts += [text[position : mark.start], marked]
        position = mark.end
    yield collapsed(tr("The log, with its lines marked"), tag("pre", *parts, text[position:]))


def _test(result: TestResult, findings: Iterable[Finding]) -> Iterator[Html]:
    yield tag("article", tag("p", result.verdict), css="passed" if result.passed else "failed")
    yield from _findings(findings)
    rows = []
    for step in result.steps:
        details = [tag("p", line) for line in wording.step_lines(step)]
        if step.output:
            details.append(collapsed(tr("What it printed"), tag("pre", step.output)))
        if step.libraries:
            details.append(
                collapsed(tr("Libraries that it loaded"), bullets(map(wording.loaded_library, step.libraries)))
            )
        status = tag("span", wording.status_name(step.status), css=f"status {step.status}")
        rows.append((step.title, status, tag("div", *details)))
    yield table(rows)


def _repair(repair: PastRepair) -> Html:
    title = f"{report_wording.local_time(repair.created)} · {wording.standing_name(repair.standing)} · {repair.prefix}"
    return collapsed(title, bullets(repair.changes))


def _machine(machine: Machine) -> Iterator[tuple[object, object]]:
    yield tr("System"), f"{report_wording.system_name(machine)} · {machine.processor}"
    for gpu in machine.gpus:
        memory = f"{gpu.memory_bytes / 2**30:.1f} GiB" if gpu.memory_bytes else None
        yield tr("GPU"), " · ".join(filter(None, (gpu.name, gpu.capability, memory)))
    if version := machine.driver.version or machine.driver.kernel_module:
        yield tr("Driver"), version
    for toolkit in machine.toolkits:
        yield tr("Toolkit (nvcc)"), f"{toolkit.version or '?'} · {toolkit.root}"
    for copy in machine.cudnn_copies:
        yield tr("cuDNN"), f"{copy.version} · {copy.path}"


def table(rows: Iterable[Sequence[object]]) -> Html:
    """Return a table in which each row starts with its heading."""
    return tag("table", *map(_row, rows))


def _row(cells: Sequence[object]) -> Html:
    return tag("tr", tag("th", cells[0]), *(tag("td", cell) for cell in cells[1:]))


def bullets(items: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def collapsed(title: object, *content: object) -> Html:
    return tag("details", tag("summary", title), *content)


def tag(name: str, *children: object, css: str = "") -> Html:
    """Return an element with our own name and CSS class. It has no other attribute, so nothing can link or load."""
    inner = "".join(
        child if isinstance(child, Html) else _escape(child, name) for child in children if child is not None
    )
    opening = f'{name} class="{escape(css)}"' if css else name
    return Html(f"<{opening}>{inner}</{name}>" + "\n" * (name in _BLOCKS))


def _escape(value: object, parent: str) -> str:
    lines = str(value).expandtabs(4).split("\n") if parent in ("pre", "mark") else [str(value)]
    return escape("\n".join(map(printable, lines)))
