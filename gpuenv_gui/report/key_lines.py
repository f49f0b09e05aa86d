"""Takes from a log only what its diagnosis rests on, and checks that the diagnosis of that part is the same."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from gpuenv_gui.logs.clues import Clue, clues
from gpuenv_gui.logs.excerpt import GAP, Excerpt
from gpuenv_gui.logs.facts.claims import overlaps
from gpuenv_gui.logs.source_lines import source_spans
from gpuenv_gui.model.explanation import Explanation, Passage, Span
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.report import OpenedReport, SavedLog, SavedPassage
from gpuenv_gui.report.logs import answer, excerpt_of, explained
from gpuenv_gui.report.redaction.allowlist import Allowlist, blank_out, positions, term_spans

_MAX_TRIALS = 80
_MAX_REPEATS, _MAX_UNRECOGNISED, _LAST_FRAMES, _LAST_LINES = 3, 20, 3, 5
_NEIGHBOURS = 48  # characters on either side
_LIBRARY_FRAME = re.compile(r"""File\s["']?[^\n"]{1,300}?(?:site|dist)-packages[\\/][^\n]{1,200}?(?:line |:)\d+""")
_LAST_TERM, _FIRST_TERM = re.compile(r"[\w.+-]{1,80}\Z"), re.compile(r"[\w.+-]{1,80}")
_DRAWN_END = re.compile(r"(?:[|+=^~-]{2}| \||[\u2500-\u257f])$")  # of a table, a box or a traceback's underline
_OWN_START = re.compile(r'$|\[…\]|  |File "|Traceback \(|[\w.]*(?:Error|Exception): ')  # of a line that continues none
# What is done with a character of the log. The first is zero, so it is false and a new array is full of it.
_OMIT, _BLANK, _KEEP_IF_ALLOWED, _KEEP = range(4)


class Fragment(NamedTuple):
    """A part of a log that a report is to take."""

    output: tuple[Span, ...] = ()  # its allowed words are kept, unless they are source code or a command
    clue: Clue | None = None  # what it needs is kept, wherever it stands
    source: Span | None = None  # its allowed words are kept even in source code


class LogCutter:
    """Cuts fragments out of a log, and puts them together again as passages."""

    def __init__(self, excerpt: Excerpt, allowlist: Allowlist) -> None:
        self._excerpt, self._allowlist = excerpt, allowlist
        self._lines = excerpt.tidy.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._disallowed: dict[str, set[int]] = {}  # the positions in each line, kept from one trial to the next
        self._is_source = bytearray(len(excerpt.tidy))
        for span in source_spans(excerpt):
            _fill(self._is_source, span, True)

    def is_source(self, clue: Clue) -> bool:
        return any(self._is_source[slice(*clue.span)])

    def with_line(self, clue: Clue) -> Fragment:
        start, end = clue.span
        return Fragment(tuple(self._excerpt.surroundings((edge, edge + 1)) for edge in (start, end - 1)), clue)

    def with_neighbours(self, clue: Clue) -> Fragment:
        return Fragment((_widen(clue.span, (0, len(self._is_source))),), clue)

    def with_source(self, clue: Clue) -> Fragment:
        """Add the words on its line that say whether a version is there or wanted, or a library found or missing."""
        return Fragment((), clue, _widen(clue.span, self._excerpt.surroundings(clue.span)))

    def passages(self, fragments: Sequence[Fragment]) -> list[Passage]:
        actions = self._actions(fragments)
        passages: list[tuple[int, list[str]]] = []
        previous = -2
        for index, line in enumerate(self._lines):
            start = self._starts[index]
            line_actions = actions[start : start + len(line)]
            if not any(line_actions) or line == GAP.strip():
                continue
            text = " ".join("".join(self._cut_line(line, line_actions)).split())
            if not text.strip("… "):
                continue
            skipped = self._lines[previous + 1 : index]
            if passages and len(skipped) <= 3 and not "".join(skipped).strip():
                passages[-1][1].extend([*[""] * len(skipped), text])
            else:
                passages.append((self._excerpt.line_number(start), [text]))
            previous = index
        return [Passage(number, "\n".join(lines)) for number, lines in passages]

    def _actions(self, fragments: Sequence[Fragment]) -> bytearray:
        """Return what is done with each character. Where fragments overlap, the one that keeps more wins."""
        actions = bytearray(len(self._is_source))
        found = [fragment.clue for fragment in fragments if fragment.clue]
        for clue in found:
            _fill(actions, clue.span, _BLANK)
        for fragment in fragments:
            for start, end in fragment.output:
                for run in re.finditer(b"\0+", self._is_source[start:end]):
                    _fill(actions, (start + run.start(), start + run.end()), _KEEP_IF_ALLOWED)
            if fragment.source:
                _fill(actions, fragment.source, _KEEP_IF_ALLOWED)
        for clue in found:
            for span in clue.needed:
                _fill(actions, span, _KEEP)
        return actions

    def _cut_line(self, line: str, actions: bytearray) -> Iterator[str]:
        if line not in self._disallowed:
            self._disallowed[line] = positions(self._allowlist.disallowed_spans(line))
        hidden, disallowed = bytearray(len(line)), self._disallowed[line]
        for start, end in term_spans(line):
            if not any(actions[start:end]):
                continue
            is_whole = min(actions[start:end]) >= _KEEP_IF_ALLOWED
            for at in range(start, end):
                if at in disallowed or not is_whole:
                    joins_what_is_kept = line[at] in ".-_+" and _KEEP in actions[max(at - 1, 0) : at + 2]
                    hidden[at] = actions[at] != _KEEP and not joins_what_is_kept
        position = 0
        for run in re.finditer(b"[^\0]+", actions):
            start, end = run.span()
            yield " … " if line[position:start].strip() else " "
            yield blank_out(line[start:end], (blank.span() for blank in re.finditer(b"\1+", hidden[start:end])))
            position = end
        yield " …" if line[position:].strip() else ""


def key_lines(log: SavedLog, diagnosis: Diagnosis, allowlist: Allowlist) -> SavedLog:
    """Return the least of the log that gives its answer, or the best try if there is no such part."""
    excerpt = excerpt_of(log)
    whole = explained(log, diagnosis, excerpt)
    cutter, found = LogCutter(excerpt, allowlist), clues(excerpt)
    always = [*_marked_lines(whole, found, cutter), *_hints(whole, excerpt)]

    def take(extra: Sequence[Fragment]) -> SavedLog:
        return replace(log, passages=tuple(map(SavedPassage.of, cutter.passages([*always, *extra]))), whole=False)

    def is_enough(extra: Sequence[Fragment]) -> bool:
        return answer(explained(take(extra), diagnosis)) == answer(whole)

    if is_enough([]):
        return take([])
    output_lines = [cutter.with_line(clue) for clue in found if not cutter.is_source(clue)]
    in_source = [clue for clue in found if cutter.is_source(clue)]
    extra: list[Fragment] = []
    for step in (
        output_lines,
        [Fragment(clue=clue) for clue in in_source],
        [cutter.with_neighbours(clue) for clue in found],
        [cutter.with_source(clue) for clue in in_source],
    ):
        extra = [*step, *extra]
        if step and is_enough(extra):
            return take(_minimise(extra, is_enough))
    return take(output_lines)


def unwrap_log(opened: OpenedReport) -> OpenedReport:
    """Join the lines that a terminal broke, since half a word is on no allowlist, unless that changes the answer."""
    log = opened.report.log
    if log is None or opened.explanation is None:
        return opened
    text = excerpt_of(log).text
    joined = _unwrap(text)
    if joined == text or len(parts := joined.split(GAP)) != len(log.passages):
        return opened
    pairs = zip(log.passages, parts, strict=True)
    log = replace(log, passages=tuple(SavedPassage(saved.line, tuple(part.split("\n"))) for saved, part in pairs))
    if answer(explained(log, opened.diagnosis)) != answer(opened.explanation):
        return opened
    return replace(opened, report=replace(opened.report, log=log))


def _unwrap(wrapped: str) -> str:
    """Return the text with empty lines in the place of the joined ones, so that later lines keep their numbers."""
    allows = Allowlist().allows
    lines = wrapped.split("\n")
    width = max(map(len, lines))
    full_lines = {line for line in lines if len(line) == width and not _DRAWN_END.search(line[-2:])}
    # Lines that differ only in their numbers are equally long without any terminal.
    is_wrapped = len({re.sub(r"\d", "", line) for line in full_lines}) > 1
    text, joined = "", 0
    for line, following in pairwise([*lines, ""]):
        left, right = _LAST_TERM.search(line[-80:]), _FIRST_TERM.match(following)
        splits_a_word = left and right and allows(left[0] + right[0]) and not allows(right[0])
        if line in full_lines and not _OWN_START.match(following) and (splits_a_word or is_wrapped):
            text, joined = text + line, joined + 1
        else:
            text, joined = text + line + "\n" * (joined + 1), 0
    return text[:-1]


def _marked_lines(explanation: Explanation, found: list[Clue], cutter: LogCutter) -> Iterator[Fragment]:
    marks = [mark for mark in explanation.marks if mark.role != "unrecognised"]
    if not explanation.certain:
        unrecognised = [mark for mark in explanation.marks if mark.role == "unrecognised"]
        marks += dict.fromkeys([*unrecognised[: _MAX_UNRECOGNISED // 2], *unrecognised[-_MAX_UNRECOGNISED // 2 :]])
    counts: Counter[str] = Counter()
    for mark in marks:
        counts[wording := re.sub(r"\d+", "", mark.quote)] += 1
        if counts[wording] <= _MAX_REPEATS:
            yield Fragment(((mark.start, mark.end),))
    # A message can run on into the next line, or hold a name that the allowlist lacks.
    causes = [(mark.start, mark.end) for mark in marks if mark.role in ("cause", "other")]
    for clue in found:
        if clue.is_phrase and overlaps(clue.span, causes) and not cutter.is_source(clue):
            yield cutter.with_line(clue)


def _hints(explanation: Explanation, excerpt: Excerpt) -> list[Fragment]:
    """Where the cause is unknown, return the last frames inside libraries, or else how the log ends."""
    if explanation.verdict != "unknown":
        return []
    matches = [*_LIBRARY_FRAME.finditer(excerpt.tidy)][-_LAST_FRAMES:]
    if not explanation.marks:
        matches += [*re.finditer(r"(?m)\S.{0,200}$", excerpt.tidy)][-_LAST_LINES:]
    return [Fragment((excerpt.surroundings(match.span()),)) for match in matches]


def _minimise(fragments: list[Fragment], is_enough: Callable[[Sequence[Fragment]], bool]) -> list[Fragment]:
    """Drop ever shorter runs of fragments, the earlier ones first, for as long as the rest is enough."""
    fragments = [*dict.fromkeys(fragments)]
    size, trials = len(fragments), 0
    while size > 1 and trials < _MAX_TRIALS:
        size, start = (min(size, len(fragments)) + 1) // 2, 0
        while start < len(fragments) and (trials := trials + 1) <= _MAX_TRIALS:
            if is_enough(rest := [*fragments[:start], *fragments[start + size :]]):
                fragments = rest
            else:
                start += size
    return fragments


def _widen(span: Span, bounds: Span) -> Span:
    return max(span[0] - _NEIGHBOURS, bounds[0]), min(span[1] + _NEIGHBOURS, bounds[1])


def _fill(flags: bytearray, span: Span, value: int) -> None:
    start, end = span
    flags[start:end] = bytes([value]) * (end - start)
