"""The written record of one repair, from which it can be reversed at any point."""

from typing import Literal

from gpuenv_gui.model.record import Record

State = Literal["staging", "committing", "done", "undoing", "undone", "abandoned"]
UNFINISHED = ("staging", "committing", "undoing")


class AddedFile(Record, frozen=True):
    path: str
    size: int
    mtime_ns: int
    sha256: str


class RemovedFolder(Record, frozen=True):
    path: str
    mode: int


class Journal(Record, frozen=True):
    """Paths are relative to `prefix`."""

    id: str
    prefix: str
    python: str
    created: str
    state: State
    packages: tuple[str, ...] = ()  # name==version, put in by this repair
    installed_before: dict[str, str] = {}  # noqa: RUF012 - msgspec copies mutable defaults
    set_aside: tuple[str, ...] = ()
    added: tuple[AddedFile, ...] = ()
    created_folders: tuple[str, ...] = ()
    removed_folders: tuple[RemovedFolder, ...] = ()
    private_packages: tuple[str, ...] = ()  # name==version, unpacked for a hook alone

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def paths(self) -> list[str]:
        folders = [*self.created_folders, *(folder.path for folder in self.removed_folders)]
        return [*self.set_aside, *(file.path for file in self.added), *folders]
