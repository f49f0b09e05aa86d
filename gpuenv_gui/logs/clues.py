"""Lists every place in a log that a signature or a fact matches, with the characters that the match needs."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from gpuenv_gui.logs.catalogue import ANYTHING, phrases
from gpuenv_gui.logs.excerpt import Excerpt, Found
from gpuenv_gui.logs.libraries import library_mentions
from gpuenv_gui.logs.matching import numbered_codes, phrase_hits
from gpuenv_gui.model.explanation import Span

_MAX_WORDINGS, _MAX_REPEATS = 12, 2
_MAX_MATCHES = 2000
_LOOKAROUND = 40
_WORD = re.compile(r"[^\W_]+")


class Clue:
    """A clue is one match. `needed` is its characters without what a wildcard took, so none is the user's own."""

    def __init__(self, span: Span, parts: list[Span] | Found) -> None:
        self.span, self._parts = span, parts

    @property
    def is_phrase(self) -> bool:
        """Tell whether it is a signature's phrase or a library's name, and not a match of a pattern."""
        return not isinstance(self._parts, Found)

    @cached_property
    def needed(self) -> list[Span]:
        return _needed_by_pattern(self._parts) if isinstance(self._parts, Found) else self._parts


def clues(excerpt: Excerpt) -> list[Clue]:
    """Return the clues of an excerpt that has been explained. Of a message that repeats, the first few are enough."""
    found = [*_of_phrases(excerpt)]
    for matches in (*excerpt.searches, [match for match, _ in numbered_codes(excerpt)]):
        counts: Counter[str] = Counter()
        for match in matches:
            counts[wording := match.match[0]] += 1
            if (counts[wording] <= _MAX_REPEATS and len(counts) <= _MAX_WORDINGS) or match is matches[-1]:
                found.append(Clue(match.span, match))
    libraries = {
        (mention.name, mention.missing): mention for mention in library_mentions(excerpt, phrase_hits(excerpt))
    }
    found += [Clue(mention.span, [mention.span]) for mention in libraries.values()]
    return sorted(found, key=lambda clue: clue.span)


def _of_phrases(excerpt: Excerpt) -> Iterator[Clue]:
    letters = excerpt.letters
    for phrase in {phrase: None for its_phrases in phrases().values() for phrase in its_phrases}:
        if phrase.anchor not in letters.text:
            continue
        literal_parts = "({})".format(phrase.pattern.replace(ANYTHING, f"){ANYTHING}("))
        matches = [*islice(re.finditer(literal_parts, letters.text), _MAX_MATCHES)]
        for match in dict.fromkeys([*matches[:_MAX_WORDINGS], *matches[-1:]]):
            parts = [letters.span(*match.span(group)) for group, text in enumerate(match.groups(), 1) if text]
            yield Clue(letters.span(*match.span()), parts)


def _needed_by_pattern(found: Found) -> list[Span]:
    """Blank out each word, or else the letters at its ends, for as long as the pattern matches as it did."""
    match = found.match
    offset = max(match.start() - _LOOKAROUND, 0)
    start, end = match.start() - offset, match.end() - offset
    text = match.string[offset : match.end() + _LOOKAROUND]

    def blank(first: int, last: int) -> bool:
        nonlocal text
        trial = text[:first] + "_" * (last - first) + text[last:]
        again = match.re.match(trial, start)
        if same := bool(again and again.end() == end and again.groups() == match.groups()):
            text = trial
        return same

    original = text
    for word in _WORD.finditer(original, start, end):
        if not blank(*word.span()):
            for positions in (range(*word.span()), reversed(range(*word.span()))):
                for position in positions:
                    if not blank(position, position + 1):
                        break
    kept = "".join("x" if now == before else " " for now, before in zip(text, original, strict=True))
    runs = re.compile("x+").finditer(kept, start, end)
    return [found.reading.span(offset + run.start(), offset + run.end()) for run in runs]
