"""Tells which package each file of an environment belongs to."""

import os
from collections import defaultdict
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuenv_gui.host.files import files_under, is_file_or_link
from gpuenv_gui.install.managers import managers_of
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.probe.packages import package_records, recorded_files


class Ownership:
    """Paths are absolute, with links among their folders resolved: lib64 is often a link to lib."""

    def __init__(self, environment: Environment) -> None:
        self._real_folder = cache(os.path.realpath)
        self.pip: dict[Path, set[str]] = defaultdict(set)
        for info in package_records(environment.site):
            package = canonicalize_name(info.stem.partition("-")[0])
            for path in [path for path, _ in recorded_files(info)] + [str(path) for path in files_under(info)]:
                self.pip[self.real(path)].add(package)
        self.managed = {manager: manager.owned_files(environment) for manager in managers_of(environment)}

    def only_of(self, packages: set[str]) -> set[Path]:
        """Return the files that belong to these packages and to no other."""
        return {path for path, names in self.pip.items() if names <= packages and is_file_or_link(path)}

    def real(self, path: str | Path) -> Path:
        folder, name = os.path.split(path)
        return Path(self._real_folder(folder), name)
