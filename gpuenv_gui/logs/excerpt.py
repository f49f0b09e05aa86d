"""The text that is reasoned about, in the readings that searches need. Every result is a span of `text`."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple

from gpuenv_gui.logs.normalize import plain_characters, without_prefixes
from gpuenv_gui.model.explanation import Passage, Span

GAP = "\n[…]\n"
_MOST_MATCHES, _REPEATS = 200, 8
_LONGEST_QUOTE = 240
_MESSAGE_START = re.compile(r"\n| (?=\d{4}-\d\d-\d\d \d\d:)")
_NARROWEST_WRAP = 20


class Reading:
    """The text with some characters left out, and the way back to its positions."""

    def __init__(self, source: str, runs: Sequence[Span], joints: Sequence[str]) -> None:
        self._sources = [start for start, _ in runs]
        parts = [source[start:end] + joint for (start, end), joint in zip(runs, joints, strict=True)]
        self._starts = [0, *accumulate(map(len, parts))][:-1]
        self.text = "".join(parts)

    def span(self, start: int, end: int) -> Span:
        return self._source_of(start), self._source_of(max(end - 1, start)) + 1

    def _source_of(self, position: int) -> int:
        run = bisect_right(self._starts, position) - 1
        return self._sources[run] + position - self._starts[run]


class Found(NamedTuple):
    match: re.Match[str]
    span: Span
    reading: Reading

    def before(self, length: int) -> str:
        return self.match.string[max(self.match.start() - length, 0) : self.match.start()]

    def after(self, length: int) -> str:
        return self.match.string[self.match.end() : self.match.end() + length]


class Excerpt:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.text = GAP.join(passage.text for passage in passages)
        self._starts = [0, *accumulate(len(passage.text) + len(GAP) for passage in passages)]
        self._first_lines = [passage.line for passage in passages]
        self.tidy = without_prefixes(plain_characters(self.text))
        self._breaks = [found.start() for found in re.finditer("\n", self.text)]
        self._searched: dict[tuple[re.Pattern[str], int | None], list[Found]] = {}

    @cached_property
    def letters(self) -> Reading:
        """Return the text's letters and digits alone, in lower case."""
        runs = [found.span() for found in re.finditer(r"[^\W_]+", self.tidy)]
        return Reading(self.tidy.lower(), runs, [""] * len(runs))

    @cached_property
    def spaceless(self) -> Reading:
        return Reading(self.tidy, self._words, [""] * len(self._words))

    @cached_property
    def _wraps(self) -> frozenset[int]:
        """Return the line breaks that may stand inside a word: those after a line of the terminal's width."""
        lengths = [len(line) for line in self.text.split("\n")]
        counts = Counter(length for length in lengths[:-1] if length >= _NARROWEST_WRAP)
        widths = {max(counts, default=0), *(length for length, count in counts.most_common(1) if count > 1)}
        return frozenset(
            position for position, length in zip(self._breaks, lengths, strict=False) if length and length in widths
        )

    def search(self, pattern: re.Pattern[str], limit: int | None = _MOST_MATCHES) -> list[Found]:
        """Search the text as one line with single spaces: first with wrapped lines joined, then with them apart."""
        if (pattern, limit) not in self._searched:
            matches, *others = (list(found_in(reading, pattern, limit)) for reading in self._prose)
            starts, ends = [found.span[0] for found in matches], [found.span[1] for found in matches]
            for found in chain(*others):
                if bisect_right(ends, found.span[0]) == bisect_left(starts, found.span[1]):  # it overlaps none
                    matches.append(found)
            self._searched[pattern, limit] = sorted(matches, key=lambda found: found.span)
        return self._searched[pattern, limit]

    @property
    def searches(self) -> list[list[Found]]:
        """List the results of every search so far."""
        return [*self._searched.values()]

    def line_number(self, position: int) -> int:
        passage = min(bisect_right(self._starts, position), len(self._first_lines)) - 1
        passed = bisect_right(self._breaks, position - 1) - bisect_right(self._breaks, self._starts[passage] - 1)
        return self._first_lines[passage] + passed

    def surroundings(self, span: Span) -> Span:
        """Return the span's line, or the nearby part of a long one. In joined lines, a time stamp begins the next."""
        room = max(_LONGEST_QUOTE - (span[1] - span[0]), 60)
        earliest, latest = max(span[0] - room, 0), min(span[1] + room, len(self.text))
        starts = [found.end() for found in _MESSAGE_START.finditer(self.text, earliest, span[0] + 20)]
        start = max((position for position in starts if position <= span[0]), default=None)
        if start is None:
            near = span[0] - room // 3
            start = (self.text.find(" ", near, span[0]) + 1 or near) if earliest else 0
        end = _MESSAGE_START.search(self.text, span[1], latest)
        return start, end.start() if end else latest

    def shortened(self, start: int, end: int) -> str:
        before = "…" if start and not _MESSAGE_START.match(self.text, start - 1) else ""
        after = "…" if end < len(self.text) and not _MESSAGE_START.match(self.text, end) else ""
        return before + " ".join(self.text[start:end].split()) + after

    @cached_property
    def _words(self) -> list[Span]:
        return [found.span() for found in re.finditer(r"\S+", self.tidy)]

    @cached_property
    def _prose(self) -> list[Reading]:
        words = self._words
        joints = ["" if end in self._wraps else " " for _, end in words]
        apart = Reading(self.tidy, words, [" "] * len(words))
        return [Reading(self.tidy, words, joints), apart] if "" in joints else [apart]


def found_in(reading: Reading, pattern: re.Pattern[str], limit: int | None = _MOST_MATCHES) -> Iterator[Found]:
    """Yield the matches. Under a limit each wording counts only a few times, so that it can't crowd out another."""
    counts: Counter[str] = Counter()
    total = 0
    for match in pattern.finditer(reading.text):
        counts[match[0]] += 1
        if limit is None or (counts[match[0]] <= _REPEATS and (total := total + 1) <= limit):
            yield Found(match, reading.span(*match.span()), reading)
