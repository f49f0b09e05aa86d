"""From a log's text to the answer: the cause, what only follows from it, and what is harmless."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.logs import against_machine
from gpuenv_gui.logs.against_machine import LocalCheck
from gpuenv_gui.logs.conditions import Conditions
from gpuenv_gui.logs.error_lines import alarms_beside
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.gathered import Facts, Known
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.logs.normalize import letters_and_digits
from gpuenv_gui.logs.observing import observe
from gpuenv_gui.logs.scoring import CERTAIN, LIKELY, POSSIBLE, Candidate, candidates
from gpuenv_gui.model.explanation import Explanation, Mark, Role, Span, Verdict
from gpuenv_gui.model.finding import Finding, without_notes
from gpuenv_gui.model.text import Text, msg, paragraph

_MOST_CANDIDATES = 4
_MOST_OF_A_ROLE = 100
_CLEAR_LEAD = 4
_PROMPT_AND_DATE = 40  # letters and digits


def explain(excerpt: Excerpt, here: LocalCheck | None = None, known: Known | None = None) -> Explanation:
    """Return what the text means. With `here`, it is also held against a check of this computer."""
    seen = observe(excerpt, known)
    facts, conditions, judgement, noise, symptoms = (
        seen.facts,
        seen.conditions,
        seen.judgement,
        seen.noise,
        seen.symptoms,
    )
    elsewhere = against_machine.mismatch(facts, here) if here else None
    if here and against_machine.is_another_computer(facts, here):
        here = None
    alarms = alarms_beside(excerpt, _spans(noise))
    trouble = bool(symptoms or alarms)
    by_choice = not trouble and not conditions.holds("nvidia-gpu|driver-works") and bool(noise)
    rulings = [ruling for ruling in judgement.rulings if not (by_choice and CODES[ruling.finding.code].is_fine_on_cpu)]
    found = candidates(symptoms, rulings, facts, conditions, trouble)
    if trouble and all(candidate.weight < LIKELY for candidate in found):
        found = candidates([*symptoms, *seen.hunches], rulings, facts, conditions, trouble)
    if here:
        found = against_machine.reweighed(found, excerpt, facts, here, trouble)
    found = [candidate for candidate in found if candidate.weight >= POSSIBLE]

    certain = bool(found) and found[0].weight >= CERTAIN
    decided = certain or _has_clear_favourite(found)
    kept = _with_other_problems(found) if certain else found[:_MOST_CANDIDATES]
    findings = [*_findings(excerpt, kept, certain, decided), *seen.contradictions, *([elsewhere] if elsewhere else [])]
    if here:
        listed = {(finding.code, finding.framework) for finding in findings if finding.python or not finding.framework}
        findings += [problem for problem in here.problems() if (problem.code, problem.framework) not in listed]
    versions_at_fault = decided and any(CODES[candidate.finding.code].is_version_clash for candidate in kept)
    notes = [*map(_spelt_out, () if versions_at_fault else judgement.notes), *_harmless(excerpt, noise)]
    alarming = found or trouble or without_notes(seen.contradictions)
    calm = not alarming and bool(noise or _shows_health(excerpt, facts, conditions))
    roles: dict[Role, list[Span]] = {
        "cause": [span for candidate in (kept[:1] if decided else kept) for span in candidate.spans],
        "other": [span for candidate in kept[1:] if certain for span in candidate.spans],
        "noise": _spans(noise),
        "aftermath" if decided else "unrecognised": _spans(symptoms),
    }
    roles.setdefault("unrecognised", []).extend(
        alarms_beside(excerpt, _spans([*noise, *symptoms]), grave_only=True) if decided else alarms
    )
    undecided: Verdict = "harmless" if calm else "unknown"
    return Explanation(
        "cause" if decided else undecided,
        tuple(sorted([*findings, *notes], key=lambda finding: finding.severity == "info")),
        facts.summary(),
        excerpt.text,
        _marks(excerpt, roles),
        certain or calm,
        None if certain or calm else _question(kept, facts),
    )


def _spans(hits: Iterable[Hit]) -> list[Span]:
    return [span for hit in hits for span in hit.spans]


def _has_clear_favourite(found: list[Candidate]) -> bool:
    return bool(found) and found[0].weight >= max(
        [LIKELY, *(candidate.weight + _CLEAR_LEAD for candidate in found[1:])]
    )


def _with_other_problems(found: list[Candidate]) -> list[Candidate]:
    """Return the cause and the other certain problems. A second reading of the same message is no second problem."""
    kept = found[:1]
    for candidate in found[1:]:
        taken = {span for earlier in kept for span in earlier.spans}
        if candidate.weight >= CERTAIN and not (candidate.spans and taken.issuperset(candidate.spans)):
            kept.append(candidate)
    return kept


def _findings(excerpt: Excerpt, kept: list[Candidate], certain: bool, decided: bool) -> Iterator[Finding]:
    for place, candidate in enumerate(kept):
        finding = _of_log(candidate.finding)
        finding = replace(finding, evidence=(*_quoted(excerpt, candidate.spans), *finding.evidence))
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
    """Return the finding without an environment, if the rules were given one that has no Python."""
    return finding if finding.python else replace(finding, python=None, framework=None)


def _spelt_out(note: Finding) -> Finding:
    """Return the note with its evidence in the advice, since no panel of the three numbers stands beside it here."""
    return _of_log(replace(note, advice=paragraph([*note.evidence[:1], note.advice])))


def _harmless(excerpt: Excerpt, noise: list[Hit]) -> Iterator[Finding]:
    if reasons := list(dict.fromkeys(hit.signature.noise or "" for hit in noise)):
        title = msg("Some of these messages look alarming, and need nothing")
        seen = _quoted(excerpt, [hit.spans[0] for hit in noise if hit.spans], most=8)
        yield Finding("harmless-message", "info", "framework", title, paragraph([*map(Text, reasons)]), seen)


def _shows_health(excerpt: Excerpt, facts: Facts, conditions: Conditions) -> bool:
    """Return whether the text shows a working GPU.

    Beside nvidia-smi's table alone, more than a prompt and a date may tell of a trouble that was not understood.
    """
    before, _, rest = excerpt.spaceless.text.partition("NVIDIA-SMI")
    only_the_table = (
        bool(facts.gpus and rest) and len(letters_and_digits(before + rest.rpartition("|")[2])) <= _PROMPT_AND_DATE
    )
    return conditions.holds("healthy") or (
        conditions.holds("driver-works") and (only_the_table or any(toolkit.shown for toolkit in facts.toolkits))
    )


def _question(kept: list[Candidate], facts: Facts) -> Text:
    if kept and kept[0].question:
        return kept[0].question
    if facts.drivers and facts.version:
        return msg("What is the very first error in the log, with the twenty lines before it?")
    return msg("What do “nvidia-smi” and “pip list” print on that computer? Paste them with the whole log.")


def _marks(excerpt: Excerpt, roles: Mapping[Role, Iterable[Span]]) -> tuple[Mark, ...]:
    """Return the marks in the order of the text. Where two roles claim a line, the one given first has it."""
    taken: list[tuple[int, int, Role]] = []
    for role, spans in roles.items():
        for span in list(dict.fromkeys(spans))[:_MOST_OF_A_ROLE]:
            start, end = excerpt.surroundings(span)
            place = bisect_left(taken, (span[0] + 1,))
            earlier_end = taken[place - 1][1] if place else 0
            if earlier_end <= span[0]:
                later_start = taken[place][0] if place < len(taken) else end
                insort(taken, (max(start, earlier_end), min(end, later_start), role))
    return tuple(
        Mark(role, start, end, excerpt.line_number(start), excerpt.shortened(start, end)) for start, end, role in taken
    )


def _quoted(excerpt: Excerpt, spans: Iterable[Span], most: int = 4) -> tuple[Text, ...]:
    shown: list[Span] = []
    wordings = set()
    for span in spans:
        wording = excerpt.text[span[0] : span[1]]
        if len(shown) < most and wording not in wordings and not any(start <= span[0] < end for start, end in shown):
            wordings.add(wording)
            shown.append(excerpt.surroundings(span))
    return tuple(
        msg("Line {number}: {text}", number=excerpt.line_number(start), text=excerpt.shortened(start, end))
        for start, end in shown
    )
