"""Makes a report ready to send: private things out, and the findings that are left in it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.model.explanation import Explanation
from gpuenv_gui.model.report import Identity, OpenedReport, Report, SavedLog, SavedPassage, SavedTest
from gpuenv_gui.model.snapshot import Distribution, Snapshot
from gpuenv_gui.report.free_text import vocabulary_of, with_filtered_output, with_filtered_snapshot
from gpuenv_gui.report.key_lines import filtered_log
from gpuenv_gui.report.logs import other_answer
from gpuenv_gui.report.redaction import Redactor
from gpuenv_gui.report.reopening import diagnosed, reopened, with_own_findings
from gpuenv_gui.report.trimming import fitted
from gpuenv_gui.report.unwrapping import with_unwrapped_log
from gpuenv_gui.report.variables import with_gpu_settings
from gpuenv_gui.report.walking import with_records, with_strings

_MOST_TRIALS = 12
_CUT_WORD = re.compile(r"\A…\S{0,200}|\S{0,200}…\Z")
_WITH_URL = re.compile(
    r"(?P<name>[\w.\[\], -]*?) *(?:@|\S*://).*?"
    r"""(?P<marker> *; *\(*\w+ *[=!<>~]=? *['"][^\n]*)?""",
    re.DOTALL,
)
_CUT_LINE, _CUT_OUTPUT = 300, 4000


def sealed(draft: Report, identity: Identity | None, *, whole_log: bool = False) -> OpenedReport:
    """Without an identity nothing is hidden. Findings are made afterwards, so none can quote what was taken out."""
    opened = reopened(replace(draft, snapshot=with_gpu_settings(draft.snapshot), redacted=False))
    if identity:
        # Redacting comes first, while a secret still has its label and a name its prompt.
        source = opened if whole_log else with_unwrapped_log(opened)
        redacted = _redacted(source, identity)
        if source is not opened and _gist(redacted.explanation) != _gist(opened.explanation):
            redacted = _redacted(opened, identity)  # a secret at a line's end took the next line's start with it
        safe = reopened(_filtered(redacted.report, whole_log))
        opened = replace(safe, report=replace(safe.report, left_out=other_answer(opened.explanation, safe.explanation)))
    return fitted(with_own_findings(opened))


def _filtered(report: Report, whole_log: bool) -> Report:
    report = with_filtered_snapshot(report)
    diagnosis = diagnosed(report.snapshot)
    vocabulary = vocabulary_of(diagnosis)
    log = report.log if whole_log or report.log is None else filtered_log(report.log, diagnosis, vocabulary)
    return replace(with_filtered_output(report, vocabulary), log=log, filtered=True)


def _redacted(plain: OpenedReport, identity: Identity) -> OpenedReport:
    """A name can also be a word that a rule reads, as for a computer called “titan”. Such a word has to stay."""
    snapshot = with_records(plain.report.snapshot, Distribution, _without_urls)
    source = replace(plain.report, snapshot=snapshot, log=_joined(plain.report.log), redacted=True)
    spared = set(_technical_words(source.snapshot))
    known = source, plain.explanation and plain.explanation.facts  # a version that is a fact is no address

    def without(words: set[str]) -> OpenedReport:
        report = Redactor(identity, known, spared | words).redacted(source)
        return reopened(replace(report, log=_split(report.log), test=_uncut(report.test)))

    wanted, whole = _conclusions(plain), without(set())
    if _conclusions(whole) == wanted:
        return whole
    suspects = Redactor(identity, known, spared).words[:_MOST_TRIALS]
    needed = set(suspects)
    if _conclusions(best := without(needed)) != wanted:
        return whole
    for word in suspects:
        if _conclusions(trial := without(needed - {word})) == wanted:
            best, needed = trial, needed - {word}
    return best


def _conclusions(opened: OpenedReport) -> object:
    explanation = opened.explanation
    findings = (*opened.diagnosis.findings, *(explanation.findings if explanation else ()))
    return explanation and explanation.verdict, [
        (finding.code, finding.severity, finding.requirements) for finding in findings
    ]


def _gist(explanation: Explanation | None) -> object:
    """Return what hiding names must not change in a log's answer."""
    if explanation is None:
        return None
    return explanation.certain, [finding.code for finding in explanation.findings], explanation.facts.keys()


def _technical_words(snapshot: Snapshot) -> Iterator[str]:
    for gpu in snapshot.machine.gpus:
        yield from re.findall(r"\w+", gpu.name.lower())
    if system := snapshot.machine.os_release:
        yield from (system.id, system.codename, *system.like)
    for package in (
        distribution for environment in snapshot.environments for distribution in environment.distributions
    ):
        # Those that others require: a package of the user's own may bear their name.
        yield from (name for each in package.requires for name in re.findall(r"^[\w.-]+", each.lower()))


def _without_urls(package: Distribution) -> Distribution:
    """Of a requirement such as `tool @ git+https://…`, the rules read only the name and the marker."""
    return replace(package, requires=tuple(map(_without_url, package.requires)))


def _without_url(requirement: str) -> str:
    found = _WITH_URL.fullmatch(requirement) if "@" in requirement or "://" in requirement else None
    return found.expand(r"\g<name>\g<marker>") if found else requirement


def _uncut(test: SavedTest | None) -> SavedTest | None:
    """Half a secret would not be recognised, so a word that is cut through goes. Long output has lost its start."""
    return with_strings(test, lambda text: _CUT_WORD.sub("…", f"…{text}" if len(text) > _CUT_OUTPUT else text))


def _joined(log: SavedLog | None) -> SavedLog | None:
    """A secret can run on into the next line."""
    return log and replace(log, passages=tuple(SavedPassage(each.line, (each.passage.text,)) for each in log.passages))


def _split(log: SavedLog | None) -> SavedLog | None:
    """Into lines again. Passages start and end within a line that is long, and so may cut a word too."""
    if log is None:
        return None
    passages = []
    for position, each in enumerate(log.passages):
        lines = each.passage.text.split("\n")
        if position and len(lines[0]) > _CUT_LINE:
            lines[0] = _CUT_WORD.sub("…", f"…{lines[0]}")
        if position < len(log.passages) - 1 and len(lines[-1]) > _CUT_LINE:
            lines[-1] = _CUT_WORD.sub("…", f"{lines[-1]}…")
        passages.append(SavedPassage(each.line, tuple(lines)))
    return replace(log, passages=tuple(passages))
