"""Finds the signatures, error codes and missing libraries in a text."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gpuenv_gui.logs.catalogue import Phrase, Signature, error_codes, phrases, signatures
from gpuenv_gui.logs.excerpt import Excerpt, Found, found_in
from gpuenv_gui.logs.facts.claims import overlaps, pattern
from gpuenv_gui.model.explanation import Span

_SHORTEST_PART_OF_A_WORD = 7
_MOST_SPANS = 2000
_NUMBER = r"(\d{1,5})(?![\d.]\d)"
# The driver API and the runtime have shared their numbers since CUDA 10.1. Below 100 they had not, so only a few count.
_NUMBERED = {
    "xid": r"Xid(?:\(PCI:?[\w:.]{1,16}\)|\([\d:a-f]{1,16}\)|error|errorcode)?[:#=]?(\d{1,3})(?!\d)",
    "driver": rf"(?:(?:CudaAPI|Linker)Error:?\[|cuInit(?:\(0\))?(?:returned|failed|err)?[:=]?|CUresult[:=]?){_NUMBER}",
    "runtime": rf"(?:CUDA(?:runtime)?(?:error|failure)(?:code)?[:=(#]{{0,2}}"
    rf"|cudaGetDeviceCount(?:\(\))?returned){_NUMBER}",
    # Said loosely, only the numbers that nothing else is likely to have.
    "driver, loosely": r"cuda[a-z:,()]{0,32}?(?:error|code|fail(?:s|ed)?with|returned)[:=(#]{0,2}"
    r"(3[45]|209|218|222|7[01]\d|80[2-4]|999)(?![\d.]\d|\d)",
}
_PATTERNS = {family: re.compile(source, re.IGNORECASE | re.ASCII) for family, source in _NUMBERED.items()}
_IN_A_COMPARISON = re.compile(r"""["']\s{0,3}(?:not\s{0,3})?in\s{0,3}(?:str|repr)\(""")  # code that handles the error
_STABLE_BELOW_100 = ("2", "34", "35")


class Hit(NamedTuple):
    signature: Signature
    spans: tuple[Span, ...]


def phrase_hits(excerpt: Excerpt) -> list[Hit]:
    """Return the signatures whose words occur, whether or not their conditions hold."""
    letters = excerpt.letters.text
    spans = {
        name: [span for phrase in its_phrases if phrase.anchor in letters for span in _spans(excerpt, phrase)]
        for name, its_phrases in phrases().items()
    }
    for signature in signatures():
        spans[signature.name] += [
            found.span for source in signature.patterns for found in excerpt.search(pattern(source))
        ]
    _drop_parts_of_longer_codes(spans)
    for found, code in numbered_codes(excerpt):
        spans[code.name] += [] if overlaps(found.span, spans[code.name]) else [found.span]
    return [Hit(signature, tuple(sorted(spans[signature.name]))) for signature in signatures() if spans[signature.name]]


def numbered_codes(excerpt: Excerpt) -> Iterator[tuple[Found, Signature]]:
    """Yield the errors that the text gives by their number."""
    for family, numbered in _PATTERNS.items():
        for found in found_in(excerpt.spaceless, numbered):
            number = found.match[1]
            renumbered = family == "runtime" and int(number) < 100 and number not in _STABLE_BELOW_100
            if not renumbered and (code := error_codes().get((family.partition(",")[0], number))):
                yield found, code


def _spans(excerpt: Excerpt, phrase: Phrase) -> Iterator[Span]:
    letters, text = excerpt.letters, excerpt.tidy
    whole_word = phrase.pattern.isascii() and len(phrase.pattern) < _SHORTEST_PART_OF_A_WORD
    for match in islice(re.finditer(phrase.pattern, letters.text), _MOST_SPANS):
        start, end = letters.span(*match.span())
        before, after = text[start - 1 : start], text[end : end + 1]
        if phrase.pattern[-1].isdigit() and after.isdigit():
            continue
        if _IN_A_COMPARISON.match(text, end):
            continue
        if not whole_word or not any(letter.isascii() and letter.isalnum() for letter in (before, after)):
            yield start, end


def _drop_parts_of_longer_codes(spans: dict[str, list[Span]]) -> None:
    """Drop a code that is only the start of a longer one, as CUDNN_STATUS_INTERNAL_ERROR can be."""
    names = {code.name for code in error_codes().values() if spans[code.name]}
    longest: dict[int, int] = {}
    for start, end in (span for name in names for span in spans[name]):
        longest[start] = max(end, longest.get(start, 0))
    for name in names:
        spans[name] = [(start, end) for start, end in spans[name] if longest[start] == end]
