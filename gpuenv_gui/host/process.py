"""The one launcher of child processes. It is safe in a frozen program, and leaves no process behind."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Literal

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.model.encoding import decode_text
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg, verbatim

if sys.platform == "win32":
    from gpuenv_gui.host import job_object

_SECONDS_TO_DIE = 2
_POLL_SECONDS = 0.02
_KEPT_LINES = 50_000
_LONGEST_LINE = 1 << 20
_BREAKPOINT, _UNCAUGHT_CPP_EXCEPTION = 0x80000003, 0xE06D7363
_BUNDLE_SEARCH_PATHS = ("PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH")
_spawning = threading.Lock()


class Outcome(Record, frozen=True):
    status: Literal["exited", "crashed", "timed-out", "not-started"]
    code: int | None = None
    stdout: str = ""
    stderr: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "exited" and self.code == 0

    @property
    def problem(self) -> Text:
        """Say why the outcome is not `ok`, as a clause."""
        if self.status == "timed-out":
            return msg("it did not answer in time")
        if self.status == "crashed":
            return msg("it crashed ({cause})", cause=crash_cause(self.code or 0))
        if self.status == "not-started":
            return msg("it could not be started ({cause})", cause=self.stderr)
        if lines := self.stderr.strip().splitlines():
            return msg("it ended with “{line}”", line=lines[-1][:300])
        return msg("it ended with exit code {code}", code=self.code)


def is_crash(code: int) -> bool:
    """Return whether the exit code is a signal's number, negated, or one of Windows' error statuses."""
    return code < 0 or code >> 28 == 0xC or code in (_BREAKPOINT, _UNCAUGHT_CPP_EXCEPTION)


def crash_cause(code: int) -> Text:
    if code < 0:
        return verbatim(signal.strsignal(-code) or str(-code))
    meaning = {
        0xC0000005: msg("access violation"),
        0xC0000017: msg("out of memory"),
        0xC000001D: msg("this processor lacks an instruction that it uses"),
        0xC000007B: msg("a DLL is damaged, or made for another kind of processor"),
        0xC00000FD: msg("stack overflow"),
        0xC000012D: msg("memory and the page file are full"),
        0xC0000135: msg("a DLL that it needs was not found"),
        0xC0000139: msg("a DLL lacks a function that it needs"),
        0xC0000142: msg("a DLL failed to start"),
        0xC0000409: msg("it aborted"),
    }.get(code)
    status = f"0x{code:08X}"
    return msg("{status}: {meaning}", status=status, meaning=meaning) if meaning else verbatim(status)


def user_environment() -> dict[str, str]:
    """Return the variables as the user set them, without what a frozen program's loader added."""
    environ = dict(os.environ)
    bundle = getattr(sys, "_MEIPASS", None)
    if bundle is None:
        return environ
    environ.pop("LD_LIBRARY_PATH", None)
    if (original := environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
        environ["LD_LIBRARY_PATH"] = original
    for name in _BUNDLE_SEARCH_PATHS:
        entries = environ.pop(name, "").split(os.pathsep)
        kept = os.pathsep.join(entry for entry in entries if not (entry + os.sep).startswith(bundle + os.sep))
        if kept:
            environ[name] = kept
    return {name: value for name, value in environ.items() if not name.startswith("_PYI_")}


class Deadline:
    """A time limit that may be restarted while the process runs."""

    def __init__(self, seconds: float) -> None:
        self.renew(seconds)

    def renew(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._at


def run(
    command: Sequence[str],
    *,
    environ: Mapping[str, str],
    timeout: float | Deadline,
    cancel: Cancel | None = None,
    on_line: Callable[[str], None] | None = None,
    seconds_to_die: float = _SECONDS_TO_DIE,
) -> Outcome:
    """Run to the end or the time limit. `on_line` gets each line of stdout, on another thread."""
    if cancel:
        cancel.check()
    try:
        child = _spawn(command, environ)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)  # Windows leaves %1 where the file's name belongs
        return Outcome("not-started", stderr=cause.replace("%1", os.path.basename(command[0])).rstrip("."))
    stdout, stderr = deque[str](maxlen=_KEPT_LINES), deque[str](maxlen=_KEPT_LINES)
    readers = [
        threading.Thread(target=_read_lines, args=arguments, daemon=True)
        for arguments in ((child.stdout, stdout, on_line), (child.stderr, stderr, None))
    ]
    with _killing_descendants(child, seconds_to_die):
        for reader in readers:
            reader.start()
        code = _wait(child, timeout if isinstance(timeout, Deadline) else Deadline(timeout), cancel, readers[0])
    if child.returncode is not None:  # one that can't be killed keeps its pipes open
        for reader in readers:
            reader.join(2)
    output = "".join(stdout.copy()), "".join(stderr.copy())
    if code is None:
        return Outcome("timed-out", None, *output)
    return Outcome("crashed" if is_crash(code) else "exited", code, *output)


def _spawn(command: Sequence[str], environ: Mapping[str, str]) -> subprocess.Popen[bytes]:
    flags = 0
    if sys.platform == "win32":
        job_object.forbid_error_dialogs()
        flags = subprocess.CREATE_NO_WINDOW | job_object.CREATE_SUSPENDED
    with _without_bundle_dlls():
        return subprocess.Popen(
            command,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=flags,
        )


@contextlib.contextmanager
def _without_bundle_dlls() -> Iterator[None]:
    """Keep children from inheriting the bundle's DLL folder, which on Windows is a setting of the whole process."""
    if sys.platform == "win32" and hasattr(sys, "_MEIPASS"):
        with _spawning:
            ctypes.windll.kernel32.SetDllDirectoryW(None)
            try:
                yield
            finally:
                ctypes.windll.kernel32.SetDllDirectoryW(sys._MEIPASS)
    else:
        yield


def _read_lines(stream: IO[bytes], lines: deque[str], on_line: Callable[[str], None] | None) -> None:
    with stream:
        while raw := stream.readline(_LONGEST_LINE):
            # On Windows uv writes UTF-8, while Python and NVIDIA's tools write the system's code page.
            line = decode_text(raw).replace("\r\n", "\n") if sys.platform == "win32" else raw.decode(errors="replace")
            lines.append(line)
            if on_line:
                on_line(line)


def _wait(
    child: subprocess.Popen[bytes], deadline: Deadline, cancel: Cancel | None, reader: threading.Thread
) -> int | None:
    """Return the exit code, or None at the deadline. Unlike the child's exit, its output's end needs no polling."""
    while not deadline.passed:
        if cancel:
            cancel.check()
        reader.join(_POLL_SECONDS)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.wait(0 if reader.is_alive() else _POLL_SECONDS)
    return None


@contextlib.contextmanager
def _killing_descendants(child: subprocess.Popen[bytes], seconds_to_die: float) -> Iterator[None]:
    """End the child and all that it started. On Windows even a venv's python.exe is a parent of the real one."""
    if sys.platform == "win32":
        job = job_object.Job()
    try:
        if sys.platform == "win32":
            job.adopt_and_resume(child.pid)
        yield
    finally:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                job.end(seconds_to_die)
                child.kill()  # in case it could not be put in the job
            else:
                os.killpg(child.pid, signal.SIGKILL)
        # A process stuck inside a kernel driver can't be killed, and must not hold us up.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(seconds_to_die)
