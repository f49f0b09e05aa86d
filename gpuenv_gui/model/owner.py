"""The project whose own tool installs an environment's packages."""

from typing import Literal

from gpuenv_gui.model.record import Record

Tool = Literal["uv", "poetry", "pdm", "pixi", "pipenv", "requirements"]
TOOL_TITLES: dict[Tool, str] = {
    "uv": "uv",
    "poetry": "Poetry",
    "pdm": "PDM",
    "pixi": "pixi",
    "pipenv": "Pipenv",
    "requirements": "pip",
}


class SyncChange(Record, frozen=True):
    """A package that the lock has otherwise than the environment."""

    name: str
    installed: str | None  # None if a sync adds it
    locked: str | None  # None if an exact sync removes it
    variant: str = ""  # such as cpu or cu126, where the locked version or its index's address tells
    is_source: bool = False  # the lock has no wheel of it


class Owner(Record, frozen=True):
    tool: Tool
    folder: str  # the project's; for a uv workspace, its root
    manifest: str  # the file in which the user lists packages, such as pyproject.toml
    lock: str | None = None  # always there for uv, and for Poetry unless the environment lies in its cache
    sync_changes: tuple[SyncChange, ...] = ()  # of the packages that bear on the GPU, while one is a CUDA build
    is_lock_unread: bool = False

    @property
    def title(self) -> str:
        return TOOL_TITLES[self.tool]
