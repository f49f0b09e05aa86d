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


class Owner(Record, frozen=True):
    tool: Tool
    folder: str  # the project's; for a uv workspace, its root
    manifest: str  # the file in which the user lists packages, such as pyproject.toml
    lock: str | None = None  # always there for uv, and for Poetry unless the environment lies in its cache

    @property
    def title(self) -> str:
        return TOOL_TITLES[self.tool]
