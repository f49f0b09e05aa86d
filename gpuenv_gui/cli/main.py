"""Runs one command, and turns what goes wrong into a sentence and an exit code."""

import contextlib
import io
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from gpuenv_gui.cli.arguments import parse_arguments
from gpuenv_gui.cli.terminal import OutputError, Terminal
from gpuenv_gui.host.app_log import internal_error_text, log, log_file, start_logging
from gpuenv_gui.host.preferences import preferred_language
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.translated_argparse import escape_unprintable_help, language_option
from gpuenv_gui.i18n.language import ENGLISH, LANGUAGES, language_of, set_language
from gpuenv_gui.model.errors import AmbiguousGpu, BadInput, Failure
from gpuenv_gui.model.text import msg, paragraph, tr


def main(argv: Sequence[str], host: Host | None = None) -> int:
    host = host or Host()
    escape_unprintable_help()
    terminal = Terminal("--json" in argv, colour=not host.environ.get("NO_COLOR") and host.system != "windows")
    try:
        try:
            return _run(host, argv, terminal)
        finally:
            terminal.flush()
    except OutputError as error:
        if not error.reader_has_gone:
            with contextlib.suppress(OutputError):
                terminal.warn(msg("The output could not be written ({cause}).", cause=error.strerror))
        for stream in (sys.stdout, sys.stderr):  # or Python would try again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 1


def _run(host: Host, argv: Sequence[str], terminal: Terminal) -> int:
    try:
        _choose_language(host, language_option(argv), terminal)
        arguments = parse_arguments(argv)
        with host.cancel.on_signals():
            return int(arguments.run(host, arguments, terminal))
    except Failure as failure:
        bad_input = isinstance(failure, BadInput)
        choices = {"choices": list(failure.choices)} if isinstance(failure, AmbiguousGpu) else {}
        terminal.document({"error": str(failure.text), **choices, **({} if bad_input else {"findings": []})})
        terminal.fail(failure.text)
        return 2 if bad_input else 1
    except OutputError:
        raise
    except Exception as error:
        _report_own_error(host, terminal, error)
        return 1


def _report_own_error(host: Host, terminal: Terminal, error: Exception) -> None:
    """Log and report an error of our own. The log is opened only now, so that a check writes nothing."""
    handler = start_logging(host)
    log.error("Unexpected error", exc_info=error)
    log.removeHandler(handler)
    handler.close()
    where = msg("A report helps to fix it. The details are in {path}", path=log_file(host))
    text = paragraph([internal_error_text(error), where])
    terminal.document({"error": str(text), "findings": []})
    terminal.fail(text)


def _choose_language(host: Host, asked: str | None, terminal: Terminal) -> None:
    """Set the command's language, or English where the output's encoding would turn it into escapes."""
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
