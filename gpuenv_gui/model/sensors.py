"""What a GPU's sensors show at one moment. None means that the GPU or its driver does not report it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg

Brake = Literal["power", "heat", "hardware"]


class GpuProcess(Record, frozen=True):
    pid: int
    name: str | None = None
    memory_bytes: int | None = None

    @property
    def title(self) -> Text:
        name = (self.name or "").replace("\\", "/").rpartition("/")[2] or msg("a program")
        if self.memory_bytes is None:
            return msg("{name} (process {pid})", name=name, pid=self.pid)
        return msg("{name} (process {pid}, {size} GiB)", name=name, pid=self.pid, size=_gibibytes(self.memory_bytes))


class Reading(Record, frozen=True):
    name: str
    load: int | None = None  # percent
    memory_used: int | None = None
    memory_total: int | None = None
    celsius: int | None = None
    celsius_limit: int | None = None
    watts: float | None = None
    watts_limit: float | None = None
    brakes: tuple[Brake, ...] | None = None  # what is holding its clock down
    processes: tuple[GpuProcess, ...] | None = None


class Gauge(NamedTuple):
    title: Text
    value: float | None
    top: float | None
    figure: Text


def gauges(reading: Reading) -> list[Gauge]:
    used, total, watts = reading.memory_used, reading.memory_total, reading.watts
    memory = msg("{used} of {total} GiB", used=_gibibytes(used), total=_gibibytes(total))
    all_four = [
        Gauge(msg("Load"), reading.load, 100, msg("{number}%", number=reading.load)),
        Gauge(msg("Memory"), used, total, memory),
        Gauge(msg("Temperature"), reading.celsius, 100, msg("{number} °C", number=reading.celsius)),
        Gauge(msg("Power"), watts, reading.watts_limit, msg("{number} W", number=round(watts or 0))),
    ]
    return [gauge._replace(figure=msg("Not supported")) if gauge.value is None else gauge for gauge in all_four]


def brake_sentences(brakes: Iterable[Brake]) -> list[Text]:
    sentences = {
        "power": msg("The GPU is held to its power limit, which is usual under load."),
        "heat": msg("The GPU slows down because it is hot."),
        "hardware": msg("The GPU's hardware slows it down, for heat or for a weak power supply."),
    }
    return [sentences[brake] for brake in brakes]


def others_heading(reading: Reading) -> Text:
    if reading.processes is None:
        return msg("The driver does not tell who else uses this GPU.")
    return msg("Also using this GPU:") if reading.processes else msg("No other program is seen on this GPU.")


def _gibibytes(size: int | None) -> str:
    """Format a size in the unit in which a card's memory is sold."""
    return f"{(size or 0) / 2**30:.1f}"
