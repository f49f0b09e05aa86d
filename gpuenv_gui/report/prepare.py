"""Makes a report ready to send: takes out what is private, and diagnoses what is left."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.knowledge.applications import application_files
from gpuenv_gui.model.explanation import Explanation
from gpuenv_gui.model.report import Identity, OpenedReport, Report, SavedLog, SavedPassage
from gpuenv_gui.model.snapshot import Distribution, Environment, Snapshot
from gpuenv_gui.report.filters import allowlist_for, filter_output, filter_snapshot, keep_gpu_settings
from gpuenv_gui.report.key_lines import key_lines, unwrap_log
from gpuenv_gui.report.logs import mismatch_warnings
from gpuenv_gui.report.redaction.redactor import Redactor
from gpuenv_gui.report.reopening import diagnosed, reopened, with_own_findings
from gpuenv_gui.report.traversal import map_parts
from gpuenv_gui.report.truncation import truncate_to_limits

_MAX_TRIALS = 12
_CUT_WORD = re.compile(r"\A…\S{0,200}|\S{0,200}…\Z")
_WITH_URL = re.compile(
    r"(?P<name>[\w.\[\], -]*?) *(?:@|\S*://).*?"
    r"""(?P<marker> *; *\(*\w+ *[=!<>~]=? *['"][^\n]*)?""",
    re.DOTALL,
)
_LONG_LINE, _LONG_OUTPUT = 300, 4000  # characters; longer ones may have been cut


def prepare_report(draft: Report, identity: Identity | None, *, whole_log: bool = False) -> OpenedReport:
    """Hide what is private, unless there is no identity. Findings are made afterwards, so none can quote it."""
    opened = reopened(replace(draft, snapshot=keep_gpu_settings(draft.snapshot), redacted=False))
    if identity:
        # Redacting comes first, while a secret still has its label and a name its prompt.
        source = opened if whole_log else unwrap_log(opened)
        redacted = _redact(source, identity)
        if source is not opened and _outline(redacted.explanation) != _outline(opened.explanation):
            redacted = _redact(opened, identity)  # a secret at a line's end took the next line's start with it
        safe = reopened(_filter(redacted.report, whole_log))
        warnings = mismatch_warnings(opened.explanation, safe.explanation)
        opened = replace(safe, report=replace(safe.report, left_out=warnings))
    return truncate_to_limits(with_own_findings(opened))


def _filter(report: Report, whole_log: bool) -> Report:
    report = filter_snapshot(report)
    diagnosis = diagnosed(report.snapshot)
    allowlist = allowlist_for(diagnosis)
    log = report.log if whole_log or report.log is None else key_lines(report.log, diagnosis, allowlist)
    return replace(filter_output(report, allowlist), log=log, filtered=True)


def _redact(plain: OpenedReport, identity: Identity) -> OpenedReport:
    """Redact the report, but keep a name that is also a word that a rule reads, as of a computer called “titan”."""
    snapshot = map_parts(plain.report.snapshot, Distribution, _remove_urls)
    log = map_parts(plain.report.log, SavedPassage, _join_lines)
    source = replace(plain.report, snapshot=snapshot, log=log, redacted=True)
    technical = set(_technical_words(snapshot))
    known = source, plain.explanation and plain.explanation.facts  # a version that is a fact is no address

    def redact_except(words: set[str]) -> OpenedReport:
        report = Redactor(identity, known, technical | words).redact(source)
        report = map_parts(report, Environment, _hide_folder_name)
        test = map_parts(report.test, str, _drop_cut_words)
        return reopened(replace(report, log=report.log and _split_lines(report.log), test=test))

    wanted, strictest = _conclusions(plain), redact_except(set())
    if _conclusions(strictest) == wanted:
        return strictest
    suspects = Redactor(identity, known, technical).words[:_MAX_TRIALS]
    needed = set(suspects)
    if _conclusions(best := redact_except(needed)) != wanted:
        return strictest
    for word in suspects:
        if _conclusions(trial := redact_except(needed - {word})) == wanted:
            best, needed = trial, needed - {word}
    return best


def _conclusions(opened: OpenedReport) -> object:
    explanation = opened.explanation
    findings = (*opened.diagnosis.findings, *(explanation.findings if explanation else ()))
    problems = [(finding.code, finding.severity, finding.requirements) for finding in findings]
    return explanation and explanation.verdict, problems


def _outline(explanation: Explanation | None) -> object:
    """Return what hiding names must not change in a log's answer."""
    if explanation is None:
        return None
    return explanation.certain, [finding.code for finding in explanation.findings], explanation.facts.keys()


def _technical_words(snapshot: Snapshot) -> Iterator[str]:
    for gpu in snapshot.machine.gpus:
        yield from re.findall(r"\w+", gpu.name.lower())
    if system := snapshot.machine.os_release:
        yield from (system.id, system.codename, *system.like)
    for environment in snapshot.environments:
        # Only packages that others require: one of the user's own may bear their name.
        for requirement in (line for package in environment.distributions for line in package.requires):
            yield from re.findall(r"^[\w.-]+", requirement.lower())


def _hide_folder_name(environment: Environment) -> Environment:
    """Drop an application's name that came from its folder, if the redacted path no longer shows it."""
    name = environment.application
    is_shown = name in application_files() or name in re.split(r"[\\/]", environment.prefix)
    return environment if is_shown else replace(environment, application=None)


def _remove_urls(package: Distribution) -> Distribution:
    """Reduce a requirement such as `tool @ git+https://…` to its name and marker, which are all that rules read."""
    requires = []
    for requirement in package.requires:
        match = _WITH_URL.fullmatch(requirement) if "@" in requirement or "://" in requirement else None
        requires.append(match.expand(r"\g<name>\g<marker>") if match else requirement)
    return replace(package, requires=tuple(requires))


def _drop_cut_words(output: str) -> str:
    """Drop a word that is cut through, since half a secret would not be recognised. Long output has lost its start."""
    return _CUT_WORD.sub("…", f"…{output}" if len(output) > _LONG_OUTPUT else output)


def _join_lines(saved: SavedPassage) -> SavedPassage:
    """Make one text of the passage, because a secret can run on into the next line."""
    return SavedPassage(saved.line, (saved.passage.text,))


def _split_lines(log: SavedLog) -> SavedLog:
    """Split passages into lines again. They start and end within a line that is long, and so may cut a word too."""
    passages = []
    for index, saved in enumerate(log.passages):
        lines = saved.passage.text.split("\n")
        if index and len(lines[0]) > _LONG_LINE:
            lines[0] = _CUT_WORD.sub("…", f"…{lines[0]}")
        if index < len(log.passages) - 1 and len(lines[-1]) > _LONG_LINE:
            lines[-1] = _CUT_WORD.sub("…", f"{lines[-1]}…")
        passages.append(SavedPassage(saved.line, tuple(lines)))
    return replace(log, passages=tuple(passages))
