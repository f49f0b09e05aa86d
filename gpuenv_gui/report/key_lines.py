"""Takes from a log only what its diagnosis rests on, and checks that the diagnosis of that part is the same."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.logs.clues import Clue, clues
from gpuenv_gui.logs.explaining import explain
from gpuenv_gui.logs.facts.claims import overlaps
from gpuenv_gui.model.explanation import Explanation, Span
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.report import SavedLog, SavedPassage
from gpuenv_gui.report.log_pieces import Piece, Pieces
from gpuenv_gui.report.logs import answer, checked_against, excerpt_of
from gpuenv_gui.report.vocabulary import Vocabulary

_MOST_TRIALS = 80
_REPEATS, _MOST_UNRECOGNISED, _LAST_FRAMES, _LAST_LINES = 3, 20, 3, 5
_LIBRARY_FRAME = re.compile(r"""File\s["']?[^\n"]{1,300}?(?:site|dist)-packages[\\/][^\n]{1,200}?(?:line |:)\d+""")


def filtered_log(log: SavedLog, diagnosis: Diagnosis, vocabulary: Vocabulary) -> SavedLog:
    """Return the least of the log that gives its answer, or the best try if there is no such part."""
    here = checked_against(log, diagnosis)
    excerpt = excerpt_of(log)
    whole = explain(excerpt, here)
    wanted = answer(whole)
    pieces, found = Pieces(excerpt, vocabulary), clues(excerpt)
    shown = [*_marked(whole, found, pieces), *_for_a_person(whole, pieces)]

    def taken(more: Sequence[Piece]) -> SavedLog:
        return replace(log, passages=tuple(map(SavedPassage.of, pieces.passages([*shown, *more]))), whole=False)

    def is_enough(more: Sequence[Piece]) -> bool:
        return answer(explain(excerpt_of(taken(more)), here)) == wanted

    if is_enough([]):
        return taken([])
    printed = [pieces.with_its_line(clue) for clue in found if not pieces.is_source(clue)]
    in_source = [clue for clue in found if pieces.is_source(clue)]
    more: list[Piece] = []
    for step in (
        printed,
        [Piece(clue=clue) for clue in in_source],
        [pieces.with_neighbours(clue) for clue in found],
        [pieces.with_source_beside_it(clue) for clue in in_source],
    ):
        more = [*step, *more]
        if step and is_enough(more):
            return taken(_fewest(more, is_enough))
    return taken(printed)


def _marked(explanation: Explanation, found: list[Clue], pieces: Pieces) -> Iterator[Piece]:
    marks = [mark for mark in explanation.marks if mark.role != "unrecognised"]
    if not explanation.certain:
        unrecognised = [mark for mark in explanation.marks if mark.role == "unrecognised"]
        marks += dict.fromkeys([*unrecognised[: _MOST_UNRECOGNISED // 2], *unrecognised[-_MOST_UNRECOGNISED // 2 :]])
    counts: Counter[str] = Counter()
    for mark in marks:
        counts[wording := re.sub(r"\d+", "", mark.quote)] += 1
        if counts[wording] <= _REPEATS:
            yield Piece(((mark.start, mark.end),))
    # A message can run on into the next line, or hold a name that the vocabulary lacks.
    deciding = [(mark.start, mark.end) for mark in marks if mark.role in ("cause", "other")]
    for clue in found:
        if clue.is_phrase and overlaps(clue.span, deciding) and not pieces.is_source(clue):
            yield pieces.with_its_line(clue)


def _for_a_person(explanation: Explanation, pieces: Pieces) -> Iterator[Piece]:
    """Where the cause is unknown, yield the last frames inside libraries, or else how the log ends."""
    if explanation.verdict != "unknown":
        return
    text = pieces.excerpt.tidy
    spans: list[Span] = [frame.span() for frame in _LIBRARY_FRAME.finditer(text)][-_LAST_FRAMES:]
    if not explanation.marks:
        spans += [line.span() for line in re.finditer(r"(?m)\S.{0,200}$", text)][-_LAST_LINES:]
    yield from (Piece((pieces.excerpt.surroundings(span),)) for span in spans)


def _fewest(pieces: list[Piece], is_enough: Callable[[Sequence[Piece]], bool]) -> list[Piece]:
    """Drop ever shorter runs of pieces, the earlier ones first, for as long as the rest is enough."""
    pieces = [*dict.fromkeys(pieces)]
    size, trials = len(pieces), 0
    while size > 1 and trials < _MOST_TRIALS:
        size, start = (min(size, len(pieces)) + 1) // 2, 0
        while start < len(pieces) and (trials := trials + 1) <= _MOST_TRIALS:
            if is_enough(rest := [*pieces[:start], *pieces[start + size :]]):
                pieces = rest
            else:
                start += size
    return pieces
