"""Has the user's own Poetry renew poetry.lock in a copy of the project. No build can run there."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from packaging.utils import canonicalize_name

from gpuenv_gui.bundled import resource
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
from gpuenv_gui.install.managers.project.poetry_tables import PoetryTables
from gpuenv_gui.install.managers.project.scopes import Scope
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.text import msg, verbatim
from gpuenv_gui.model.versions import major
from gpuenv_gui.probe.locks.lock import Lock
from gpuenv_gui.probe.locks.poetry import read_poetry_lock
from gpuenv_gui.probe.project_files.version_ranges import from_poetry

# The line that starts a script, the second line where pip has wrapped it in sh, or that line inside Windows' launcher.
_INTERPRETER = re.compile(rb"""(?:#!|'''exec' )["']?([^\r\n"'\0]*?python[\d.]*(?:\.exe)?)(?=["'\s])""", re.IGNORECASE)
_LARGEST_LAUNCHER = 1 << 20
_LONGEST_CAUSE = 500


class PoetryLocker(Locker):
    def write(self, manifests: Sequence[Manifest], edits: Sequence[Edit], scope: Scope, usage: Usage) -> None:
        if required := next((edit.name for edit in edits if edit.version is None and edit.declare), None):
            cause = msg("another package requires {package}, and Poetry has no way to leave it out", package=required)
            raise CannotLock(cause)
        PoetryTables(manifests[0], reads_standard=self._major >= 2).write(edits, scope, usage)

    def read(self, lock: dict[str, Any], manifest: dict[str, Any]) -> Lock:
        return read_poetry_lock(lock or {"metadata": {}}, manifest)

    def pythons(self, lock: Mapping[str, Any]) -> str:
        return from_poetry(lock.get("metadata", {}).get("python-versions", "*"))

    def releases(self, lock: Mapping[str, Any]) -> dict[tuple[str, str], Release]:
        found: dict[tuple[str, str], Release] = {}
        for package in lock.get("package", ()):
            source = package.get("source", {})
            hashes = {file["file"]: file["hash"] for file in package.get("files", ())}
            is_direct = source.get("type", "legacy") != "legacy"
            found[canonicalize_name(package["name"]), package["version"]] = Release(
                source.get("url"), hashes, is_direct
            )
        return found

    def lock(self, manifests: Sequence[Manifest], preferred: str) -> str:
        if self.is_offline:
            raise CannotLock(msg("Poetry needs its package index, and --offline was given"))
        manifest, lock = manifests[0], self.root / "poetry.lock"
        mirrors = self.mirrors(entry.get("url", "") for entry in manifest.get("tool", "poetry", "source") or ())
        self._copy_local_packages(manifest)
        self.put(manifest.path, _with_addresses(manifest.text, mirrors))
        self.copy_of(lock).unlink(missing_ok=True)
        if preferred:
            self.put(lock, _with_addresses(preferred, mirrors))
        self._ask("lock")
        text = plain_text(self.copy_of(lock).read_bytes())
        if not mirrors:
            return text
        self.put(manifest.path, manifest.text)
        text = _with_addresses(text, {mirror: real for real, mirror in mirrors.items()})
        return re.sub(r'(?m)^content-hash = ".*"', f'content-hash = "{self._ask("hash")}"', text)

    def _copy_local_packages(self, manifest: Manifest) -> None:
        sources = [package.get("source", {}) for package in parsed(self.old_lock).get("package", ())]
        folders = [*self.relative(source["url"] for source in sources if source.get("type") == "directory")]
        files = [*self.relative(source["url"] for source in sources if source.get("type") == "file")]
        self.plan_copy([*folders, *files])
        for folder in (self.root, *folders):
            path = folder / "pyproject.toml"
            if not path.is_file():
                self.put(folder / "setup.py", "")  # which only marks it as a package
                continue
            content = read_checked(path)
            self.put(path, plain_text(content))
            licence = Manifest(path, content).get("project", "license", "file")
            if licence and (folder / licence).resolve().is_relative_to(folder.resolve()):
                self.put(folder / licence, "")  # Poetry reads it
        for path in (*files, self.root / "poetry.toml"):
            self.bring(path)

    @cached_property
    def _major(self) -> int:
        return major(self._ask("version"))

    def _ask(self, task: str) -> str:
        environ = self.variables() | {"POETRY_CACHE_DIR": str(self.scratch / "cache")}
        words = [self._python, str(resource("scripts", "poetry_lock.py")), str(self.copy_of(self.root)), task]
        outcome = self.host.run(words, SECONDS_TO_LOCK, environ=environ)
        if outcome.ok:
            return outcome.stdout.strip()
        if named := re.search(f"{NO_BUILD} `(.*)`", outcome.stderr):
            raise NoSolution(needs_build(named[1]))
        kind, _, cause = without_credentials(outcome.stderr).rpartition("gpuenv-error ")[2].partition(": ")
        cause = " ".join(re.sub(r"</?[\w=;,]*>", "", cause.strip().partition("\n\n")[0]).split()).rstrip(".")
        text = verbatim(cause[:_LONGEST_CAUSE]) if cause else outcome.problem
        raise NoSolution(text) if kind == "SolverProblemError" else CannotLock(text)

    @cached_property
    def _python(self) -> str:
        """The Python that Poetry is installed in."""
        for python in self._possible_pythons():
            if os.path.isfile(python) and self.is_foreign(python):
                return python
        raise CannotLock(msg("Poetry was not found on PATH, or only inside the project or its environment"))

    def _possible_pythons(self) -> Iterator[str]:
        for program in filter(None, map(self.host.which, ("poetry", str(self.host.home / ".local/bin/poetry")))):
            with open(program, "rb") as launcher:
                named = _INTERPRETER.findall(launcher.read(_LARGEST_LAUNCHER))
            yield from (os.fsdecode(path) for path in named if self.is_foreign(program))
        # Behind a shim, or not on PATH: where its own installer, pipx and uv put it.
        data = self.host.folder("APPDATA") or self.host.data_home
        homes = [self.host.folder("POETRY_HOME"), data / "pypoetry"]
        environments = [home / "venv" for home in homes if home]
        environments += [folder / "pipx/venvs/poetry" for folder in (data, self.host.home, self.host.home / ".local")]
        for folder in (*environments, data / "uv/tools/poetry"):
            yield str(folder / ("Scripts/python.exe" if self.host.system == "windows" else "bin/python"))


def _with_addresses(text: str, addresses: Mapping[str, str]) -> str:
    for old, new in addresses.items():
        text = re.sub(rf"""(?<=["']){re.escape(old.rstrip("/"))}/?(?=["'])""", new.rstrip("/"), text)
    return text
