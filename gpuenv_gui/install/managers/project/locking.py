"""What uv and Poetry share in renewing a lock: a copy of the project that holds no code, and its addresses."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpuenv_gui.download.indexes import ca_bundle, connection_for
from gpuenv_gui.download.maker_indexes import makers_of
from gpuenv_gui.download.proxies import child_variables
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.project.edits import Edit, Usage
from gpuenv_gui.install.managers.project.manifests import Manifest, plain_text
from gpuenv_gui.install.managers.project.scopes import Scope
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.plan import IndexOptions, Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe.locks.lock import Lock
from gpuenv_gui.probe.project_files.documents import read_toml

NO_BUILD = "gpuenv-no-build"  # what the tool prints in the place of a build
SECONDS_TO_LOCK = 1800
_POINTING_AT_CODE = ("PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONINSPECT", "VIRTUAL_ENV")


class NoSolution(Failure):
    """The project can't be locked with this change, but perhaps with a narrower one. The text is a clause."""


class CannotLock(Failure):
    """The project can't be locked here, whatever the change. The text is a clause."""


class Release(Record, frozen=True):
    """What a lock holds for one version of a package."""

    place: str | None  # its index, or None for PyPI where the lock does not name that
    hashes: dict[str, str]  # by file name
    is_direct: bool = False  # from a folder, a repository or one file's address


class Locker:
    """Edits a project in memory, and has its tool lock it in the folder `scratch`."""

    can_exclude = False  # a package that another requires

    def __init__(
        self, host: Host, environment: Environment, owner: Owner, options: IndexOptions, scratch: Path
    ) -> None:
        self.host, self.environment, self.owner = host, environment, owner
        self.sources, self.is_offline = connection_for(host, options, environment.prefix), options.offline
        self.scratch, self.root = scratch, Path(owner.folder)
        self.lock_bytes = read_checked(Path(owner.lock)) if owner.lock else b""
        self.old_lock = plain_text(self.lock_bytes)
        self.originals = {Path(owner.manifest): read_checked(Path(owner.manifest))}
        self._base = self.root

    def manifests(self) -> list[Manifest]:
        """Return the files that may be edited, as they are. The project's own comes first."""
        return [Manifest(path, content) for path, content in self.originals.items()]

    def write(self, manifests: Sequence[Manifest], edits: Sequence[Edit], scope: Scope, usage: Usage) -> None:
        raise NotImplementedError

    def lock(self, manifests: Sequence[Manifest], preferred: str) -> str:
        """Return the lock for these files, with the versions of the `preferred` lock wherever they fit."""
        raise NotImplementedError

    def releases(self, lock: Mapping[str, Any]) -> dict[tuple[str, str], Release]:
        """Return what a parsed lock holds, by name and version."""
        raise NotImplementedError

    def read(self, lock: dict[str, Any], manifest: dict[str, Any]) -> Lock:
        raise NotImplementedError

    def pythons(self, lock: Mapping[str, Any]) -> str:
        """Return the specifier of the Pythons that a parsed lock is for."""
        raise NotImplementedError

    def plan_copy(self, paths: Iterable[Path]) -> None:
        """Make room above the project's copy for these files and folders, so that relative paths still hold."""
        self._base = Path(os.path.commonpath([self.root, *paths]))

    def copy_of(self, path: Path) -> Path:
        return self.scratch / "project" / path.relative_to(self._base)

    def put(self, path: Path, text: str) -> None:
        copy = self.copy_of(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)  # never write through a link to the real project
        copy.write_bytes(text.encode())

    def bring(self, path: Path) -> None:
        """Copy a file or a folder of packages, as links where the disk allows."""
        copy = self.copy_of(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            for file in path.rglob("*"):
                if file.name.endswith((".whl", ".tar.gz", ".zip", ".html", ".metadata")) and file.is_file():
                    self.bring(file)
        elif path.is_file() and not copy.exists():
            try:
                copy.symlink_to(path)
            except OSError:
                shutil.copyfile(path, copy)

    def relative(self, paths: Iterable[str | None]) -> Iterator[Path]:
        """Yield those that are relative paths, resolved. An absolute one holds in the copy too."""
        for path in paths:
            if path and "://" not in path and not os.path.isabs(path):
                yield Path(os.path.normpath(self.root / path))

    def variables(self) -> dict[str, str]:
        """Return the user's variables, with the proxy and certificates in use, and none that points Python at code."""
        environ = child_variables(self.host, self.sources)
        environ = {name: value for name, value in environ.items() if name not in _POINTING_AT_CODE}
        if bundle := ca_bundle(self.host, self.sources):
            environ |= {"SSL_CERT_FILE": bundle, "REQUESTS_CA_BUNDLE": bundle}
        return environ

    def mirrors(self, urls: Iterable[str]) -> dict[str, str]:
        """Return the user's mirror of each maker's index among these. Only the copy names it."""
        addresses = tuple(dict.fromkeys(urls))
        makers = makers_of(Proposal(index_urls=addresses), self.sources)
        return {url: maker.url for url, maker in zip(addresses, makers, strict=True) if maker.url != url}

    def is_foreign(self, program: str | Path) -> bool:
        """Tell whether a program is neither the project's nor the environment's, whose code must not run yet."""
        folders = [Path(self.environment.prefix)]
        if not self.host.home.is_relative_to(self.root):
            folders.append(self.root)
        places = (Path(program), Path(os.path.realpath(program)))
        return not any(place.is_relative_to(os.path.realpath(folder)) for folder in folders for place in places)


def read_checked(path: Path) -> bytes:
    """Return a TOML file's bytes. A file that is too large or malformed raises BadInput, which names the line."""
    read_toml(path)
    content = path.read_bytes()
    try:
        content.decode()
    except UnicodeDecodeError:
        raise CannotLock(msg("{path} is not saved as UTF-8", path=path)) from None
    return content


def needs_build(package: str) -> Text:
    return msg("locking would run the build of {package}, which is not done without your consent", package=package)
