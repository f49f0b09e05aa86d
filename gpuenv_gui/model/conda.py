"""conda's packages, and a change to them that is made in a clone."""

from collections.abc import Iterator

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg


class CondaPackage(Record, frozen=True):
    """The fields are named as in conda's own records."""

    name: str
    version: str = ""
    build: str = ""
    build_number: int = 0
    depends: tuple[str, ...] = ()
    url: str | None = None
    fn: str | None = None
    md5: str | None = None
    sha256: str | None = None
    size: int | None = None

    @property
    def record(self) -> str:
        """The name of its file in conda-meta, without .json."""
        return f"{self.name}-{self.version}-{self.build}"

    @property
    def spec(self) -> str:
        return f"{self.name}={self.version}={self.build}"

    @property
    def release(self) -> str:
        return f"{self.version} ({self.build})"

    @property
    def dependencies(self) -> list[str]:
        return [line.split()[0] for line in self.depends if line.strip()]


class CondaChange(Record, frozen=True):
    before: CondaPackage | None
    after: CondaPackage | None
    is_cached: bool = False  # conda has the new package already
    pip_version: str | None = None  # of pip's copy, which makes way for it

    @property
    def name(self) -> str:
        return next(package.name for package in (self.after, self.before) if package)

    @property
    def old_version(self) -> str | None:
        return self.before.version if self.before else self.pip_version

    @property
    def step(self) -> tuple[str, Text]:
        name, old = self.name, self.before.release if self.before else self.pip_version
        if self.after is None:
            return "remove", msg("Remove {name} {version}", name=name, version=old)
        if old is None:
            return "install", msg("Add {name} {version}", name=name, version=self.after.version)
        if old == self.after.release:
            return "replace", msg("Reinstall {name} {version}", name=name, version=self.after.version)
        return "replace", msg("Replace {name} {old} with {version}", name=name, old=old, version=self.after.release)


class CondaClone(Record, frozen=True):
    folder: str
    python: str  # the clone's
    program: str  # the user's conda, mamba or micromamba
    changes: tuple[CondaChange, ...]  # in the order in which they are linked
    specs: tuple[str, ...]  # what conda was asked for
    in_place: tuple[str, ...]  # the commands that make the same change in the original
    activate: str  # the command
    remove: str  # the command
    caches: tuple[str, ...] = ()  # the program's folders of packages
    copied_bytes: int = 0  # what the clone can't share with conda's cache
    records: tuple[str, ...] = ()  # the original's, when this was planned
    is_partial: bool = False  # it clears the way for wheels, which a repair of the clone then installs

    @property
    def removed(self) -> list[str]:
        return sorted(change.name for change in self.changes if change.after is None)

    @property
    def new_packages(self) -> list[CondaPackage]:
        return [change.after for change in self.changes if change.after]

    @property
    def to_download(self) -> list[CondaPackage]:
        return [change.after for change in self.changes if change.after and not change.is_cached]

    @property
    def download_bytes(self) -> int | None:
        sizes = [package.size for package in self.to_download]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def disk_bytes(self) -> int:
        """Estimate the clone's size: conda's CUDA packages grow to about twice their archives."""
        return self.copied_bytes + 2 * sum(package.size or 0 for package in self.to_download)

    @property
    def steps(self) -> Iterator[tuple[str, Text]]:
        """Yield each step's kind and title, with what is there already before what is added."""
        yield "clone", msg("Copy the environment to {path}, and make these changes there", path=self.folder)
        for change in sorted(self.changes, key=lambda change: (change.old_version is None, change.name)):
            yield change.step
