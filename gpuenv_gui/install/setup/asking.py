"""Asks the index as plain uv would, source packages included, and runs none of their code."""

import contextlib
import itertools
import zipfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.lookups import links_on
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pylock import ONLY_WHEELS, WITH_SOURCE, LockedPackage, NeedsBuild, lock
from gpuenv_gui.install.resolve import Resolution, resolve
from gpuenv_gui.install.setup.source_archives import read_source
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import DownloadFailure, Unsatisfiable
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Proposal, Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import Forbidden
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.setup.stacks import Stack

NO_SOLUTION = (Unsatisfiable, Forbidden)
_MOST_SOURCE_RELEASES = 60
_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class Stub(Record, frozen=True):
    """A release's metadata alone. It is given to uv as a wheel, so that uv need not build the release to read it."""

    name: str
    version: str
    requires: tuple[str, ...] = ()
    archive: Wheel | None = None


class Solution(Record, frozen=True):
    packages: dict[str, LockedPackage]
    source: tuple[Stub, ...] = ()  # those without a wheel
    without_wheel: dict[str, str] = {}  # noqa: RUF012 - newer releases that were passed over for one that has a wheel

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    def is_compiled(self, name: str) -> bool:
        wheels = [file.filename for file in self.packages[name].files if file.filename.endswith(".whl")]
        return bool(wheels) and not any(wheel.endswith("-any.whl") for wheel in wheels)


class Asker:
    """All questions of one plan go through this, and share `folder` and the resolver's cache in it."""

    def __init__(self, host: Host, machine: Machine, sources: Sources, folder: Path) -> None:
        self.host, self.machine, self._folder = host, machine, folder
        self.sources = replace(sources, cache=str(folder / "cache"))
        self._numbers = itertools.count()
        self._stubs: dict[tuple[str, str], Stub] = {}
        self._needed: dict[str, list[Stub]] = {}  # by Python version

    @property
    def is_online(self) -> bool:
        return bool(self.sources.index_url)

    def solve(self, stack: Stack, proposal: Proposal, wheels_of: Collection[str] = ()) -> Solution:
        """Return what uv picks. `wheels_of` are never taken as source, and neither is a framework.

        A compiled release that has wheels only for other computers gives way to an older one that has a wheel, if no
        other package must go back for that.
        """
        binary = {*wheels_of, *_framework_packages()}
        solution = self._solve(stack, proposal, binary)
        for stub in solution.source:
            if stub not in solution.source or not self._has_wheels_elsewhere(stub):
                continue
            others = (f"{name}>={v.partition('+')[0]}" for name, v in solution.versions.items() if name != stub.name)
            held = replace(proposal, constraints=(*proposal.constraints, *others))
            with contextlib.suppress(*NO_SOLUTION):
                older = self._solve(stack, held, {*binary, stub.name})
                solution = replace(older, without_wheel={**solution.without_wheel, stub.name: stub.version})
                binary.add(stub.name)
        return solution

    def alone(self, stack: Stack, lines: Sequence[str]) -> dict[str, LockedPackage]:
        """Return the newest release that each line allows for this Python, whatever it requires."""
        packages = self.lock(stack, Proposal(tuple(lines)), (*WITH_SOURCE, "--no-deps"))
        return {package.name: package for package in packages}

    def lock(
        self, stack: Stack, proposal: Proposal, options: Sequence[str] = ONLY_WHEELS, stubs: Iterable[Stub] = ()
    ) -> list[LockedPackage]:
        environment, target = self.interpreter(stack)
        return lock(self.host, environment, proposal, self._with_stubs(stubs), target, options)

    def resolve(self, stack: Stack, proposal: Proposal, stubs: Iterable[Stub] = ()) -> Resolution:
        environment, target = self.interpreter(stack)
        return resolve(self.host, environment, proposal, self._with_stubs(stubs), target)

    def interpreter(self, stack: Stack) -> tuple[Environment, Target | None]:
        if stack.base:
            markers = markers_of(target_on(self.machine, stack.base.version))
            return Environment(stack.base.path, python_version=stack.base.version, markers=markers), None
        # conda-forge gives the last release of a series, whichever that is.
        return Environment(""), target_on(self.machine, f"{stack.python_version}.99")

    def _solve(self, stack: Stack, proposal: Proposal, binary: Collection[str]) -> Solution:
        options = (*WITH_SOURCE, *(f"--only-binary={name}" for name in sorted(binary)))
        needed = self._needed.setdefault(stack.python_version, [])
        for _ in range(_MOST_SOURCE_RELEASES):
            stubs = [stub for stub in needed if stub.name not in binary]
            try:
                packages = {package.name: package for package in self.lock(stack, proposal, options, stubs)}
            except NeedsBuild as build:
                unread = list(self.alone(stack, [f"{build.name}=={build.version}"]).values())
            else:
                unread = [package for package in packages.values() if not has_wheel(package)]
                if not unread:
                    used = (stub for stub in stubs if stub.name in packages)
                    return Solution(packages, tuple(s for s in used if s.version == packages[s.name].version))
            new = [stub for stub in map(self._stub, unread) if stub not in needed]
            if not new:
                break
            needed += new
        names = ", ".join(package.name for package in unread)
        raise Unsatisfiable(msg("What {packages} requires can't be told without building it.", packages=names))

    def _stub(self, package: LockedPackage) -> Stub:
        key = (package.name, package.version)
        if key not in self._stubs:
            archive = package.files[-1]
            facts = read_source(self.host, archive, self.sources)
            requires = (*facts.requires, *[EXTENDED_FRAMEWORK] * facts.needs_framework)
            self._stubs[key] = Stub(*key, requires, archive)
        return self._stubs[key]

    def _has_wheels_elsewhere(self, stub: Stub) -> bool:
        if not self.sources.index_url:
            return True  # a wheel in the folder was put there to be used
        try:
            files = links_on(self.host, f"{self.sources.index_url.rstrip('/')}/{stub.name}/", self.sources, "pypi")
        except DownloadFailure:
            return False
        for file in files:
            with contextlib.suppress(InvalidWheelFilename):
                if str(parse_wheel_filename(file)[1]) == stub.version:
                    return True
        return False

    def _with_stubs(self, stubs: Iterable[Stub]) -> Sources:
        folder = self._folder / f"stubs-{next(self._numbers)}"
        for stub in stubs:
            folder.mkdir(exist_ok=True)
            stem = f"{stub.name.replace('-', '_')}-{stub.version}"
            lines = ["Metadata-Version: 2.1", f"Name: {stub.name}", f"Version: {stub.version}"]
            lines += [f"Requires-Dist: {line}" for line in stub.requires]
            with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
                for file, text in {"METADATA": "\n".join(lines), "WHEEL": _WHEEL, "RECORD": ""}.items():
                    wheel.writestr(f"{stem}.dist-info/{file}", text)
        links = (*self.sources.find_links, str(folder)) if folder.exists() else self.sources.find_links
        return replace(self.sources, find_links=links)


def has_wheel(package: LockedPackage) -> bool:
    return any(file.filename.endswith(".whl") for file in package.files)


def _framework_packages() -> set[str]:
    names = {build.package for entry in entries() for build in builds_of(entry.name)}
    return names | {name for entry in entries() for name in (*entry.companions, *entry.pinned_by_build)}
