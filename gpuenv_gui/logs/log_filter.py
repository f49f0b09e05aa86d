"""Keeps the passages of a long log that could matter, in time linear in its size and in bounded memory."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from gpuenv_gui.logs.catalogue import anchors
from gpuenv_gui.logs.tidying import squeezed, without_escapes
from gpuenv_gui.model.explanation import Passage

KEPT_WHOLE = 200_000  # characters
_EDGE = 30_000  # of the start and of the end
_BLOCK, _OVERLAP, _AROUND = 16_000, 400, 700
_SIGHTINGS = 12  # of one anchor, each among different words
_BUDGET = 300_000  # past it, only an anchor's first sighting is kept
_GRAM = 8
_SHORTEST_INDEXED = _GRAM + 3  # it must span a gram that starts at a multiple of 4
_NOT_KEPT = bytes(each for each in range(256) if not (each < 128 and chr(each).isalnum()))
_LOWER = bytes(range(256)).lower()
# What facts are read from, and what an error that no signature knows would say.
_OF_FACTS = """geforce nvidiasmi driverversion computecapability compilationtools sitepackages distpackages
    torchversion tensorflowversion cudaerror cudnnstatus cublasstatus libcu 64dll traceback error exception
    fatal failed segmentationfault coredumped nvrmxid"""


def sifted(pieces: Iterable[str]) -> list[Passage]:
    sieve = _Sieve()
    for text in _without_controls(pieces):
        sieve.feed(text)
    return sieve.finish()


def _without_controls(pieces: Iterable[str]) -> Iterator[str]:
    """A progress bar's carriage return starts a new line, because what it overwrote may have been the error."""
    held = ""
    for piece in pieces:
        text = held + piece
        unfinished = re.search(r"(?:\r{1,2}|\x1b[\[\d;?]{0,24})\Z", text[-32:])
        held = unfinished[0] if unfinished else ""
        text = without_escapes(text[: len(text) - len(held)])
        yield text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class _Sieve:
    def __init__(self) -> None:
        self._text = ""  # from `_offset` on
        self._offset = self._scanned = 0
        self._line = 1
        self._long = False
        self._kept: list[tuple[int, Passage]] = []
        self._spent = 0
        self._seen: dict[bytes, set[bytes]] = defaultdict(set)

    def feed(self, text: str) -> None:
        self._text += text
        if not self._long and len(self._text) > KEPT_WHOLE:
            self._long = True
            self._keep(0, _EDGE)
        if self._long:
            self._scan(len(self._text) - _BLOCK - _AROUND)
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
        for start, passage in sorted(self._kept, key=lambda each: each[0]):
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
                for position in self._new_sightings(anchor, letters):
                    at = start + bisect_left(range(len(block)), position, key=lambda end: len(_letters(block[:end])))
                    self._keep(at - _AROUND, at + _AROUND)
            for words in () if block.isascii() else self._foreign_in(block):
                self._seen[words.encode()].add(b"")
                at = start + bisect_left(range(len(block)), True, key=lambda end: words in squeezed(block[:end]))
                self._keep(at - _AROUND, at + _AROUND)

    def _new_sightings(self, anchor: bytes, letters: bytes) -> Iterator[int]:
        seen, position = self._seen[anchor], -1
        for _ in range(4):  # a block that holds more is repeating itself
            full = len(seen) >= _SIGHTINGS or (seen and self._spent > _BUDGET)
            if full or (position := letters.find(anchor, position + 1)) < 0:
                return
            company = letters[position : position + len(anchor) + 32].translate(None, b"0123456789")[: len(anchor) + 12]
            if company not in seen:
                seen.add(company)
                yield position

    def _foreign_in(self, block: str) -> list[str]:
        lowered = block.lower()
        keys, by_key = _foreign_anchors()
        possible = [
            anchor
            for key in sorted(set(keys.findall(lowered)))
            for anchor in by_key[key]
            if anchor.encode() not in self._seen and all(map(lowered.__contains__, anchor))
        ]
        whole = squeezed(block) if possible else ""
        return [anchor for anchor in possible if anchor in whole]

    def _keep(self, start: int, end: int) -> None:
        """Whole lines, where they are short enough."""
        text, start = self._text, max(start, 0)
        if start and (newline := text.find("\n", start, start + _AROUND // 2)) >= 0:
            start = newline + 1
        if end < len(text) and (newline := text.rfind("\n", end - _AROUND // 2, end)) > 0:
            end = newline
        self._kept.append((self._offset + start, Passage(self._line + text.count("\n", 0, start), text[start:end])))
        self._spent += end - start


def _letters(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(_LOWER, _NOT_KEPT)


def _candidates(letters: bytes) -> set[bytes]:
    """Looks up the block's 8-letter groups in a table, which costs the same however many anchors there are."""
    by_gram, short = _index()
    found = set(short)
    for view in (memoryview(letters), memoryview(letters)[4:]):
        for gram in by_gram.keys() & view[: len(view) // _GRAM * _GRAM].cast("Q"):
            found |= by_gram[gram]
    return found


@cache
def _index() -> tuple[dict[int, set[bytes]], frozenset[bytes]]:
    plain = {each.encode() for each in (*anchors(), *_OF_FACTS.split()) if each.isascii()}
    by_gram = defaultdict(set)
    for anchor in plain:
        for start in range(4) if len(anchor) >= _SHORTEST_INDEXED else ():
            middle = (len(anchor) - _SHORTEST_INDEXED) // 2 + start
            by_gram[memoryview(anchor[middle : middle + _GRAM]).cast("Q")[0]].add(anchor)
    return dict(by_gram), frozenset(each for each in plain if len(each) < _SHORTEST_INDEXED)


@cache
def _foreign_anchors() -> tuple[re.Pattern[str], dict[str, list[str]]]:
    """Each under one of its letters, and a pattern for those letters."""
    by_key = defaultdict(list)
    for anchor in anchors():
        if not anchor.isascii():
            by_key[max(anchor)].append(anchor)
    return re.compile(f"[{''.join(by_key)}]"), dict(by_key)
