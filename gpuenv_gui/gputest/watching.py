"""Watches the GPUs' sensors beside the test."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from gpuenv_gui.gputest.child import OWN_PROCESSES
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.process import Deadline
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import answers, worker_command
from gpuenv_gui.model.errors import Cancelled
from gpuenv_gui.model.sensors import Reading

SILENCE_LIMIT = 30

OnReadings = Callable[[tuple[Reading, ...]], None]


def watch(host: Host, on_readings: OnReadings) -> None:
    """Report readings until cancelled, or until the sensors can't be read."""
    deadline = Deadline(SILENCE_LIMIT)

    def on_line(line: str) -> None:
        for answer in answers(line):
            deadline.renew(SILENCE_LIMIT)
            on_readings(tuple(map(_of_others, msgspec.convert(answer["readings"], list[Reading]))))

    host.run(worker_command("sensors"), deadline, on_line=on_line)


@contextlib.contextmanager
def peaks(host: Host) -> Iterator[list[Reading]]:
    """Yield a list that holds each GPU's highest readings so far."""
    highest: list[Reading] = []
    own = host.without_cache(Cancel())

    def keep(readings: tuple[Reading, ...]) -> None:
        highest[:] = map(_higher, highest or readings, readings)

    def work() -> None:
        with contextlib.suppress(Cancelled):
            watch(own, keep)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield highest
    finally:
        own.cancel.set()
        thread.join()


def _of_others(reading: Reading) -> Reading:
    if reading.processes is None:
        return reading
    return replace(
        reading, processes=tuple(process for process in reading.processes if process.pid not in OWN_PROCESSES)
    )


def _higher(earlier: Reading, now: Reading) -> Reading:
    numbers = {
        name: max(getattr(earlier, name), getattr(now, name), key=lambda value: -math.inf if value is None else value)
        for name in ("load", "memory_used", "celsius", "watts")
    }
    brakes = None if now.brakes is None else tuple(dict.fromkeys((*(earlier.brakes or ()), *now.brakes)))
    return replace(now, **numbers, brakes=brakes)
