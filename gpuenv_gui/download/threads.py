"""Runs requests on daemon threads, which a pool's are not: a silent server must not hold up the program's exit."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import TypeVar

from gpuenv_gui.host.system import Host

T = TypeVar("T")


@contextlib.contextmanager
def started(jobs: Sequence[Callable[[], T]], threads: int) -> Iterator[list[Future[T]]]:
    """Start the jobs in order. Those that have not begun when the block ends never do."""
    futures: list[Future[T]] = [Future() for _ in jobs]
    waiting = deque(zip(jobs, futures, strict=True))

    def work() -> None:
        with contextlib.suppress(IndexError):  # none is left
            while True:
                job, future = waiting.popleft()
                try:
                    future.set_result(job())
                except Exception as error:  # raised again on the caller's thread
                    future.set_exception(error)

    for _ in range(min(threads, len(jobs))):
        threading.Thread(target=work, daemon=True).start()
    try:
        yield futures
    finally:
        waiting.clear()


def run_parallel(host: Host, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Return the jobs' results. An error or a cancel ends the wait at once."""
    with started(jobs, threads=8) as futures:
        pending = set(futures)
        while pending:
            host.cancel.check()
            done, pending = wait(pending, 0.1, FIRST_EXCEPTION)
            for future in done:
                future.result()
    return [future.result() for future in futures]
