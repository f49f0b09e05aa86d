"""Text in a terminal's columns, where a Chinese character takes two."""

import re
import unicodedata
from collections.abc import Iterator

_CLOSING = "，。、；：？！）」』”…"
_OPENING = "（「『“"
_CLAUSE_END = re.compile(f"(?<=[，。、；：？！])(?![{_CLOSING}])")


def width(text: str) -> int:
    return sum(1 + _is_wide(character) for character in text if not unicodedata.combining(character))


def padded(text: object, columns: int) -> str:
    words = str(text)
    return words + " " * (columns - width(words))


def wrapped(text: str, columns: int) -> list[str]:
    """Break the text into lines. A word or a path that is too long is left whole, so that it can be copied."""
    lines = [""]
    for piece in _pieces(text):
        if lines[-1].strip() and width(lines[-1] + piece.rstrip(" ")) > columns:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip(" ") for line in lines]


def _pieces(text: str) -> Iterator[str]:
    """Yield the pieces after which a line may end. Chinese has no spaces, and breaks between any two characters."""
    for word in re.findall(" *[^ ]+ *", text):
        for clause in _CLAUSE_END.split(word):
            start = 0
            is_path = "/" in clause or "\\" in clause
            for at in () if is_path else range(1, len(clause)):
                before, after = clause[at - 1], clause[at]
                if _is_wide(before) and _is_wide(after) and before not in _OPENING and after not in _CLOSING:
                    yield clause[start:at]
                    start = at
            yield clause[start:]


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"
