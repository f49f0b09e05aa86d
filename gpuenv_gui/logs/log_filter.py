"""Keeps the passages of a long log that could matter, in time linear in its size and in bounded memory."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from gpuenv_gui.logs.catalogue import anchors
from gpuenv_gui.logs.normalize import letters_and_digits, without_escapes
from gpuenv_gui.model.explanation import Passage

KEPT_WHOLE = 200_000  # characters
_EDGE = 30_000  # of the start and of the end
_BLOCK, _OVERLAP, _MARGIN = 16_000, 400, 700
_MOST_OCCURRENCES = 12  # of one anchor, each among different words
_BUDGET = 300_000  # past it, only an anchor's first occurrence is kept
_GRAM = 8
_SHORTEST_INDEXED = _GRAM + 3  # it must span a gram that starts at a multiple of 4
_NOT_KEPT = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_LOWER = bytes(range(256)).lower()
# What facts are read from, and what an error that no signature knows would say.
_FACT_ANCHORS = """geforce nvidiasmi driverversion computecapability compilationtools sitepackages distpackages
    torchversion tensorflowversion cudaerror cudnnstatus cublasstatus libcu 64dll traceback error exception
    fatal failed segmentationfault coredumped nvrmxid"""


def relevant_passages(pieces: Iterable[str]) -> list[Passage]:
    collector = _PassageCollector()
    for text in _without_controls(pieces):
        collector.feed(text)
    return collector.finish()


def _without_controls(pieces: Iterable[str]) -> Iterator[str]:
    """Remove escape sequences, and start a line at each carriage return, which may have overwritten the error."""
    held = ""
    for piece in pieces:
        text = held + piece
        unfinished = re.search(r"(?:\r{1,2}|\x1b[\[\d;?]{0,24})\Z", text[-32:])
        held = unfinished[0] if unfinished else ""
        text = without_escapes(text[: len(text) - len(held)])
        yield text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class _PassageCollector:
    def __init__(self) -> None:
        self._text = ""  # from `_offset` on
        self._offset = self._scanned = 0
        self._line = 1
        self._long = False
        self._kept: list[tuple[int, Passage]] = []
        self._kept_size = 0
        self._seen: dict[bytes, set[bytes]] = defaultdict(set)

    def feed(self, text: str) -> None:
        self._text += text
        if not self._long and len(self._text) > KEPT_WHOLE:
            self._long = True
            self._keep(0, _EDGE)
        if self._long:
            self._scan(len(self._text) - _BLOCK - _MARGIN)
            dropped = max(self._scanned - _EDGE, 0)
            self._line += self._text.count("\n", 0, dropped)
            self._text = self._text[dropped:]
            self._offset += dropped
            self._scanned -= dropped

    def finish(self) -> list[Passage]:
        if not self._long:
            return [Passage(1, self._text)]
        self._scan(len(self._text))
        self._keep(len(self._text) - _EDGE, len(self._text))
        joined: list[tuple[int, Passage]] = []
        for start, passage in sorted(self._kept, key=lambda kept: kept[0]):
            if joined and (shared := joined[-1][0] + len(joined[-1][1].text) - start) >= 0:
                first, earlier = joined.pop()
                start, passage = first, Passage(earlier.line, earlier.text + passage.text[shared:])
            joined.append((start, passage))
        return [passage for _, passage in joined]

    def _scan(self, until: int) -> None:
        while self._scanned < until:
            start = max(self._scanned - _OVERLAP, 0)
            self._scanned = min(self._scanned + _BLOCK, len(self._text))
            block = self._text[start : self._scanned]
            letters = _letters(block)
            for anchor in _candidates(letters):
                for position in self._new_occurrences(anchor, letters):
                    at = start + bisect_left(range(len(block)), position, key=lambda end: len(_letters(block[:end])))
                    self._keep(at - _MARGIN, at + _MARGIN)
            for words in self._new_foreign_anchors(block):
                self._seen[words.encode()].add(b"")
                at = start + bisect_left(
                    range(len(block)), True, key=lambda end: words in letters_and_digits(block[:end])
                )
                self._keep(at - _MARGIN, at + _MARGIN)

    def _new_occurrences(self, anchor: bytes, letters: bytes) -> Iterator[int]:
        seen, position = self._seen[anchor], -1
        for _ in range(4):  # a block that holds more is repeating itself
            full = len(seen) >= _MOST_OCCURRENCES or (seen and self._kept_size > _BUDGET)
            if full or (position := letters.find(anchor, position + 1)) < 0:
                return
            context = letters[position : position + len(anchor) + 32].translate(None, b"0123456789")[: len(anchor) + 12]
            if context not in seen:
                seen.add(context)
                yield position

    def _new_foreign_anchors(self, block: str) -> list[str]:
        if block.isascii():
            return []
        lowered = block.lower()
        keys, by_key = _foreign_anchors()
        possible = [
            anchor
            for key in sorted(set(keys.findall(lowered)))
            for anchor in by_key[key]
            if anchor.encode() not in self._seen and all(map(lowered.__contains__, anchor))
        ]
        whole = letters_and_digits(block) if possible else ""
        return [anchor for anchor in possible if anchor in whole]

    def _keep(self, start: int, end: int) -> None:
        """Keep the passage, trimmed to whole lines where they are short enough."""
        text, start = self._text, max(start, 0)
        if start and (newline := text.find("\n", start, start + _MARGIN // 2)) >= 0:
            start = newline + 1
        if end < len(text) and (newline := text.rfind("\n", end - _MARGIN // 2, end)) > 0:
            end = newline
        self._kept.append((self._offset + start, Passage(self._line + text.count("\n", 0, start), text[start:end])))
        self._kept_size += end - start


def _letters(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(_LOWER, _NOT_KEPT)


def _candidates(letters: bytes) -> set[bytes]:
    """Return the anchors that the block may hold. Looking up its 8-letter groups costs the same for any number."""
    by_gram, short = _index()
    found = set(short)
    for view in (memoryview(letters), memoryview(letters)[4:]):
        for gram in by_gram.keys() & view[: len(view) // _GRAM * _GRAM].cast("Q"):
            found |= by_gram[gram]
    return found


@cache
def _index() -> tuple[dict[int, set[bytes]], frozenset[bytes]]:
    """Return the ASCII anchors by their 8-letter groups, and those that are too short to be looked up so."""
    plain = {anchor.encode() for anchor in (*anchors(), *_FACT_ANCHORS.split()) if anchor.isascii()}
    short = frozenset(anchor for anchor in plain if len(anchor) < _SHORTEST_INDEXED)
    by_gram = defaultdict(set)
    for anchor in plain - short:
        for start in range(4):
            middle = (len(anchor) - _SHORTEST_INDEXED) // 2 + start
            by_gram[memoryview(anchor[middle : middle + _GRAM]).cast("Q")[0]].add(anchor)
    return dict(by_gram), short


@cache
def _foreign_anchors() -> tuple[re.Pattern[str], dict[str, list[str]]]:
    """Return a pattern for one letter of each anchor that is not ASCII, and the anchors by that letter."""
    by_key = defaultdict(list)
    for anchor in anchors():
        if not anchor.isascii():
            by_key[max(anchor)].append(anchor)
    return re.compile(f"[{''.join(by_key)}]"), dict(by_key)
