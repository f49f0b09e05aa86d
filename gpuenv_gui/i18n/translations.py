"""Reads the catalogues. They ship as gettext's text files, so there is no compiled copy to go stale."""

import gettext
import json
import re
from functools import cache
from pathlib import Path

from gpuenv_gui.bundled import resource
from gpuenv_gui.i18n.language import ENGLISH, LANGUAGES, current_language

_ENTRY = re.compile(r'^msgid (".+")\n(?:msgid_plural .*\n)?((?:msgstr\S* ".+"\n)+)', re.MULTILINE)
_PLURAL_RULE = re.compile(r"plural=([^;]+);")


class _Catalogue(gettext.NullTranslations):
    """An entry is decoded only when it is asked for: a command shows a few dozen of some thousands."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._entries = dict(_ENTRY.findall(source.replace('"\n"', "")))  # a string may go on over several lines
        self._form_for = gettext.c2py(_PLURAL_RULE.findall(source)[0])

    def gettext(self, message: str) -> str:
        return self._form(message, 0) or message

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        return self._form(msgid1, self._form_for(n)) or super().ngettext(msgid1, msgid2, n)

    def holds(self, message: str) -> bool:
        return self._form(message, 0) is not None

    def _form(self, message: str, index: int) -> str | None:
        lines = self._entries.get(json.dumps(message, ensure_ascii=False), "").split("\n")[:-1]
        return json.loads(lines[index].partition(" ")[2]) if index < len(lines) else None


def catalogue_file(language: str) -> Path:
    return resource("translations", f"{language}.po")


def current_catalogue() -> gettext.NullTranslations:
    return _catalogue_of(current_language())


def is_our_message(message: str) -> bool:
    """Each one is in every catalogue."""
    catalogue = _catalogue_of(next(each for each in LANGUAGES if each != ENGLISH))
    return isinstance(catalogue, _Catalogue) and catalogue.holds(message)


@cache
def _catalogue_of(language: str) -> gettext.NullTranslations:
    if language == ENGLISH:
        return gettext.NullTranslations()
    return _Catalogue(catalogue_file(language).read_text(encoding="utf-8"))
