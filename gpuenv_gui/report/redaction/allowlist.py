"""The words that a report may keep of another program's output. A secret is not recognised: it is merely not here."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from gpuenv_gui.bundled import resource
from gpuenv_gui.logs.catalogue import meanings, signatures
from gpuenv_gui.model.explanation import Span
from gpuenv_gui.model.report import BLANK, MARKER
from gpuenv_gui.report.redaction.patterns import is_public

_IDEOGRAPH = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_SEPARATOR = rf"\s\"'()\[\]{{}},;:=/\\|<>?…“”{_IDEOGRAPH}"
# A term is a word with all that clings to it, such as libcudnn.so.8 or P@ss-w0rd!. It is kept or blanked as a whole.
_TERM = re.compile(rf"(?P<marker>{MARKER.pattern})|(?P<ideographs>[{_IDEOGRAPH}]+)|[^{_SEPARATOR}]+")
_WORD = re.compile(r"[^\W_]+")
_CAMEL_PART = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])|[a-z]+")
_PLAIN_TERM = re.compile(r"[-+.*_~#@&^]*(?P<core>[^\W_](?:[\w.+-]*[^\W_])?)[-_.!%+*]*")
_NUMBER = re.compile(
    r"""v?\d{1,5}(?:\.\d{1,5}){0,3}(?:[.-]?(?:dev|rc|post|a|b)\d{1,8})?(?:\+(?:cu\d{2,3}|cpu))?
    |\d{1,6}(?:\.\d{1,9})?(?:[kmgt]i?b?|b|[mn]?s|w|c|x|e[-+]?\d\d?)?(?<!^\d{6})
    |0x[\da-f]{1,2}|0xc0000[\da-f]{3}|-?10737\d{5}|0{1,8}|[iwef]\d{4}""",
    re.IGNORECASE | re.VERBOSE,
)
_ERROR_CLASS = re.compile(r"(?:[A-Z][a-z]{1,15}|[A-Z]{2,6}){1,6}(?:Error|Exception|Warning)")
_FILE_ENDING = r"\.(?:so[.\d]*|dll|py[dx]?|exe|cc|cpp|cuh?|[ch]|bc|ko|whl|txt|toml|json)"
# Any other name with dots in it may be a computer's.
_DOTTED = re.compile(
    r"(?:torch\w*|tensorflow|tf|keras|jax\w*|onnxruntime|cupy\w*|paddle|numba|numpy|np|os|sys|google|nvidia|requests"
    rf"|urllib3|subprocess|socket)\..*|.*{_FILE_ENDING}"
    r"|.*(?:Error|Exception|Warning)|(?:[^.]|\.(?=\d))*",
    re.IGNORECASE,
)
# So may any other with hyphens, unless it is listed whole: here are options, files, versions and CUDA's packages.
_HYPHENATED = re.compile(rf"--.*|.*{_FILE_ENDING}\.?|.*\d\.\d.*|.*-cu(?:da)?1\dx?(?:-plugin|-pjrt)?\.?", re.IGNORECASE)
_NUMBERED = re.compile(r"[a-z]_?0\d", re.IGNORECASE)  # as only computers are, such as gpu07
_BLANKS = re.compile(rf"_*{BLANK}(?:[-_.+ ,;=\"'()\[\]{{}}]*{BLANK})*_*")
_MAX_TERM_LENGTH, _MAX_DIGITS_IN_A_NAME, _MAX_PHRASE_LENGTH = 120, 3, 24

# In these places a word's neighbours, and not the word itself, show whether it may be kept.
_PUBLIC_MODULES = (
    "torch(?:vision|audio)?|tensorflow|tf|keras|jax(?:lib)?|onnx(?:runtime)?|cupyx?|paddle|numba|numpy|scipy|pandas"
    "|sklearn|cv2|PIL|transformers|diffusers|accelerate|peft|datasets|huggingface_hub|triton|xformers|flash_attn|vllm"
    "|bitsandbytes|deepspeed|tensorrt|ml_dtypes|google|nvidia|pip|setuptools|pkg_resources|distutils|packaging|pydantic"
    "|typing(?:_extensions)?|collections|importlib|requests|urllib3"
)
_MODULE = rf"'(?:{_PUBLIC_MODULES})(?:\.\w{{1,40}}){{0,8}}'"
_NVIDIA_API = "nccl|cu(?:da|dnn|blas|fft|rand|solver|sparse|pti)?|nv(?:rtc|ml|tx|JitLink)"
_NAMESPACE = "3c10|2at|5torch|6caffe2|10tensorflow|3tsl|3xla|4absl|6google|5cudnn|St"  # as C++ compilers write them
# Sites on which nobody but their makers publishes.
_MANUALS = (
    r"(?:pip\.pypa\.io|(?:docs|peps|packaging)\.python\.org|(?:docs|developer)\.nvidia\.com|(?:docs\.)?pytorch\.org"
    r"|(?:www\.)?tensorflow\.org|numpy\.org|onnxruntime\.ai|docs\.(?:jax|cupy)\.dev)"
)
# Names inside public libraries, links to their manuals, and the dates that start a log's lines.
_PUBLIC = re.compile(
    rf"cannot import name '\w{{1,80}}' from (?:partially initialized module )?{_MODULE}"
    rf"|module {_MODULE} has no attribute '\w{{1,80}}'|No module named {_MODULE}"
    rf"|\b_{{0,2}}(?:{_NVIDIA_API})(?:[A-Z][a-z]{{0,15}}\d{{0,2}}){{1,9}}(?:_v?\d{{1,2}}){{0,2}}\b(?:@+lib\w+\.so[.\d]*)?"
    rf"|\b_Z[A-Z]{{0,4}}(?:{_NAMESPACE})\w+|https?://{_MANUALS}/[\w./#-]*"
    r"|(?m:^)\[?20\d\d-\d\d-\d\d(?=[ T]\d\d:\d\d)(?:T\d\d)?"  # when a line was logged
)
_APART = r"(?<![\w.])(?<!\d[:-])(?:{})(?!\w|[.:]\d)"
_NUMBER_GROUPS = re.compile(_APART.format(r"\d{1,6}(?:[ ()-]{1,3}\d{1,6}){1,9}|\d{3,4}(?:\.\d{3,4}){2,4}"))
_DATE = re.compile(
    _APART.format(r"\d{1,4}([/-])\d\d?\1\d{1,4}|\d\d?\.\d\d?\.(?:19|20)\d\d|(?:19\d\d\.\d|20\d\d\.0)\d?\.\d\d?")
)
_CAPABILITIES = re.compile(r"(?:(?:[35-9]\d|1[0-2]\d)(?: |$))+")  # as in “compiled for 75 80 86 120”
_MIN_PRIVATE_DIGITS = 7


class Allowlist:
    """Allowed are common words of errors, numbers, versions, and the terms of `known`, which a report holds anyway."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._texts = set(known)
        self._terms = {term[0].lower() for text in self._texts for term in _TERM.finditer(text)}

    def filter(self, text: str, keep: Iterable[Span] = ()) -> str:
        """Return the text with a blank in the place of every term that is neither allowed nor within `keep`."""
        return text if text in self._texts else blank_out(text, self.disallowed_spans(text, keep))

    def disallowed_spans(self, text: str, keep: Iterable[Span] = ()) -> Iterator[Span]:
        public = positions([*keep, *(match.span() for match in _PUBLIC.finditer(text))])
        private = positions(_private_numbers(text))
        for term in _TERM.finditer(text):
            letters = {term.start() + index for index, character in enumerate(term[0]) if character.isalnum()}
            if term["marker"] or (letters and letters <= public):
                continue
            if private.isdisjoint(letters) and self.allows(term[0]):
                continue
            yield from _unknown_ideographs(term) if term["ideographs"] else [term.span()]

    def allows(self, term: str) -> bool:
        return term.lower() in self._terms or term.rstrip(".").lower() in self._terms or _is_common(term)


def term_spans(text: str) -> Iterator[Span]:
    return (term.span() for term in _TERM.finditer(text) if not term["marker"])


def blank_out(text: str, spans: Iterable[Span]) -> str:
    """Put one blank in the place of each run of these spans, which are in order."""
    parts, position = [], 0
    for start, end in spans:
        # A blank reads as a letter, and would join the word beside it, which a Chinese character does not.
        before, after = (" " * (not text[edge].isascii()) for edge in (start, end - 1))
        parts += [text[position:start], before + BLANK + after]
        position = end
    return _BLANKS.sub(BLANK, "".join([*parts, text[position:]]))


def positions(spans: Iterable[Span]) -> set[int]:
    return {position for span in spans for position in range(*span)}


def _private_numbers(text: str) -> Iterator[Span]:
    """Yield dates, and long numbers that are written as groups of short ones, as those of cards and phones are."""
    yield from (match.span() for match in _DATE.finditer(text))
    for match in _NUMBER_GROUPS.finditer(text):
        if sum(map(str.isdigit, match[0])) >= _MIN_PRIVATE_DIGITS and not _CAPABILITIES.fullmatch(match[0]):
            yield match.span()


def _is_common(term: str) -> bool:
    if len(term) > _MAX_TERM_LENGTH:
        return False
    if not _WORD.search(term):
        return len(set(term)) <= 2
    if not (plain := _PLAIN_TERM.fullmatch(term)):
        return False
    core = plain["core"]
    if _NUMBER.fullmatch(core) or is_public(core):
        return True
    if _NUMBERED.search(core):
        return False
    if "-" in core and not _HYPHENATED.fullmatch(term):
        return _shape(core) in _words()
    return bool(_DOTTED.fullmatch(core)) and all(map(_is_common_word, _WORD.findall(core)))


def _is_common_word(word: str) -> bool:
    if word.isdigit():
        return len(word) <= _MAX_DIGITS_IN_A_NAME
    if (len(word) == 1 and word.isascii()) or _shape(word) in _words() or _ERROR_CLASS.fullmatch(word):
        return True
    parts = _CAMEL_PART.findall(word)
    return "".join(parts) == word and all(len(part) > 2 and part.lower() in _words() for part in parts)


def _unknown_ideographs(run: re.Match[str]) -> Iterator[Span]:
    """Yield the characters outside known phrases. Chinese has no spaces, so the longest is taken at each place."""
    position, end = run.span()
    while position < end:
        ends = range(min(position + _MAX_PHRASE_LENGTH, end), position, -1)
        known_until = next((stop for stop in ends if run.string[position:stop] in _words()), None)
        if known_until is None:
            yield position, position + 1
        position = known_until or position + 1


def _shape(word: str) -> str:
    """Return what cudart64 and cudart32 have in common, and admin and admin123 have not."""
    return re.sub(r"\d{1,3}", "0", word.lower())


@cache
def _words() -> frozenset[str]:
    files = (resource("logs", name).read_text(encoding="utf-8") for name in ("error_words.txt", "gpu_words.txt"))
    texts = [line for text in files for line in text.splitlines() if not line.startswith("#")]
    texts += [phrase for signature in signatures() for phrase in (*signature.says, signature.example)]
    texts += [f"{meaning.title} {meaning.advice}" for meaning in meanings().values()]
    text = " ".join(texts)
    words = re.findall(rf"[{_IDEOGRAPH}]+|[^\W_{_IDEOGRAPH}]+", text)
    return frozenset(map(_shape, [*words, *re.findall(r"\w+(?:-\w+)+", text)]))
