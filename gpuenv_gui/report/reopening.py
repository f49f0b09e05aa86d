"""Diagnosing a report again, by this version's rules."""

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.model.explanation import Explanation
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.report import OpenedReport, Report, SavedLog, SavedTest
from gpuenv_gui.model.results import TestResult
from gpuenv_gui.model.snapshot import Environment, Framework, Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.report.logs import explained
from gpuenv_gui.report.support.pasting import pasteable

# What values that no computer gives can lead to in a rule.
SURPRISES = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, AssertionError, RecursionError)


def reopened(report: Report, name: str = "") -> OpenedReport:
    diagnosis = diagnosed(report.snapshot)
    explanation = _explained(report.log, diagnosis) if report.log else None
    result = _result(report.test, report.findings, diagnosis) if report.test else None
    return OpenedReport(name, report, diagnosis, explanation, result)


def diagnosed(snapshot: Snapshot) -> Diagnosis:
    diagnosis = _by_the_rules(snapshot)
    return replace(diagnosis, findings=pasteable(diagnosis.findings, snapshot.machine.os))


def with_own_findings(opened: OpenedReport) -> OpenedReport:
    """Write this version's findings into the report."""
    log = opened.report.log
    if log and opened.explanation:
        log = replace(log, findings=opened.explanation.findings)
    return replace(opened, report=replace(opened.report, findings=opened.diagnosis.findings, log=log))


def _by_the_rules(snapshot: Snapshot) -> Diagnosis:
    """An environment that the rules can't read, as from a later version, is not checked. The others still are."""
    environments = [_with_known_frameworks(environment) for environment in snapshot.environments]
    try:
        return diagnose(replace(snapshot, environments=tuple(environments)))
    except SURPRISES:
        diagnose(Snapshot(snapshot.machine))  # raises if the machine itself is at fault
    for position, each in enumerate(environments):
        try:
            diagnose(Snapshot(snapshot.machine, (each,)))
        except SURPRISES:
            environments[position] = Environment(each.python, each.prefix, not_checked=_unknown())
    return diagnose(replace(snapshot, environments=tuple(environments)))


def _with_known_frameworks(environment: Environment) -> Environment:
    frameworks = (
        framework
        if framework.name in FRAMEWORK_TITLES
        else Framework(framework.name, framework.version, "", "", not_checked=_unknown())
        for framework in environment.frameworks
    )
    return replace(environment, frameworks=tuple(frameworks))


def _unknown() -> Text:
    return msg("the report holds something that this version does not know")


def _explained(log: SavedLog, diagnosis: Diagnosis) -> Explanation:
    return explained(log, diagnosis)


def _result(test: SavedTest, checked_then: tuple[Finding, ...], diagnosis: Diagnosis) -> TestResult:
    """What only the test saw can't be worked out again. It is shown as saved, with nothing to run or install."""
    now = diagnosis.findings_for(test.python)
    fresh, stale = {_key(each): each for each in now}, set(map(_key, checked_then))
    findings = []
    for saved in test.result.findings:
        if same := fresh.get(_key(saved)):
            # A failed step makes an error of the warning that explains it.
            findings.append(replace(same, severity="error") if saved.severity == "error" else same)
        elif _key(saved) not in stale:
            findings.append(replace(saved, commands=(), requirements=(), reinstall=(), components=()))
    listed = set(map(_key, findings))
    return replace(test.result, findings=(*findings, *(each for each in now if _key(each) not in listed)))


def _key(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.python, finding.framework, str(finding.title)
