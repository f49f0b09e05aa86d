"""Takes out what terminals, loggers and chat programs add to a log. Positions stay, but for escape sequences."""

import html
import re
import unicodedata
from collections import Counter
from functools import cache

_ESCAPES = re.compile(r"\x1b(?:\[[\d;?:]{0,24}[A-Za-z]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|\(B)")
# As they look once saved as JSON, or pasted where the escape character itself is lost. The first is quick to seek.
_COLOUR = re.compile(r"\[(?:\d{1,3};){0,9}\d{1,3}m(?![a-z]?\])")
_SPELT_ESCAPES = re.compile(rf"(?:\\u001[bB]|\\x1[bB]|\\033|\^\[|[\u2190\u241b\ufffd])?{_COLOUR.pattern}")
_ENTITIES = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#\d{2,3}|#x[0-9a-fA-F]{2});")
_INVISIBLE = re.compile(r"[\ufeff\u200b-\u200f\u2060\xad\x00\x08]")
_LOOKALIKES = {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x3001: ",", 0x3002: ".", 0x3010: "[", 0x3011: "]"}
_LOOKALIKES |= dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-") | {0x2502: "|", 0x130: "I"}

_CLOCK = r"\d{1,2}:\d\d:\d\d(?:[.,]\d{1,9})?"
_TIME = rf"(?:\d{{2,4}}[-/]\d\d[-/]\d{{2,4}}[T ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = r"(?:INFO|DEBUG|TRACE|WARN|WARNING|ERROR|STDERR|STDOUT|stderr|stdout)"
_PREFIX_PART = "|".join(
    [
        r"[>#]+",  # quoted in Markdown, or commented out
        rf"(?:\d{{1,9}} +)?{_TIME}(?!\S*: [IWEF] )(?: +(?:[-|] +)?{_LEVEL}(?: +\d+ ---| +[-|])?)?(?: [FP](?= ))?",
        rf"[A-Z][a-z]{{2}} +\d\d? {_CLOCK} \S{{1,64}} [\w.-]{{1,40}}\[\d+\]:",  # syslog
        r"\[(?:rank ?\d+|default\d+|[\d .:,T/-]{1,32})\]:?",
        r"\([\w .:-]{0,40}pid=\d+[^()\n]{0,30}\)",  # Ray, vLLM
        r"[\w.-]{1,60}[-_]\d+ +\|",  # Compose
        r"\[[\w-]{1,40}\] +(?:\w{1,30}\.){2,9}\w{1,60} +[:-](?= )",  # Java
    ]
)
_PREFIX = re.compile(rf"(?m)^(?:[ \t]{{0,16}}(?:{_PREFIX_PART})){{1,6}}")
_SHARED_PREFIX = re.compile(r"[^\n]{0,120}?[:|\]>)-](?= |$)")
_MEANINGFUL = re.compile(
    r"(?i)cuda|cudnn|nvrm|nvidia|tensorflow|torch|xla|paddle|onnx|ggml|llama|gpu|error:|\.cc|version"
)
_PROGRESS_BAR = re.compile(r"(?m)^[^\n|]{0,60}\d%\|[^\n|]{0,200}\|(?: *[\d.]+\w?/[\d.]+\w?)?(?: \[[^\n\]]{0,120}\])?")
_MARKDOWN = re.compile(r"`+|\*\*")
_NOT_A_LETTER = re.compile(r"[\W_]+")


def without_escapes(text: str) -> str:
    text = _ESCAPES.sub("", text)
    if _COLOUR.search(text):
        text = _SPELT_ESCAPES.sub("", text)
    if "&" in text:
        text = _ENTITIES.sub(lambda found: html.unescape(found[0]), text)
    return text if text.isascii() and "\x08" not in text else _INVISIBLE.sub("", text)


def plain_characters(text: str) -> str:
    """Replace full-width forms, odd spaces and curly quotes with the plain ones, one for one."""
    return text.translate({ord(letter): _plain(letter) for letter in set(text) if _plain(letter) != letter})


def letters_and_digits(text: str) -> str:
    """Return the text's letters and digits alone, which no wrapping, joining or lost punctuation changes."""
    return _NOT_A_LETTER.sub("", plain_characters(text)).lower()


def without_prefixes(text: str) -> str:
    """Blank what a logger puts before each line, which would otherwise stand in the middle of a long message."""
    for pattern in (_PREFIX, _PROGRESS_BAR, _MARKDOWN):
        text = pattern.sub(lambda found: " " * len(found[0]), text)
    lines = text.split("\n")
    for _ in range(4):
        starts = [found[0] if (found := _SHARED_PREFIX.match(line)) else "" for line in lines]
        shapes = [re.sub(r"\d+", "0", start.strip()) for start in starts]
        shape, count = Counter(shapes).most_common(1)[0]
        written = sum(bool(line.strip()) for line in lines)
        if not shape or _MEANINGFUL.search(shape) or count < max(2, 0.7 * written):
            break
        lines = [
            " " * len(start) + line[len(start) :] if its_shape == shape else line
            for line, start, its_shape in zip(lines, starts, shapes, strict=True)
        ]
    return "\n".join(lines)


@cache
def _plain(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character).translate(_LOOKALIKES)
    return plain if len(plain) == len(plain.lower()) == 1 else character
