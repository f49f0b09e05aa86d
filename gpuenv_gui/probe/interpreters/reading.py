"""Reads an interpreter's facts. Only a wrapper that the user chose is ever run, and only to learn what it starts."""

import os
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import MARKER, merged_answers
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.discovery.prefixes import is_named_like_python
from gpuenv_gui.probe.interpreters import posix, windows
from gpuenv_gui.probe.interpreters.common import Interpreter, Unrecognized, Unusable
from gpuenv_gui.probe.programs import is_on_path

_TIME_LIMIT = 30
_ASK = (
    "import json, sys; from os.path import realpath;"
    "paths = dict(executable=sys.executable, program=realpath('/proc/self/exe'));"
    f"print(chr(10) + {MARKER!r} + json.dumps(paths))"
)


def read_interpreter(host: Host, python: str) -> Interpreter:
    """Describe the interpreter, or raise Unusable. `host` must not have this environment activated."""
    try:
        return _from_files(host, python)
    except Unrecognized:
        if not is_on_path(host, python):
            raise
    return _from_files(host, *_started_by(host, python))


def behind_named_wrapper(host: Host, given: str, python: str) -> str:
    """Return the interpreter that `python` starts, if it is a wrapper and the user gave its own path; else `python`.

    `given` is what the user typed, and `python` what that stands for. Raises BadInput if it starts no Python.
    """
    if os.path.abspath(os.path.expanduser(given.strip(' "'))) not in (python, python.removesuffix(".exe")):
        return python
    try:
        _from_files(host, python)
    except Unrecognized:
        try:
            # One on PATH can be asked at each reading, so it is kept, with any variables that it sets.
            return python if is_on_path(host, python) else _started_by(host, python)[0]
        except Unusable as unusable:
            raise BadInput(Environment(python, not_checked=unusable.reason).why_not_checked) from None
    except Unusable:
        pass  # the reading that follows says why
    return python


def _from_files(host: Host, python: str, program: Path | None = None) -> Interpreter:
    path = Path(os.path.abspath(python))
    if host.system == "windows":
        return windows.read_interpreter(host, path)
    return posix.read_interpreter(host, path, program)


def _started_by(host: Host, wrapper: str) -> tuple[str, Path | None]:
    """Return the interpreter's sys.executable, and on Linux the program that really runs."""
    outcome = host.run([wrapper, "-I", "-S", "-B", "-c", _ASK], _TIME_LIMIT)
    answer = merged_answers(outcome.stdout)
    python, program = answer.get("executable"), str(answer.get("program"))
    if "Unknown option: -I" in outcome.stderr:
        raise Unusable(msg("it is older than Python 3.6"))
    if not isinstance(python, str):
        raise Unusable(msg("it did not answer as Python does") if outcome.ok else outcome.problem)
    if not disk.lexists(python):
        raise Unusable(msg("it starts a Python that is in a container or on another computer ({path})", path=python))
    return python, Path(program) if is_named_like_python(Path(program)) and disk.isfile(program) else None
