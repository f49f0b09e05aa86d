"""One statement of a fact in a text. Texts often hold several that disagree, and some that are only decoys."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from gpuenv_gui.logs.excerpt import Excerpt, Found
from gpuenv_gui.model.explanation import Span

_END = r"(?!\d|\.\d)"
_PLACEHOLDERS = {
    "<RELEASE>": rf"(\d{{1,2}}\.\d{{1,2}})(?:\.\d{{1,4}})?{_END}",
    "<VERSION>": rf"(\d{{1,2}}\.\d{{1,2}}(?:\.\d{{1,3}}){{0,3}}{_END}(?:[.-]?(?:dev|rc|post|a)\d{{1,8}})?"
    r"(?:\+(?:cu\d{2,3}|cpu|rocm[\d.]*\d|xpu|nv[\d.]*\d|cuda\d\d(?:\.cudnn\d\d)?|git))?)",
    "<DRIVER>": rf"([3-9]\d\d(?:\.\d{{1,3}}){{1,2}}){_END}",
    "<START>": r"(?<![a-z0-9_])",
}
# Before a version, these make it something that is wanted, advised or past, and not what is there.
_NOT_WHAT_IS_THERE = re.compile(
    r"""(?ix)(?:requir\w*|need(?:s|ed)?|expect\w*|recommend\w*|suggest\w*|should\ (?:use|be|install)|at\ least|minimum
      |(?:work(?:s|ed|ing)?|fine|ok)(?:\ \w+)?\ (?:with|on|in|under|using)|(?:also\ )?tested(?:\ with|\ on)?|also\ tried
      |(?:built|trained|saved)\ (?:for|with|against)
      |compiled\ (?:for|with|against)|compatible\ with|supports?|only|since|before|prior\ to
      |(?:upgraded?|updated?|moved|switched|went)\ from
      |(?:upgrade|downgrade|update)\ (?:to|your)|(?:please|to|must|should)\ (?:upgrade|downgrade|update)
      |please\ (?:use|install)
      |previous(?:ly)?|old|older\ than|newer\ than|deprecated\ in|removed\ in|starting\ (?:with|in|from)|uninstall\w*
      |需要|要求|建议|建議|之前|以前|原来|测试了|試過|试过|支持|支援)[\s:'"(]*(?:an?\ |the\ |my\ |is\ )?$"""
)
_NOT_THERE_AFTER = re.compile(
    r"(?i)^\W{0,2}(?:or (?:later|newer|higher|above|greater|older)|and (?:later|newer|above)|was the last|is required"
    r"|(?:work(?:s|ed)|(?:is|was|runs|ran) (?:fine|ok))(?! ?but)|以上|上?(?:正常|没问题|可以))"
)


class Claim(NamedTuple):
    value: str
    span: Span  # empty for what is known without the text
    shown: bool  # by a program; otherwise a person says it


def given(value: str | None) -> list[Claim]:
    return [Claim(value, (0, 0), True)] if value else []


def spans_of(claims: Iterable[Claim]) -> tuple[Span, ...]:
    return tuple(claim.span for claim in claims if claim.span[0] < claim.span[1])


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern with its placeholders filled in. A space in it may be missing from the text."""
    source = source.replace(" ", " ?")
    for name, expression in _PLACEHOLDERS.items():
        source = source.replace(name, expression)
    return re.compile(source, re.IGNORECASE | re.ASCII)


def shown(excerpt: Excerpt, *sources: str) -> list[Claim]:
    """Return what a program printed, in the order of the patterns. Each has the value as its last group."""
    return [Claim(value_of(found), found.span, True) for source in sources for found in excerpt.search(pattern(source))]


def said(excerpt: Excerpt, *sources: str, apart_from: Iterable[Claim] = ()) -> list[Claim]:
    taken = [claim.span for claim in apart_from]
    return [
        Claim(value_of(found), found.span, False)
        for source in sources
        for found in excerpt.search(pattern(source))
        if not is_decoy(found) and not overlaps(found.span, taken)
    ]


def is_decoy(found: Found) -> bool:
    return bool(_NOT_WHAT_IS_THERE.search(found.before(40)) or _NOT_THERE_AFTER.search(found.after(24)))


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def mentions(excerpt: Excerpt, source: str) -> bool:
    return bool(excerpt.search(pattern(source)))


def value_of(found: Found) -> str:
    return found.match[found.match.lastindex or 0]


def first(*groups: Iterable[Claim]) -> Claim | None:
    return next((claim for group in groups for claim in group), None)
