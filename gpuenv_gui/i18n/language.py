"""The languages that messages can be shown in, and which one is in use."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ENGLISH = "en"
# Each under its own name, so that a reader finds theirs whichever is shown.
LANGUAGES = {ENGLISH: "English", "zh_CN": "简体中文", "zh_TW": "繁體中文"}
_TRADITIONAL = {"hant", "tw", "hk", "mo", "cht"}
_SIMPLIFIED = {"hans", "chs"}

_chosen = ENGLISH
_override: ContextVar[str | None] = ContextVar("language", default=None)


def language_of(locale: str) -> str | None:
    """Return the language that serves a locale such as zh_HK.UTF-8 or zh-Hans-TW, if there is one."""
    name, *details = re.split("[-_]", re.split("[.@]", locale.strip().lower())[0])
    if name == "zh":
        # The script outranks the region.
        return "zh_TW" if _TRADITIONAL.intersection(details) and _SIMPLIFIED.isdisjoint(details) else "zh_CN"
    return name if name in LANGUAGES else None


def best_language(locales: Iterable[str]) -> str:
    """Return the language of the first locale that has a translation, or else English."""
    return next(filter(None, map(language_of, locales)), ENGLISH)


def current_language() -> str:
    return _override.get() or _chosen


def set_language(locale: str) -> None:
    """Set the language of every thread. A locale without a translation gets English."""
    global _chosen
    _chosen = best_language([locale])


@contextmanager
def in_language(locale: str) -> Iterator[None]:
    """Set the language of this thread alone while the block runs, to write to someone who reads another."""
    token = _override.set(best_language([locale]))
    try:
        yield
    finally:
        _override.reset(token)
