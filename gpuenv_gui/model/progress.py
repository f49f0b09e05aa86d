"""How far an operation has got."""

from collections.abc import Callable
from typing import Literal

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg, size_text

Phase = Literal["download", "stage", "preview", "commit", "verify", "copy", "create", "build", "read", "import"]
Origin = Literal["pypi", "pytorch", "conda", "other"]  # which mirrors have the same files


class Progress(Record, frozen=True):
    phase: Phase
    done: int = 0  # bytes, or modules while importing
    total: int | None = None
    bytes_per_second: float | None = None
    note: Text | None = None  # a line for the log
    slow: Origin | None = None  # set while a download crawls or keeps breaking off

    @property
    def title(self) -> Text:
        return {
            "download": msg("Downloading"),
            "stage": msg("Unpacking"),
            "preview": msg("Checking the new files"),
            "commit": msg("Moving files into place"),
            "verify": msg("Checking the result"),
            "copy": msg("Copying into the pack"),
            "create": msg("Making the environment"),
            "build": msg("Building packages from their source"),
            "read": msg("Reading the log"),
            "import": msg("Importing packages, to see that they load"),
        }[self.phase]

    @property
    def figures(self) -> Text | None:
        if self.phase == "import":
            return msg("{done} of {total}", done=self.done, total=self.total)
        if not self.done:
            return None
        done = size_text(self.done)
        if not self.total and self.bytes_per_second:
            return msg("{done} so far, at {speed}/s", done=done, speed=size_text(self.bytes_per_second))
        if not self.total:
            return msg("{done} so far", done=done)
        total = size_text(self.total)
        if not self.bytes_per_second:
            return msg("{done} of {total}", done=done, total=total)
        minutes, seconds = divmod(round(max(self.total - self.done, 0) / self.bytes_per_second), 60)
        hours, minutes = divmod(minutes, 60)
        return msg(
            "{done} of {total} at {speed}/s, about {left} left",
            done=done,
            total=total,
            speed=size_text(self.bytes_per_second),
            left=f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}",
        )


OnProgress = Callable[[Progress], None]
