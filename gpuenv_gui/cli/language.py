"""Chooses the language of one command."""

import io
import sys
from typing import TextIO

from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.preferences import preferred_language
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.language import ENGLISH, LANGUAGES, language_of, set_language
from gpuenv_gui.model.text import tr


def choose_language(host: Host, asked: str | None, terminal: Terminal) -> None:
    """English, where the output's encoding would turn the language into escapes."""
    language = preferred_language(host) if asked is None else language_of(asked) or ENGLISH
    for stream in (sys.stdout, sys.stderr):
        if terminal.as_json or _can_write(stream, language):  # JSON escapes whatever is not ASCII
            continue
        if asked and isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        else:
            language = ENGLISH
    set_language(language)
    if asked is not None and language_of(asked) is None:
        names = {"code": asked, "codes": ", ".join(LANGUAGES)}
        terminal.warn(tr("There is no translation for “{code}”, so this is in English. There are: {codes}.", **names))


def _can_write(stream: TextIO | None, language: str) -> bool:
    try:
        LANGUAGES[language].encode(stream.encoding if stream and stream.encoding else "utf-8")
    except UnicodeEncodeError:
        return False
    return True
