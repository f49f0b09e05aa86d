"""Has the user's own uv, or else ours, renew uv.lock in a copy of the project. No build can run there."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from gpuenv_gui.host.process import Outcome
from gpuenv_gui.install.managers.project import uv_metadata, uv_tables
from gpuenv_gui.install.managers.project.edits import Edit, Usage
from gpuenv_gui.install.managers.project.locking import (
    NO_BUILD,
    SECONDS_TO_LOCK,
    CannotLock,
    Locker,
    NoSolution,
    Release,
    needs_build,
    read_checked,
)
from gpuenv_gui.install.managers.project.manifests import Manifest, parsed, plain_text
from gpuenv_gui.install.managers.project.scopes import Scope
from gpuenv_gui.install.managers.project.uv_indexes import UvIndexes, filename_of, index_urls, with_mirrors
from gpuenv_gui.install.uv import is_network_failure, root_cause, run_uv, uv_program
from gpuenv_gui.knowledge.mirrors import is_flat
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.text import msg, verbatim
from gpuenv_gui.probe.locks.lock import Lock
from gpuenv_gui.probe.locks.uv import read_uv_lock
from gpuenv_gui.probe.programs import is_script

# uv asks an interpreter for its facts with -I, and starts a build without.
_GUARD = f"import os, sys; sys.flags.isolated or (os.write(2, b'{NO_BUILD}'), os._exit(1))\n"
_NOT_FOR_THE_COPY = re.compile(
    r"UV_(FROZEN|LOCKED|PROJECT.*|WORKING_DIR.*|PYTHON.*|(NO_)?MANAGED_PYTHON|UPGRADE.*|(NO_)?CACHE.*|ENV_FILE)"
)
_NAMING_INDEXES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_CONFIG_FILE")


class UvLocker(Locker):
    can_exclude = True
    _ignores_settings = False  # the user's own would put another index into the lock

    def manifests(self) -> list[Manifest]:
        for folder in self._members:
            path = folder / "pyproject.toml"
            if path not in self.originals and folder.is_relative_to(self.root):
                self.originals[path] = read_checked(path)
        return super().manifests()

    def write(self, manifests: Sequence[Manifest], edits: Sequence[Edit], scope: Scope, usage: Usage) -> None:
        uv_tables.UvTables(manifests).write(edits, scope, usage)

    def read(self, lock: dict[str, Any], manifest: dict[str, Any]) -> Lock:
        return read_uv_lock(lock, manifest)

    def pythons(self, lock: Mapping[str, Any]) -> str:
        return str(lock.get("requires-python", ""))

    def releases(self, lock: Mapping[str, Any]) -> dict[tuple[str, str], Release]:
        found = {}
        for package in lock.get("package", ()):
            files = [*package.get("wheels", ()), *filter(None, [package.get("sdist")])]
            hashes = {filename_of(file): file.get("hash", "") for file in files}
            registry = package["source"].get("registry")
            found[package["name"], package.get("version", "")] = Release(registry, hashes, registry is None)
        return found

    def lock(self, manifests: Sequence[Manifest], preferred: str) -> str:
        mirrors = self.mirrors(index_urls(manifests))
        self._copy(manifests, mirrors)
        self.put(self.root / "uv.lock", with_mirrors(preferred, mirrors))
        if not (outcome := self._run()).ok:
            raise _failure(outcome)
        text = self._indexes.without_mirrors(plain_text(self.copy_of(self.root / "uv.lock").read_bytes()), mirrors)
        text = uv_metadata.without_stand_ins(text, self._old, self.old_lock)
        if foreign := self._indexes.foreign_in(parsed(text), manifests):
            if self._ignores_settings:
                raise CannotLock(msg("uv's settings would put {index} into the lock", index=foreign))
            self._ignores_settings = True
            return self.lock(manifests, preferred)
        return text

    @cached_property
    def _old(self) -> dict[str, Any]:
        return parsed(self.old_lock)

    @cached_property
    def _members(self) -> list[Path]:
        workspace = parsed(self.originals[Path(self.owner.manifest)]).get("tool", {}).get("uv", {}).get("workspace", {})
        included, excluded = (self._matching(workspace.get(key, ())) for key in ("members", "exclude"))
        return sorted(folder for folder in included - excluded if (folder / "pyproject.toml").is_file())

    def _matching(self, patterns: Iterable[str]) -> set[Path]:
        root = glob.escape(str(self.root))
        found = (glob.glob(os.path.join(root, pattern), recursive=True) for pattern in patterns)
        return {Path(os.path.normpath(path)) for paths in found for path in paths}

    @cached_property
    def _indexes(self) -> UvIndexes:
        settings = self.root / "uv.toml"
        return UvIndexes(self._old, self.manifests(), parsed(read_checked(settings)) if settings.is_file() else None)

    def _copy(self, manifests: Sequence[Manifest], mirrors: Mapping[str, str]) -> None:
        sources = [package["source"] for package in self._old.get("package", ())]
        local = self.relative(source.get(kind) for source in sources for kind in uv_metadata.FOLDER_SOURCES)
        folders = dict.fromkeys((self.root, *self._members, *local))
        files = [*self.relative([*(source.get("path") for source in sources), *self._indexes.own])]
        self.plan_copy([*folders, *files])
        edited = {manifest.path: manifest.text.encode() for manifest in manifests}
        for folder in folders:
            path = folder / "pyproject.toml"
            copy = Manifest(path, edited.get(path) or (read_checked(path) if path.is_file() else b""))
            uv_metadata.make_static(copy, self._locked_at(folder), self.environment)
            for entry in copy.get("tool", "uv", "index") or ():
                if mirror := mirrors.get(entry.get("url")):
                    entry["url"] = mirror
                    if is_flat(self.sources.torch_mirror or ""):
                        entry["format"] = "flat"
            if folder == self.root:
                uv_metadata.add_stand_ins(copy, self._old, self.environment)
                if not self._users_uv:  # the limit is on the uv that the project's people run
                    copy.table("tool", "uv").pop("required-version", None)
            self.put(path, copy.text)
        for path in (*files, self.root / "uv.toml"):
            self.bring(path)

    def _locked_at(self, folder: Path) -> Mapping[str, Any] | None:
        for package in self._old.get("package", ()):
            if folder in self.relative(map(package["source"].get, uv_metadata.FOLDER_SOURCES)):
                locked: Mapping[str, Any] = package
                return locked
        return None

    @cached_property
    def _users_uv(self) -> str | None:
        """The user's own writes the lock in the form that it reads. A desktop's PATH often lacks its folder."""
        usual = (str(self.host.home / folder / "bin/uv") for folder in (".local", ".cargo"))
        return next(filter(self.is_foreign, filter(None, map(self.host.which, ("uv", *usual)))), None)

    @cached_property
    def _guarded_python(self) -> str:
        """Make an empty environment whose Python ends as soon as it is started for a build."""
        python, base = sys.executable, self.environment.markers.get("base_executable", "")
        allowed = SpecifierSet(self._old.get("requires-python", ""))
        if getattr(sys, "frozen", False) or "{}.{}.{}".format(*sys.version_info) not in allowed:
            if not base or is_script(base) or not self.is_foreign(base):
                raise CannotLock(msg("no Python that suits the project was found outside it"))
            python = base
        folder = self.scratch / "python"
        if not (outcome := run_uv(self.host, ["venv", "--no-project", str(folder)], python, self._cache, {})).ok:
            raise CannotLock(verbatim(root_cause(outcome)))
        site = next(chain(folder.glob("lib/*/site-packages"), folder.glob("Lib/site-packages")))
        (site / "0.pth").write_text(_GUARD, encoding="ascii")
        return str(folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))

    @property
    def _cache(self) -> Path:
        return self.scratch / "cache"

    def _run(self) -> Outcome:
        environ = {name: value for name, value in self.variables().items() if not _NOT_FOR_THE_COPY.fullmatch(name)}
        environ |= {"UV_PROJECT_ENVIRONMENT": str(self.scratch / "python"), "UV_NO_WRAP": "1"}
        environ |= {"UV_NATIVE_TLS": "1", "UV_SYSTEM_CERTS": "1"}  # its older and its newer name
        if not (self.host.data_home / "uv/credentials").is_dir() and self.host.system != "windows":
            environ.setdefault("UV_CREDENTIALS_DIR", str(self._cache / "credentials"))  # or uv makes that folder
        if self._ignores_settings:
            environ = {name: value for name, value in environ.items() if name not in _NAMING_INDEXES}
            environ |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "APPDATA"), str(self.scratch / "none"))
        environ = self._indexes.with_default(environ)
        words = [self._users_uv or uv_program(), "lock", "--directory", str(self.copy_of(self.root))]
        words += ["--python", self._guarded_python, "--no-build-isolation", "--cache-dir", str(self._cache / "lock")]
        words += ["--no-python-downloads", "--color", "never", "--no-progress"]
        words += [f"--allow-insecure-host={name}" for name in self.sources.trusted_hosts]
        words += ["--offline"] if self.is_offline else []
        return self.host.run(words, SECONDS_TO_LOCK, environ=environ)


def _failure(outcome: Outcome) -> CannotLock | NoSolution:
    if NO_BUILD in outcome.stderr:
        named = re.search(r"[Ff]ailed to (?:\w+ )+`([\w.-]+)", outcome.stderr)
        return NoSolution(needs_build(named[1] if named else "?"))
    if "No solution found" in outcome.stderr and not is_network_failure(outcome):
        return NoSolution(verbatim(root_cause(outcome)))
    if asked := re.search(r"Failed to fetch:? `(\w+://[^`/]+)", without_credentials(outcome.stderr)):
        return CannotLock(msg("{index} could not be reached ({cause})", index=asked[1], cause=root_cause(outcome)))
    return CannotLock(verbatim(root_cause(outcome)))
