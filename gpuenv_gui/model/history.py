"""Earlier repairs, and the space that they and their downloads take."""

from typing import Literal

from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text

Standing = Literal["done", "running", "interrupted", "undone", "abandoned", "gone", "reverted", "partly-reverted"]
FINISHED: tuple[Standing, ...] = ("done", "reverted", "partly-reverted")  # and not taken back by an undo


class Repair(Record, frozen=True):
    journal: Journal
    standing: Standing
    backup_bytes: int = 0
    has_backup: bool = False  # one that may be cleared, which that of an interrupted repair may not
    refusal: Text | None = None  # why a repair that is in place can't be undone now
    since: tuple[Text, ...] = ()  # what has become of its changes
    can_undo_env_only: bool = False  # nothing but the project's files is in the way

    @property
    def in_place(self) -> bool:
        return self.standing in (*FINISHED, "interrupted")

    @property
    def can_undo(self) -> bool:
        return self.in_place and self.refusal is None


class History(Record, frozen=True):
    repairs: tuple[Repair, ...]  # by environment, newest first
    download_folder: str
    download_bytes: int
    unreadable: tuple[Text, ...] = ()  # why an environment's repairs are missing

    @property
    def backups(self) -> list[Repair]:
        return [repair for repair in self.repairs if repair.has_backup]

    @property
    def backup_bytes(self) -> int:
        return sum(backup.backup_bytes for backup in self.backups)

    @property
    def given_up(self) -> list[Repair]:
        """Return the repairs that clearing the backups makes final. Undoing goes in order, so earlier ones count."""
        final = [backup.journal for backup in self.backups if backup.standing in FINISHED]
        return [
            repair
            for repair in self.repairs
            if repair.standing in FINISHED
            and any(repair.journal.prefix == later.prefix and repair.journal.id <= later.id for later in final)
        ]
