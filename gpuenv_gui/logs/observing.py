"""Reads a text for its facts, and for the signatures that hold in it."""

from typing import NamedTuple

from msgspec.structs import replace

from gpuenv_gui.logs import contradictions
from gpuenv_gui.logs.catalogue import error_codes, signatures
from gpuenv_gui.logs.conditions import Conditions
from gpuenv_gui.logs.described_machine import Judgement, judge
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import overlaps
from gpuenv_gui.logs.facts.gathered import Facts, Known, gather
from gpuenv_gui.logs.libraries import library_mentions, missing_hits
from gpuenv_gui.logs.matching import Hit, phrase_hits
from gpuenv_gui.model.explanation import Span
from gpuenv_gui.model.finding import Finding

_MOST_SPANS = 200


class Observation(NamedTuple):
    facts: Facts
    hits: list[Hit]
    conditions: Conditions
    judgement: Judgement
    contradictions: list[Finding]
    hunches: list[Hit]

    @property
    def noise(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.signature.noise]

    @property
    def symptoms(self) -> list[Hit]:
        """The hits that show trouble. An error code gives way to a signature that knows the message around it."""
        found = [hit for hit in self.hits if not (hit.signature.noise or hit.signature.is_context)]
        codes = {code.name for code in error_codes().values()}
        known = [span for hit in found if hit.signature.says and hit.signature.name not in codes for span in hit.spans]
        return [
            hit
            for hit in found
            if hit.signature.name not in codes or not all(_inside(span, known) for span in hit.spans)
        ]


def observe(excerpt: Excerpt, known: Known | None = None) -> Observation:
    hits = phrase_hits(excerpt)
    libraries = library_mentions(excerpt, hits)
    hits += missing_hits(libraries)
    facts = gather(excerpt, hits, libraries, known or Known())
    differences = contradictions.differences(facts)
    if contradictions.version_is_disproved(facts):
        facts = replace(facts, versions=[])
    judgement = judge(facts)
    hits = _outside_noise(hits, Conditions(facts, hits, judgement.gpu_fits))
    conditions = Conditions(facts, hits, judgement.gpu_fits)
    held = _holding(hits, conditions)
    firm, hunches = ([hit for hit in held if hit.signature.hunch == wanted] for wanted in (False, True))
    return Observation(facts, firm, conditions, judgement, differences, _apart_from_noise(excerpt, hunches, firm))


def _apart_from_noise(excerpt: Excerpt, hunches: list[Hit], firm: list[Hit]) -> list[Hit]:
    """Return the hunches that are not on a harmless message's line, since those are full of such words as ptxas."""
    lines = [excerpt.surroundings(span) for hit in firm if hit.signature.noise for span in hit.spans]
    apart = [Hit(hit.signature, tuple(span for span in hit.spans if not overlaps(span, lines))) for hit in hunches]
    return [hit for hit in apart if hit.spans or not (hit.signature.says or hit.signature.patterns)]


def _outside_noise(hits: list[Hit], conditions: Conditions) -> list[Hit]:
    """Return the hits without the errors whose names only occur inside a harmless message."""
    noise = [hit for hit in hits if hit.signature.noise and conditions.all_hold(hit.signature.when)]
    harmless = [span for hit in noise for span in hit.spans[:_MOST_SPANS]]
    others = [
        Hit(hit.signature, tuple(span for span in hit.spans[:_MOST_SPANS] if not _inside(span, harmless)))
        for hit in hits
        if not hit.signature.noise
    ]
    # And a library that is usually optional is not, in a message which says that it is needed.
    errors = [span for hit in others if hit.signature.is_an_error for span in hit.spans]
    noise = [hit for hit in noise if hit.signature.says or not any(overlaps(span, errors) for span in hit.spans)]
    return [*noise, *(hit for hit in others if hit.spans)]


def _inside(span: Span, others: list[Span]) -> bool:
    return any(start <= span[0] and span[1] <= end for start, end in others)


def _holding(hits: list[Hit], conditions: Conditions) -> list[Hit]:
    """Return the hits whose conditions hold. It takes two passes, since one may rest on another's tags."""
    combinations = [
        Hit(signature, ())
        for signature in signatures()
        if signature.when and not (signature.says or signature.patterns)
    ]
    held: list[Hit] = []
    for _ in range(2):
        held = [hit for hit in (*hits, *combinations) if conditions.all_hold(hit.signature.when)]
        conditions.add(held)
    return [hit if hit.spans else Hit(hit.signature, _spans_of_conditions(hit, held)) for hit in held]


def _spans_of_conditions(combination: Hit, held: list[Hit]) -> tuple[Span, ...]:
    """Return the spans that made a signature's conditions hold, those of errors first."""
    names = {name for condition in combination.signature.when if condition[0] != "!" for name in condition.split("|")}
    named = [hit for hit in held if names & {hit.signature.name, *hit.signature.tags}]
    return tuple(span for hit in sorted(named, key=lambda hit: hit.signature.is_context) for span in hit.spans[:2])
