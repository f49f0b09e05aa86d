"""Writing to the terminal and asking it questions. Paths and other programs' output stay plain text."""

import contextlib
import ctypes
import errno
import io
import json
import os
import re
import select
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from typing import TextIO

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.i18n.columns import width, wrapped
from gpuenv_gui.model.errors import BadInput, Cancelled
from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.record import FORMAT
from gpuenv_gui.model.text import msg, printable, tr

_COLOURS = {"bold": "1", "red": "1;31", "green": "32", "yellow": "33"}
_PLAIN_PUNCTUATION = str.maketrans({"“": '"', "”": '"', "…": "..."})
_SECONDS_BETWEEN_LOGGED_FIGURES = 10


class OutputError(OSError):
    """What was printed could not be written."""

    @property
    def reader_has_gone(self) -> bool:
        """Return whether the pipe was closed, as in `gpuenv check | head`. Windows says so with EINVAL."""
        return self.errno in (errno.EPIPE, errno.EINVAL)


class Terminal:
    """With --json, stdout holds the JSON alone and whatever a person must read goes to stderr."""

    def __init__(self, as_json: bool, colour: bool) -> None:
        self.as_json = as_json
        self.after_failure: list[str] = []  # advice, which belongs below the error that is on its way up
        self._colour = colour
        self._phase = ""
        self._last_figures = 0.0
        self._open_line = ""
        self._keys = ""

    def say(self, text: object = "", indent: int = 0, style: str = "", *, prompting: bool = False) -> None:
        if not self.as_json or (prompting and _person_is_there()):
            self._write(sys.stderr if self.as_json else sys.stdout, text, indent, style)

    def note(self, text: object) -> None:
        """Print a line that is shown even beside JSON."""
        self._write(sys.stderr if self.as_json else sys.stdout, text, 0, "")

    def verbatim(self, text: str) -> None:
        """Print a file's content with its lines as they are. Redirected, it is UTF-8, as when it is saved."""
        if not self.as_json:
            text = "\n".join(map(printable, text.split("\n")))
            if isinstance(sys.stdout, io.TextIOWrapper) and not _is_terminal(sys.stdout):
                sys.stdout.reconfigure(encoding="utf-8")
            _print(text, sys.stdout, end="")

    def warn(self, text: object) -> None:
        """Print on stderr, where it can't spoil output that is being saved."""
        self._write(sys.stderr, text, 0, "yellow")

    def fail(self, text: object) -> None:
        self._write(sys.stderr, text, 0, "red")
        for line in self.after_failure:
            self.say(line)

    def document(self, fields: Mapping[str, object]) -> None:
        if self.as_json:
            _print(json.dumps({"format": FORMAT, **fields}, indent=2), sys.stdout)

    def flush(self) -> None:
        """Write out what others, such as argparse, have printed."""
        _print("", sys.stdout, end="")

    def confirm(self, question: str, cancel: Cancel) -> bool:
        if not _person_is_there():
            raise BadInput(
                msg("There is no terminal to ask for consent, so nothing was changed: add --yes to go ahead.")
            )
        return self.ask(tr("{question} [y/N] ", question=question), cancel).lower() in ("y", "yes", "是")

    def require_consent(self, cancel: Cancel, question: str | None = None) -> None:
        if not self.confirm(question or tr("Go ahead?"), cancel):
            raise Cancelled

    def announce(self, lines: Iterable[object], cancel: Cancel, *, asking: bool, question: str | None = None) -> None:
        """Say what is about to be deleted or undone, and if `asking`, require consent to it."""
        for line in lines:
            self.say(line, prompting=asking)
        if asking:
            self.require_consent(cancel, question)

    @property
    def can_ask(self) -> bool:
        return _person_is_there()

    def ask(self, question: str, cancel: Cancel) -> str:
        _print(f"{question.rstrip()} ", sys.stderr, end="")
        with cancel.interrupting():
            return sys.stdin.readline().strip()

    def typed(self) -> str:
        """Return the last line that has been entered meanwhile, without waiting for one."""
        if sys.platform == "win32":
            import msvcrt

            while msvcrt.kbhit():
                self._keys += msvcrt.getwch()
            *lines, self._keys = self._keys.split("\r")
            return lines[-1].strip() if lines else ""
        line = b""
        with contextlib.suppress(OSError):
            # A job in the background would be stopped for reading.
            while os.tcgetpgrp(0) == os.getpgrp() and select.select([0], [], [], 0)[0] and (more := os.read(0, 4096)):
                line = more
        return os.fsdecode(line).strip()

    def progress(self, progress: Progress) -> None:
        if self.as_json:
            return
        if progress.phase != self._phase:
            self._phase, self._last_figures = progress.phase, time.monotonic()
            self.say(progress.title)
        if progress.note:
            self.say(progress.note, 2)
        elif progress.figures and _is_terminal(sys.stdout):
            self._overwrite_line(f"  {progress.figures}")
        elif progress.figures and time.monotonic() - self._last_figures > _SECONDS_BETWEEN_LOGGED_FIGURES:
            self._last_figures = time.monotonic()
            self.say(progress.figures, 2)

    def status(self, text: object) -> None:
        """Print a line that the next replaces. One that is too long for that is printed to stay."""
        line = printable(str(text))
        if self.as_json or not _is_terminal(sys.stdout):
            return
        if width(line) < shutil.get_terminal_size().columns - 4:
            self._overwrite_line(f"  {line}")
        elif time.monotonic() - self._last_figures > _SECONDS_BETWEEN_LOGGED_FIGURES:
            self._last_figures = time.monotonic()
            self.say(line, 2)

    def _overwrite_line(self, text: str) -> None:
        """Erase the line with spaces, since Windows' older console would print an escape sequence as it is."""
        _print(f"\r{' ' * width(self._open_line)}\r{text}", sys.stdout, end="")
        self._open_line = text

    def _write(self, stream: TextIO, text: object, indent: int, style: str) -> None:
        if self._open_line:
            self._overwrite_line("")
        line, margin = printable(str(text)), " " * indent
        if _is_terminal(stream) and not re.search(r"  \S", line):  # a table's row keeps its columns
            columns = min(shutil.get_terminal_size().columns, 110)
            line = f"\n{margin}".join(wrapped(line, max(columns - indent, 20)))
        if style and self._colour and _is_terminal(stream):
            line = f"\x1b[{_COLOURS[style]}m{line}\x1b[0m"
        _print(margin + line, stream)


def _print(text: str, stream: TextIO, end: str = "\n") -> None:
    encoding = stream.encoding or "ascii"
    if not encoding.lower().startswith("utf"):
        # Windows writes to a pipe in one code page and reads from it in another. They agree on little but ASCII.
        text = text.translate(_PLAIN_PUNCTUATION)
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, end=end, flush=True)
    except OSError as error:
        raise OutputError(error.errno, error.strerror) from error


def _is_terminal(stream: TextIO) -> bool:
    if sys.platform == "win32" and stream.isatty():  # which it also says of NUL
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_uint32())))
    return stream.isatty()


def _person_is_there() -> bool:
    return bool(sys.stdin and _is_terminal(sys.stdin))
