"""What all the packages of one environment share. Each part is worked out when the first of them needs it."""

import os
from functools import cache, cached_property

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.dependents import Dependencies, name_in
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.probe.binaries.files import installed_files
from gpuenv_gui.probe.binaries.inventory import Inventory
from gpuenv_gui.probe.package_probe import probe_of


class Surroundings:
    def __init__(self, host: Host, environment: Environment) -> None:
        self.host, self.environment = host, environment
        self.inventory = Inventory()
        self.files_of = cache(installed_files)
        # The one that packages are compiled against.
        self.framework: Framework | None = next(
            (framework for framework in environment.frameworks if framework.name == EXTENDED_FRAMEWORK), None
        )

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.environment)

    @cached_property
    def after_framework(self) -> Loader | None:
        """A process that has imported the framework, or None if that is absent or can't be followed."""
        follow = probe_of(EXTENDED_FRAMEWORK).imported
        if self.framework is None or follow is None:
            return None
        try:
            return follow(self.host, self.environment, self.framework)
        except (OSError, DamagedBinary):
            return None

    def asking_for(self, name: str) -> list[Distribution]:
        """Return the installed packages that require this one, if only in an extra."""
        return [other for other in self.environment.distributions if name in map(name_in, other.requires)]

    def copies_of(self, library: str) -> list[tuple[str, str]]:
        """Return each installed package that has a file of this name, with its path."""
        return [copy for copy in self._by_name.get(library.lower(), ()) if disk.isfile(copy[1])]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for distribution in self.environment.distributions:
            for path in self.files_of(distribution).binaries:
                found.setdefault(os.path.basename(path).lower(), []).append((distribution.name, path))
        return found
