"""Weighs what the messages point to against what the rules find, and ranks the causes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.logs.catalogue import Meaning, meanings
from gpuenv_gui.logs.conditions import Conditions
from gpuenv_gui.logs.described_machine import Ruling, machine_of
from gpuenv_gui.logs.facts.gathered import Facts
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.model.explanation import Span
from gpuenv_gui.model.finding import Finding, LinkName
from gpuenv_gui.model.text import Text, msg, paragraph

CERTAIN, LIKELY, POSSIBLE = 70, 45, 20
_HEAVIEST_AFTERMATH = 60
_FOR_ANOTHER_MESSAGE, _MOST_MESSAGES = 2, 2
# A rule's weight by whether it is sure, and whether a message points to the same cause.
_OF_RULINGS = {(True, True): 94, (True, False): 82, (False, True): 76, (False, False): 47}
_LINKS: dict[str, LinkName] = {"gpu": "gpu", "driver": "driver", "stub": "driver", "cuda": "cuda", "cudnn": "cudnn"}


class Candidate(NamedTuple):
    finding: Finding
    weight: int
    spans: tuple[Span, ...]
    question: Text | None = None


def candidates(
    hits: list[Hit], rulings: list[Ruling], facts: Facts, conditions: Conditions, trouble: bool
) -> list[Candidate]:
    """Return the possible causes, heaviest first, and of equals the one that comes first in the log."""
    by_code: dict[str, list[tuple[int, Meaning, Hit]]] = defaultdict(list)
    for hit in hits:
        for name, weight in hit.signature.means.items():
            meaning = meanings()[name]
            if not any(map(conditions.holds, meaning.unless)):
                capped = min(weight, _HEAVIEST_AFTERMATH) if hit.signature.aftermath else weight
                by_code[meaning.code].append((capped, meaning, hit))
    found = {code: _from_messages(pointers, facts) for code, pointers in by_code.items()}
    for ruling in rulings:
        code = ruling.finding.code
        earlier = found.get(code)
        # A package conflict that the versions show may well not be the one that the message is about.
        supported = earlier is not None and code != "package-conflict"
        weight = _OF_RULINGS[ruling.sure, supported]
        if (ruling.sure or trouble) and (earlier is None or supported or earlier.weight < weight):
            aftermath = [span for hit in hits if hit.signature.aftermath for span in hit.spans]
            spans = (*(span for span in (earlier.spans if earlier else ()) if span not in aftermath), *ruling.spans)
            vague = earlier and not ruling.sure and earlier.weight >= CERTAIN
            finding = earlier.finding if earlier and vague else ruling.finding
            question = msg("Which build is it exactly? Paste what “pip list” and “nvidia-smi” print.")
            found[code] = Candidate(finding, max(weight, earlier.weight if earlier else 0), spans, question)
    return ranked(_before_what_it_makes_moot(candidate, found.values()) for candidate in found.values())


def ranked(found: Iterable[Candidate]) -> list[Candidate]:
    return sorted(found, key=lambda candidate: (-candidate.weight, min(candidate.spans, default=(0, 0))))


def _before_what_it_makes_moot(cause: Candidate, found: Iterable[Candidate]) -> Candidate:
    if cause.weight < CERTAIN:
        return cause
    above = [other.weight + 1 for other in found if other.finding.code in CODES[cause.finding.code].outranks_in_log]
    return cause._replace(weight=max([cause.weight, *above]))


def _from_messages(pointers: list[tuple[int, Meaning, Hit]], facts: Facts) -> Candidate:
    pointers.sort(key=lambda pointer: -pointer[0])
    weight, meaning, _ = pointers[0]
    telling = [hit for its_weight, _, hit in pointers if its_weight >= min(weight, CERTAIN) - 10 and hit.spans]
    # More of the same never turns a guess into a certainty.
    more = _FOR_ANOTHER_MESSAGE * min(max(len({hit.spans[0] for hit in telling}) - 1, 0), _MOST_MESSAGES)
    weight = min(weight + more, next(limit - 1 for limit in (LIKELY, CERTAIN, 90, 101) if weight < limit))
    spans = tuple(span for hit in telling for span in hit.spans)
    return Candidate(
        _finding(meaning, facts, spans), weight, spans, meaning.message(meaning.ask) if meaning.ask else None
    )


def _finding(meaning: Meaning, facts: Facts, spans: tuple[Span, ...]) -> Finding:
    advice = [meaning.message(meaning.advice)]
    keys = (facts.framework, "linux" if facts.os in (None, "wsl") else facts.os, "any")
    actions = next(filter(None, map(meaning.actions.get, filter(None, keys))), ())
    if meaning.driver and facts.os:
        cuda = facts.cuda_in_use if meaning.code == "driver-too-old" else None
        advice.append(driver_guidance(machine_of(facts), cuda).advice)
    elif meaning.driver:
        advice.append(msg("Install the newest driver for this GPU from nvidia.com/drivers, and restart."))
    if meaning.code == "cudnn-version-mismatch" and facts.cudnn_built_for and facts.cudnns and facts.cudnns[0].shown:
        versions = {"loaded": facts.cudnns[0].value, "needed": facts.cudnn_built_for}
        advice.insert(0, msg("cuDNN {loaded} was loaded, and the program is built for {needed}.", **versions))
    link = _LINKS.get(meaning.code.partition("-")[0], "framework")
    missing = {library.name: library for library in facts.libraries if library.missing and library.span in spans}
    seen = [
        msg("{library} is a file of CUDA {cuda}.", library=name, cuda=library.cuda)
        for name, library in missing.items()
        if library.cuda
    ]
    return Finding(
        meaning.code, "error", link, Text(meaning.title), paragraph(advice), tuple(seen[:1]), actions=actions
    )
