"""Finds the project and the tool that own an environment, by reading files."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.probe.discovery import managers
from gpuenv_gui.probe.discovery.prefixes import read_pyvenv_cfg
from gpuenv_gui.probe.packages import import_path
from gpuenv_gui.probe.settings_files import dig, read_toml

_SEEDS = ("pip", "setuptools", "wheel")  # whatever makes an environment puts these in
_IN_POETRYS_CACHE = re.compile(r"(?P<name>.+)-(?P<digest>[\w-]{8})-py\d+\.\d+t?")


def find_owner(host: Host, environment: Environment) -> Owner | None:
    if environment.kind == "system":
        return None
    return _Search(host, environment).run()


class _Search:
    def __init__(self, host: Host, environment: Environment) -> None:
        self._host = host
        self._environment = environment
        self._prefix = Path(environment.prefix)
        self._key = real_key(self._prefix)
        self._cached = _IN_POETRYS_CACHE.fullmatch(self._prefix.name)

    def run(self) -> Owner | None:
        if pixi := self._pixi():
            return pixi
        for folder in dict.fromkeys(self._candidates()):
            owners = [owner for ask in (self._uv, self._poetry, self._pdm, self._pipenv) if (owner := ask(folder))]
            if len(owners) > 1:  # a project that has changed its tool often keeps the old lock
                return max(owners, key=lambda owner: self._installers[owner.tool])
            if owners:
                return owners[0]
        return self._poetry_by_name() or self._requirements()

    def _candidates(self) -> Iterator[Path]:
        """Yield the folders that may be the project, the likeliest first."""
        yield self._prefix.parent
        if named := managers.first_line(self._prefix / ".project"):
            yield Path(named)
        # An editable install of the project puts its folder, or one inside it, on sys.path.
        for folder in map(Path, import_path([], [self._environment.site])[1:]):
            yield from (folder, *folder.parents[:3])
        for folder in (*reversed([*managers.projects_seen]), *_working_folder()):
            yield from (folder, *folder.parents)
        if self._host.environ.get("UV_PROJECT_ENVIRONMENT"):
            yield from self._prefix.parents

    def _uv(self, folder: Path) -> Owner | None:
        lock, manifest = folder / "uv.lock", folder / "pyproject.toml"
        if not (disk.isfile(lock) and self._is(managers.uv_environment(self._host, folder)) and disk.isfile(manifest)):
            return None
        if dig(read_toml(manifest), "tool", "uv", "managed") is False or managers.uv_workspace_of(folder):
            return None
        # Someone who works with another tool on a project that ships uv's lock.
        if not self._touched_by_uv and any(self._installers[other] for other in ("pip", "poetry", "pdm")):
            return None
        return Owner("uv", str(folder), str(manifest), str(lock))

    def _poetry(self, folder: Path) -> Owner | None:
        lock, manifest = folder / "poetry.lock", folder / "pyproject.toml"
        if self._cached:
            is_used = self._cached["digest"] == managers.folder_digest(folder)
        elif not disk.isfile(lock):
            return None
        elif self._is(folder / ".venv"):
            is_others = self._touched_by_uv or self._installers["pip"] or self._installers["pdm"]
            is_used = bool(self._installers["poetry"]) or not (is_others or managers.poetry_shuns(self._host, folder))
        else:  # Poetry installs into whichever environment is active
            is_used = self._is_tied_to(folder) and self._installers["poetry"] > 0
        if not (is_used and disk.isfile(manifest)):
            return None
        return Owner("poetry", str(folder), str(manifest), _if_present(lock))

    def _poetry_by_name(self) -> Owner | None:
        """Look for the project of an environment in Poetry's cache, whose name holds only a hash of the path."""
        if not self._cached:
            return None
        near = [folder for folder in children(self._host.home, r"[^.].*") if not disk.is_remote_mount(str(folder))]
        name = self._cached["name"]
        spellings = {name, name.replace("-", "_")}
        guesses = (*near, *(folder / spelling for folder in near for spelling in spellings))
        return next(filter(None, map(self._poetry, guesses)), None)

    def _pdm(self, folder: Path) -> Owner | None:
        lock, manifest = folder / "pdm.lock", folder / "pyproject.toml"
        if not (disk.isfile(lock) and disk.isfile(manifest)):
            return None
        if chosen := managers.first_line(folder / ".pdm-python"):
            is_used = self._is(self._host.expanded(chosen, folder).parent.parent)
        else:
            is_used = self._is_tied_to(folder) and self._installers["pdm"] > 0
        return Owner("pdm", str(folder), str(manifest), str(lock)) if is_used else None

    def _pipenv(self, folder: Path) -> Owner | None:
        if not disk.isfile(folder / "Pipfile"):
            return None
        named = managers.first_line(self._prefix / ".project")
        if not (self._is(folder / ".venv") or (named and real_key(named) == real_key(folder))):
            return None
        return Owner("pipenv", str(folder), str(folder / "Pipfile"), _if_present(folder / "Pipfile.lock"))

    def _pixi(self) -> Owner | None:
        if self._prefix.parent.parts[-2:] != (".pixi", "envs"):
            return None
        folder = self._prefix.parents[2]
        manifest = _if_present(folder / "pixi.toml") or _if_present(folder / "pyproject.toml")
        return Owner("pixi", str(folder), manifest, _if_present(folder / "pixi.lock")) if manifest else None

    def _requirements(self) -> Owner | None:
        folder = self._prefix.parent
        manifest = _if_present(folder / "requirements.txt")
        if manifest and self._environment.kind == "venv" and folder != self._host.home:
            return Owner("requirements", str(folder), manifest)
        return None

    def _is(self, prefix: Path) -> bool:
        return real_key(prefix) == self._key

    def _is_tied_to(self, folder: Path) -> bool:
        """Tell whether the environment lies in the project, or has it as an editable install."""
        real = disk.realpath(folder)
        sources = map(Path, import_path([], [self._environment.site])[1:])
        return folder == self._prefix.parent or any(source.is_relative_to(real) for source in sources)

    @cached_property
    def _touched_by_uv(self) -> bool:
        # Not by INSTALLER, which also says uv for the packages of a repair.
        return "uv" in (read_pyvenv_cfg(self._prefix) or {}) or disk.lexists(self._prefix / ".lock")

    @cached_property
    def _installers(self) -> Counter[str]:
        """Count the packages that each tool has installed."""
        environment = self._environment
        own = (item for item in environment.distributions if item.site == environment.site and item.name not in _SEEDS)
        names = (read_text(Path(item.site, item.info, "INSTALLER")) or "" for item in own)
        return Counter(name.strip().partition(" ")[0].lower() for name in names)


def _working_folder() -> list[Path]:
    try:
        return [Path(os.getcwd())]
    except OSError:
        return []


def _if_present(path: Path) -> str | None:
    return str(path) if disk.isfile(path) else None


def release_cutoff(owner: Owner | None) -> str | None:
    """Return a uv project's `exclude-newer`: the date after which, or the age below which, it takes no release."""
    if owner is None or owner.tool != "uv":
        return None
    settings = read_toml(Path(owner.folder, "uv.toml")) or dig(read_toml(Path(owner.manifest)), "tool", "uv")
    return str(dig(settings, "exclude-newer") or "") or None
