"""From a log's text to the answer: the cause, what only follows from it, and what is harmless."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.logs import against_machine
from gpuenv_gui.logs.against_machine import Here
from gpuenv_gui.logs.alarms import alarms_beside
from gpuenv_gui.logs.conditions import Situation
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.gathered import Facts, Known
from gpuenv_gui.logs.marking import marks, quoted
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.logs.observing import observe
from gpuenv_gui.logs.tidying import squeezed
from gpuenv_gui.logs.weighing import CERTAIN, LIKELY, POSSIBLE, Candidate, candidates
from gpuenv_gui.model.explanation import Explanation, Role, Span
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.text import Text, msg, paragraph

_MOST_CANDIDATES = 4
_CLEAR_LEAD = 4
_PROMPT_AND_DATE = 40  # letters and digits


def explain(excerpt: Excerpt, here: Here | None = None, known: Known | None = None) -> Explanation:
    """With `here`, the text is also held against a check of this computer."""
    seen = observe(excerpt, known)
    facts, situation, judgement, noise, symptoms = seen.facts, seen.situation, seen.judgement, seen.noise, seen.symptoms
    elsewhere = against_machine.mismatch(facts, here) if here else None
    if here and against_machine.is_another_computer(facts, here):
        here = None
    alarms = alarms_beside(excerpt, _spans(noise))
    trouble = bool(symptoms or alarms)
    by_choice = not trouble and not situation.holds("nvidia-gpu|driver-works") and bool(noise)
    rulings = [ruling for ruling in judgement.rulings if not (by_choice and CODES[ruling.finding.code].is_fine_on_cpu)]
    found = candidates(symptoms, rulings, facts, situation, trouble)
    if trouble and all(each.weight < LIKELY for each in found):
        found = candidates([*symptoms, *seen.hunches], rulings, facts, situation, trouble)
    if here:
        found = against_machine.confronted(found, facts, here, trouble)
    found = [each for each in found if each.weight >= POSSIBLE]

    certain = bool(found) and found[0].weight >= CERTAIN
    decided = certain or _has_clear_favourite(found)
    kept = _with_other_problems(found) if certain else found[:_MOST_CANDIDATES]
    findings = [*_findings(excerpt, kept, certain, decided), *seen.contradictions, *([elsewhere] if elsewhere else [])]
    if here:
        listed = {(finding.code, finding.framework) for finding in findings if finding.python or not finding.framework}
        findings += [problem for problem in here.problems() if (problem.code, problem.framework) not in listed]
    versions_at_fault = decided and any(CODES[candidate.finding.code].is_version_clash for candidate in kept)
    notes = [*map(_spelt_out, () if versions_at_fault else judgement.notes), *_harmless(excerpt, noise)]
    calm = not (found or trouble or without_notes(seen.contradictions)) and bool(
        noise or _shows_health(excerpt, facts, situation)
    )
    roles: dict[Role, list[Span]] = {
        "cause": [span for each in (kept[:1] if decided else kept) for span in each.spans],
        "other": [span for each in kept[1:] if certain for span in each.spans],
        "noise": _spans(noise),
        "aftermath" if decided else "unrecognised": _spans(symptoms),
    }
    roles.setdefault("unrecognised", []).extend(
        alarms_beside(excerpt, _spans([*noise, *symptoms]), grave_only=True) if decided else alarms
    )
    return Explanation(
        "cause" if decided else "harmless" if calm else "unknown",
        tuple(sorted([*findings, *notes], key=lambda each: each.severity == "info")),
        facts.summary(),
        excerpt.text,
        marks(excerpt, roles),
        certain or calm,
        None if certain or calm else _question(kept, facts),
    )


def _spans(hits: Iterable[Hit]) -> list[Span]:
    return [span for hit in hits for span in hit.spans]


def _has_clear_favourite(found: list[Candidate]) -> bool:
    return bool(found) and found[0].weight >= max([LIKELY, *(each.weight + _CLEAR_LEAD for each in found[1:])])


def _with_other_problems(found: list[Candidate]) -> list[Candidate]:
    """A second reading of the same message is no second problem."""
    kept = found[:1]
    for each in found[1:]:
        taken = {span for earlier in kept for span in earlier.spans}
        if each.weight >= CERTAIN and not (each.spans and taken.issuperset(each.spans)):
            kept.append(each)
    return kept


def _findings(excerpt: Excerpt, kept: list[Candidate], certain: bool, decided: bool) -> Iterator[Finding]:
    for place, candidate in enumerate(kept):
        finding = _of_log(candidate.finding)
        finding = replace(finding, evidence=(*quoted(excerpt, candidate.spans), *finding.evidence))
        if certain:
            root = kept[0].finding
            consequences = (*CODES[root.code].explains, *CODES[root.code].explains_in_log)
            follows = root.code if place and finding.code in consequences else None
            yield replace(finding, severity="error", follows=follows)
        elif decided and not place:
            yield replace(finding, severity="error", title=msg("Most likely: {cause}", cause=finding.title))
        else:
            yield replace(finding, severity="warning", title=msg("Possibly: {cause}", cause=finding.title))


def _of_log(finding: Finding) -> Finding:
    """The rules were given an environment without a Python."""
    return finding if finding.python else replace(finding, python=None, framework=None)


def _spelt_out(note: Finding) -> Finding:
    """No panel of the three numbers stands beside it here."""
    return _of_log(replace(note, advice=paragraph([*note.evidence[:1], note.advice])))


def _harmless(excerpt: Excerpt, noise: list[Hit]) -> Iterator[Finding]:
    if reasons := list(dict.fromkeys(hit.signature.noise or "" for hit in noise)):
        title = msg("Some of these messages look alarming, and need nothing")
        seen = quoted(excerpt, [hit.spans[0] for hit in noise if hit.spans], most=8)
        yield Finding("harmless-message", "info", "framework", title, paragraph([*map(Text, reasons)]), seen)


def _shows_health(excerpt: Excerpt, facts: Facts, situation: Situation) -> bool:
    """Beside nvidia-smi's table alone, more than a prompt and a date may tell of a trouble that was not understood."""
    before, _, rest = excerpt.spaceless.text.partition("NVIDIA-SMI")
    only_the_table = bool(facts.gpus and rest) and len(squeezed(before + rest.rpartition("|")[2])) <= _PROMPT_AND_DATE
    return situation.holds("healthy") or (
        situation.holds("driver-works") and (only_the_table or any(toolkit.shown for toolkit in facts.toolkits))
    )


def _question(kept: list[Candidate], facts: Facts) -> Text:
    if kept and kept[0].question:
        return kept[0].question
    if facts.drivers and facts.version:
        return msg("What is the very first error in the log, with the twenty lines before it?")
    return msg("What do “nvidia-smi” and “pip list” print on that computer? Paste them with the whole log.")
