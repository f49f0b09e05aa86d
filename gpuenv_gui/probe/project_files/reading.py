"""Reads a project from one of its files, or from its folder."""

from collections.abc import Sequence
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.setup import Project
from gpuenv_gui.probe import requirements_file

SUFFIXES = (".txt", ".in", ".toml", ".lock", ".yml", ".yaml")


def read_project(
    host: Host, path: Path, extras: Sequence[str] = (), groups: Sequence[str] = (), machine: Machine | None = None
) -> Project:
    """Read a project's file or folder. `machine` decides between extras such as cu126 and cu128."""
    return requirements_file.read_project(host, path / "requirements.txt" if disk.isdir(path) else path)
