"""Finds what looks like an error, so that a text is never called harmless for the part that was recognised."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.model.explanation import Span

_GLOG = r"(?<![\w/])(?:{0}\d{{4}} ?\d\d:\d\d|{0} (?=[\w.:/\\-]{{3,200}}\.(?:cc|h|cpp):\d))"
# Each of these begins a message. Harmless words can only come after it.
_OPENING = re.compile(
    _GLOG.format("[EF]")
    + r"|(?<![\w.])[\w.]{0,80}(?:[a-z]Error|[A-Z]{2}Error|Exception) ?:|\[E[: ]|ERROR|FATAL|CRITICAL"
    r"|(?<![A-Za-z_])(?:[Ee]rror|[Ff]atal)(?: ?[:\[(#]| [A-Z]?\d)"
)
_FATAL = re.compile(
    r"(?i)Traceback ?\(most|Segmentation ?fault|core ?dumped|terminate ?called|kernel ?(?:has ?)?(?:died|crashed)"
    r"|(?<![a-z])(?:Aborted|Killed|SIG(?:SEGV|ABRT|ILL|BUS|KILL))(?![a-z])"
    r"|Bus ?error|Floating ?point ?exception|Illegal ?instruction|access ?violation|stack ?smashing|double ?free"
    r"|(?:exit|return|error) ?(?:ed ?with ?)?(?:code|status)[: (=]{0,3}-?[1-9]|0xC000[\dA-F]{4}|(?-i:ERR!)"
    r"|退出代?[码碼][为為 :]{0,3}-?[1-9]|段错误|記憶體區段錯誤|核心已[转傾]|已杀死|已放弃|总线错误|浮点数?例外"
)
_COMPLAINT = re.compile(
    r"(?i)(?<![a-z_])(?:fail(?:s|ed|ure|ing)?|crash(?:es|ed|ing)?|hangs|hung|freezes|stuck|broken?|cannot|can'?t"
    r"|could ?not(?! ?collect)|couldn'?t|unable|not ?(?:found|work\w*|support\w*|available|detected)"
    r"|doesn'?t ?(?:work|run|start)|won'?t|denied|invalid|illegal|corrupt\w*|mismatch\w*|incompatible|timed? ?out|nan"
    r"|too ?old|missing|dies|died|exception)"
    r"(?![a-z_])|失败|失敗|无法|無法|不能|崩|卡住|卡死|闪退|找不到|未找到|用不了|跑不[了起]"
)
_NEW_MESSAGE = re.compile(_GLOG.format("[IWEF]") + r"|\w{0,40}Warning:|WARNING|Traceback")
_LONGEST_MESSAGE = 600
_WIDEST_TERMINAL = 200


def alarms_beside(excerpt: Excerpt, known: Sequence[Span], *, grave_only: bool = False) -> list[Span]:
    """Return what looks like an error, outside the messages that hold one of the known spans."""
    known = sorted(known)
    starts = [start for start, _ in known]
    openings = [_on_its_line(excerpt, found.span) for found in excerpt.search(_OPENING, limit=None)]
    borders = sorted(
        {*_line_ends(excerpt), *(start for start, _ in openings)}
        | {found.span[0] for found in excerpt.search(_NEW_MESSAGE, limit=None)}
    )

    def is_known(alarm: Span, reach_back: int, reach_on: int) -> bool:
        for start, end in known[
            bisect_left(starts, alarm[0] - 2 * _LONGEST_MESSAGE) : bisect_right(starts, alarm[1] + reach_on)
        ]:
            if start < alarm[1] and alarm[0] < end:
                return True
            gap = (alarm[1], start + 1) if start >= alarm[1] else (end, alarm[0] + 1)
            near = gap[1] - gap[0] <= (reach_on if start >= alarm[1] else reach_back)
            if near and bisect_left(borders, gap[0]) == bisect_left(borders, gap[1] - (start >= alarm[1])):
                return True
        return False

    unknown = [span for span in openings if not is_known(span, 0, _LONGEST_MESSAGE)]
    if not grave_only:
        unknown += [found.span for found in excerpt.search(_FATAL) if not is_known(found.span, 0, 0)]
        complaints = (found.span for found in excerpt.search(_COMPLAINT, limit=None))
        unknown += [span for span in complaints if not is_known(span, _LONGEST_MESSAGE, _LONGEST_MESSAGE)]
    return sorted(unknown)


def _on_its_line(excerpt: Excerpt, span: Span) -> Span:
    """Return the span without an earlier line's last word, which unwrapping joins to the next line's KeyError."""
    start = excerpt.tidy.rfind("\n", *span) + 1
    return (start, span[1]) if start and _OPENING.search(excerpt.tidy[start : span[1]]) else span


def _line_ends(excerpt: Excerpt) -> list[int]:
    """Return the ends of lines, but for those where the next word would not have fitted in the text's width."""
    lines = excerpt.text.split("\n")
    width = max(map(len, lines))
    ends: list[int] = []
    full: list[int] = []
    position = -1
    for line, following in pairwise(lines):
        position += len(line) + 1
        is_full = len(line) + len(following[:width].partition(" ")[0]) >= width
        (full if is_full and width <= _WIDEST_TERMINAL else ends).append(position)
    return ends if len(full) > 1 else ends + full
