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
from gpuenv_gui.host.crashes import crash_cause, is_crash
from gpuenv_gui.host.inherited import user_environment as user_environment
from gpuenv_gui.model.encoding import decode_text
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg

if sys.platform == "win32":
    from gpuenv_gui.host import job_object

_SECONDS_TO_DIE = 2
_TICK = 0.02
_KEPT_LINES = 50_000
_LONGEST_LINE = 1 << 20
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
        """Why it is not `ok`, as a clause."""
        if self.status == "timed-out":
            return msg("it did not answer in time")
        if self.status == "crashed":
            return msg("it crashed ({cause})", cause=crash_cause(self.code or 0))
        lines = self.stderr.strip().splitlines()
        if self.status == "not-started":
            return msg("it could not be started ({cause})", cause=self.stderr)
        if lines:
            return msg("it ended with “{line}”", line=lines[-1][:300])
        return msg("it ended with exit code {code}", code=self.code)


class Deadline:
    """A time limit that may be set afresh while the process runs."""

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
    stdout: deque[str] = deque(maxlen=_KEPT_LINES)
    stderr: deque[str] = deque(maxlen=_KEPT_LINES)
    readers = [
        threading.Thread(target=_drain, args=arguments, daemon=True)
        for arguments in ((child.stdout, stdout, on_line), (child.stderr, stderr, None))
    ]
    with _with_descendants(child, seconds_to_die):
        for reader in readers:
            reader.start()
        code = _wait(child, timeout if isinstance(timeout, Deadline) else Deadline(timeout), cancel, readers[0])
    if child.returncode is not None:  # one that can't be killed keeps its pipes open
        for reader in readers:
            reader.join(2)
    status: Literal["exited", "crashed", "timed-out"]
    status = "timed-out" if code is None else "crashed" if is_crash(code) else "exited"
    return Outcome(status, code, "".join(stdout.copy()), "".join(stderr.copy()))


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
    """On Windows children inherit the bundle's DLL folder, a process-wide setting outside the environment."""
    if sys.platform == "win32" and hasattr(sys, "_MEIPASS"):
        with _spawning:
            ctypes.windll.kernel32.SetDllDirectoryW(None)
            try:
                yield
            finally:
                ctypes.windll.kernel32.SetDllDirectoryW(sys._MEIPASS)
    else:
        yield


def _drain(stream: IO[bytes], lines: deque[str], on_line: Callable[[str], None] | None) -> None:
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
    """The end of its output wakes us at once, where waiting for the process itself would poll."""
    while not deadline.passed:
        if cancel:
            cancel.check()
        reader.join(_TICK)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.wait(0 if reader.is_alive() else _TICK)
    return None


@contextlib.contextmanager
def _with_descendants(child: subprocess.Popen[bytes], seconds_to_die: float) -> Iterator[None]:
    """Ends them all on leaving. On Windows even a virtual environment's python.exe is a parent of the real one."""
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
