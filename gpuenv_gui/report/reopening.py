"""Diagnosing a report again, by this version's rules."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.diagnose.ranking import ranked
from gpuenv_gui.diagnose.stacks import stacks_of
from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.logs.catalogue import meanings
from gpuenv_gui.model.actions import Action, mentioned
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.report import MARKER, OpenedReport, Report, SavedTest
from gpuenv_gui.model.results import TestResult
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage, Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.report.logs import explained
from gpuenv_gui.report.migration import packages_known_by_name, with_current_messages
from gpuenv_gui.report.support.pasting import pasteable

# What values that no computer gives can lead to in a rule.
SURPRISES = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, AssertionError, RecursionError)
_MOST_KEPT_AS_SAVED = 100
_PLAIN_NAME = re.compile(rf"(?!-)(?:[A-Za-z0-9_.+!-]|{MARKER.pattern})*")


def reopened(report: Report, name: str = "") -> OpenedReport:
    report = with_current_messages(report)
    diagnosis = _with_saved_findings(diagnosed(report.snapshot), report.findings)
    explanation = explained(report.log, diagnosis) if report.log else None
    result = _result(report.test, report.findings, diagnosis) if report.test else None
    return OpenedReport(name, report, diagnosis, explanation, result)


def diagnosed(snapshot: Snapshot) -> Diagnosis:
    diagnosis = _by_the_rules(snapshot)
    return replace(diagnosis, findings=pasteable(diagnosis.findings, snapshot.machine.os))


def with_own_findings(opened: OpenedReport) -> OpenedReport:
    """Write this version's findings into the report, with their actions as the plain text that a file holds."""
    report = opened.report
    log, test = report.log, report.test
    if log and opened.explanation:
        log = replace(log, findings=_as_saved(opened.explanation.findings))
    if test:
        test = replace(test, result=replace(test.result, findings=_as_saved(test.result.findings)))
    return replace(opened, report=replace(report, findings=_as_saved(opened.diagnosis.findings), log=log, test=test))


def causes_from_test(opened: OpenedReport) -> list[Finding]:
    """Return the errors that only the GPU test saw. A stranger saved them, so they must be wholly in our own words."""
    if opened.result is None or opened.report.test is None:
        return []
    saved = {finding.title.id: finding.commands for finding in opened.report.test.result.findings}
    return [
        replace(finding, evidence=(), actions=_own_actions(finding.title, saved.get(finding.title.id, ())))
        for finding in opened.result.findings
        if finding.severity == "error"
        and finding not in opened.diagnosis.findings
        and re.fullmatch("[a-z-]{1,30}", finding.code)
        and _is_ours(finding.title)
        and _is_ours(finding.advice)
    ]


def of_unknown_entries(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings about packages that had an entry in the version that saved the report, and have none here."""
    unknown = {
        (environment.python, package.name)
        for environment in snapshot.environments
        for package in environment.packages
        if (package.display_name or package.facts) and not entry_of(package.name).is_listed
    }
    return [finding for finding in findings if (finding.python, finding.framework) in unknown]


def _with_saved_findings(diagnosis: Diagnosis, saved: Iterable[Finding]) -> Diagnosis:
    """Add what only an unknown entry's rules can find. It stays as saved, with nothing to run or install."""
    snapshot = diagnosis.snapshot
    found = {(finding.code, finding.python, finding.framework) for finding in diagnosis.findings}
    kept = [
        replace(_without_remedies(finding), code=finding.code if finding.code in CODES else "not-checked")
        for finding in of_unknown_entries(snapshot, saved)[:_MOST_KEPT_AS_SAVED]
        if (finding.code, finding.python, finding.framework) not in found
    ]
    if not kept:
        return diagnosis
    findings = ranked([*diagnosis.findings, *kept])
    return Diagnosis(
        snapshot, findings, stacks_of(snapshot, [finding for finding in findings if _is_of_a_link(finding)])
    )


def _is_of_a_link(finding: Finding) -> bool:
    """Return whether it belongs in a chain, as what the search for environments left out does not."""
    return bool(finding.python) or finding.link != "framework"


def _without_remedies(finding: Finding) -> Finding:
    return replace(finding, actions=(), requirements=(), reinstall=(), components=())


def _as_saved(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(replace(finding, actions=finding.commands) for finding in findings)


def _by_the_rules(snapshot: Snapshot) -> Diagnosis:
    """Return the diagnosis. An environment that the rules can't read, as from a later version, is left unchecked."""
    environments = [_with_known_frameworks(environment) for environment in snapshot.environments]
    if snapshot.coverage.frameworks_only:
        environments = [replace(found, packages=packages_known_by_name(found)) for found in environments]
    try:
        return diagnose(replace(snapshot, environments=tuple(environments)))
    except SURPRISES:
        diagnose(Snapshot(snapshot.machine))  # raises if the machine itself is at fault
    for position, environment in enumerate(environments):
        try:
            diagnose(Snapshot(snapshot.machine, (environment,)))
        except SURPRISES:
            environments[position] = Environment(environment.python, environment.prefix, not_checked=_unknown())
    return diagnose(replace(snapshot, environments=tuple(environments)))


def _with_known_frameworks(environment: Environment) -> Environment:
    frameworks = (
        framework
        if framework.name in FRAMEWORK_TITLES
        else Framework(framework.name, framework.version, "", "", not_checked=_unknown())
        for framework in environment.frameworks
    )
    return replace(environment, frameworks=tuple(frameworks), packages=tuple(map(_if_plain, environment.packages)))


def _if_plain(package: GpuPackage) -> GpuPackage:
    """Return the package, or leave it unchecked if no installer gives such a name: advice puts it in commands."""
    if all(map(_PLAIN_NAME.fullmatch, (package.name, package.distribution, package.version))):
        return package
    return GpuPackage(package.name, package.version, package.distribution, "", not_checked=_unknown())


def _unknown() -> Text:
    return msg("the report holds something that this version does not know")


def _result(test: SavedTest, checked_then: tuple[Finding, ...], diagnosis: Diagnosis) -> TestResult:
    """Return the test with today's findings. What only the test saw stays as saved, with nothing to run or install."""
    now = diagnosis.findings_for(test.python)
    fresh, stale = {_key(finding): finding for finding in now}, set(map(_key, checked_then))
    findings = []
    for saved in test.result.findings:
        if same := fresh.get(_key(saved)):
            # A failed step makes an error of the warning that explains it.
            findings.append(replace(same, severity="error") if saved.severity == "error" else same)
        elif _key(saved) not in stale:
            findings.append(_without_remedies(saved))
    listed = set(map(_key, findings))
    return replace(test.result, findings=(*findings, *(finding for finding in now if _key(finding) not in listed)))


def _key(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.python, finding.framework, str(finding.title)


def _is_ours(text: Text) -> bool:
    if subcommand := mentioned(text):
        return subcommand.wanted in ("", *FRAMEWORK_TITLES)
    values = text.params.values()
    filled = all(_is_ours(part) if isinstance(part, Text) else re.fullmatch("[0-9.]{1,20}", part) for part in values)
    return filled and is_our_message(text.id) and text.plural_id is None


def _own_actions(title: Text, saved: tuple[str, ...]) -> tuple[Action, ...]:
    """Return the actions that a log's meaning of this title has, if the saved commands are exactly those."""
    ours = [
        actions for meaning in meanings().values() if meaning.title == title.id for actions in meaning.actions.values()
    ]
    return next((actions for actions in ours if tuple(map(str, actions)) == saved), ())
