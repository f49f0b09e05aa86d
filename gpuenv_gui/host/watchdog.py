"""Keeps work that only reads from hanging in a file call, which neither a signal nor another thread can interrupt."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

from gpuenv_gui.host import disk, mount_worker, mounts
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.model.errors import Cancelled

T = TypeVar("T")
_POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 2  # for cancelled work to end its child processes

_left_behind: list[Future[Any]] = []
_stalls: list[str] = []


def watched(work: Callable[[], T], cancel: Cancel) -> T:
    """Run the work on another thread, and leave that thread behind if it is stuck.

    When a file call stalls although its mount was not known to be dead, the work starts again without that folder.
    """
    while True:
        stalls, running = len(_stalls), _in_background(work)
        while len(_stalls) == stalls:
            if wait([running], _POLL_SECONDS).done:
                return running.result()
            if cancel.is_set() and not wait([running], _SECONDS_TO_STOP).done:
                _left_behind.append(running)
                raise Cancelled
            _notice_stall(cancel)
        _left_behind.append(running)


def exit_if_stuck(code: int) -> int:
    """End the process now if a thread was left behind, since Python would wait for it. Otherwise return the code."""
    if not all(future.done() for future in _left_behind):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        os._exit(code)
    return code


def _in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _notice_stall(cancel: Cancel) -> None:
    for thread, call in disk.slow_calls(mounts.TIMEOUT).items():
        path = Path(os.path.abspath(call[0]))
        folder = next((str(above) for above in reversed(path.parents) if _hangs(str(above), cancel)), str(path))
        if disk.slow_calls(0).get(thread) == call and not cancel.is_set():  # else a disk was only spinning up
            disk.give_up_on(folder)
            _stalls.append(folder)
        return


def _hangs(folder: str, cancel: Cancel) -> bool:
    asking = _in_background(lambda: mount_worker.answers(folder))
    polls = range(round(mounts.TIMEOUT / _POLL_SECONDS))
    return not any(cancel.is_set() or wait([asking], _POLL_SECONDS).done for _ in polls)
