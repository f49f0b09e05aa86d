"""The catalogues of messages. `python -m tools.translations` compiles each .po file to the .mo file read here."""

import gettext
from functools import cache
from pathlib import Path

from gpuenv_gui.bundled import resource
from gpuenv_gui.i18n.language import ENGLISH, LANGUAGES, current_language

TRANSLATED = [language for language in LANGUAGES if language != ENGLISH]


def catalogue_file(language: str, suffix: str = ".po") -> Path:
    return resource("translations", language + suffix)


def current_catalogue() -> gettext.NullTranslations:
    return _catalogue_of(current_language())


def is_our_message(message: str) -> bool:
    """Return whether the identifier is that of one of this release's messages, all of which are in every catalogue."""
    catalogue = _catalogue_of(TRANSLATED[0])
    # For an unknown message gettext returns its argument itself, while a translation can at most be equal to it.
    return bool(message) and (catalogue.gettext(message) is not message or bool(catalogue.ngettext(message, "", 2)))


@cache
def _catalogue_of(language: str) -> gettext.NullTranslations:
    if language == ENGLISH:
        return gettext.NullTranslations()
    with catalogue_file(language, ".mo").open("rb") as file:
        return gettext.GNUTranslations(file)
