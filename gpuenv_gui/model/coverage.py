"""What a scan left out."""

from msgspec.structs import replace

from gpuenv_gui.model.record import Record


class Coverage(Record, frozen=True):
    dead_folders: tuple[str, ...] = ()  # they were needed, and did not answer
    unsearched: tuple[str, ...] = ()  # the first few folders that the search for projects had no time for
    unsearched_count: int = 0
    online_only: tuple[str, ...] = ()  # the first few folders that reading would have downloaded
    online_only_count: int = 0
    surplus: int = 0  # environments that were found beyond the most that one scan examines
    default_only: bool = False  # no environment was named, and none was searched for
    frameworks_only: bool = False  # it is from a report of a release that examined no other GPU packages

    @property
    def cut_short(self) -> bool:
        return bool(self.unsearched_count or self.online_only_count or self.surplus)

    def without_examples(self) -> "Coverage":
        """Return the coverage as a report holds it: the examples may be anyone's private folders."""
        return replace(self, unsearched=(), online_only=())
