"""The written record of one repair, from which it can be reversed at any point."""

import re
from pathlib import PureWindowsPath
from typing import Literal

from packaging.utils import canonicalize_name

from gpuenv_gui.model.record import Record

State = Literal["staging", "committing", "done", "undoing", "undone", "abandoned"]
UNFINISHED = ("staging", "committing", "undoing")
_PROJECT_FILES = ("pyproject.toml", "uv.toml", "uv.lock", "poetry.lock")


class AddedFile(Record, frozen=True):
    path: str
    size: int
    mtime_ns: int
    sha256: str


class RemovedFolder(Record, frozen=True):
    path: str
    mode: int


class RewrittenFile(Record, frozen=True):
    """One of the project's own files."""

    path: str  # relative to the project's folder
    before_sha256: str
    after_sha256: str
    outside: str | None = None  # the file that it links to, if that lies outside the project

    @property
    def is_lock(self) -> bool:
        return self.path.endswith(".lock")


def is_project_file(name: str) -> bool:
    """Tell whether a repair may rewrite the file that has this path within a project."""
    path = PureWindowsPath(name)  # which knows both separators
    return path.name in _PROJECT_FILES and not path.anchor and ".." not in path.parts and "\0" not in name


class Journal(Record, frozen=True):
    """Paths are relative to `prefix`, but for the project's."""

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
    project_files: tuple[RewrittenFile, ...] = ()
    project_folder: str | None = None  # None also where those files are not to be touched
    depth_in_project: int | None = None  # how many folders down the environment lies, if it lies inside

    @property
    def versions_after(self) -> dict[str, str | None]:
        """Map each package that the repair changed to the version that it left, or to None if it removed it."""
        records = re.findall(r"site-packages/([^/\n-]+)-[^/\n]*\.(?:dist|egg)-info/", "\n".join(self.set_aside))
        versions = dict(item.split("==", 1) for item in self.packages if "==" in item)
        return {**versions, **dict.fromkeys(sorted({*map(canonicalize_name, records)} - versions.keys()))}

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def paths(self) -> list[str]:
        folders = [*self.created_folders, *(folder.path for folder in self.removed_folders)]
        return [*self.set_aside, *(file.path for file in self.added), *folders]
