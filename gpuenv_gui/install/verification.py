"""Compares what a repair did with what its plan said."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_version

from gpuenv_gui.install.transaction import is_as_added
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg


def require_unpacked(site: Path, entries: Iterable[zipfile.ZipInfo]) -> None:
    """Raise unless every file is whole. On a full disk, uv has written a package's record without its library."""
    sizes = defaultdict(set)  # two wheels may hold one path
    for entry in entries:
        # An installer moves or rewrites the first two kinds, and archivers disagree on how to spell the third.
        top = entry.orig_filename.partition("/")[0]  # in the wheel, wherever that is unpacked
        if not top.endswith((".data", ".dist-info")) and entry.filename.isascii():
            sizes[entry.filename.lower()].add((entry.filename, entry.file_size))
    for spellings in sizes.values():
        if not any(os.path.isfile(site / name) and os.path.getsize(site / name) == size for name, size in spellings):
            raise Failure(msg("{file} was not unpacked whole, so nothing was changed.", file=min(spellings)[0]))


def require_in_place(journal: Journal) -> None:
    for added in journal.added:
        if not is_as_added(journal, added):
            path = Path(journal.prefix, added.path)
            raise Failure(msg("The repair was reversed, because {path} changed as it was put in place.", path=path))


def require_as_planned(plan: Plan, now: Environment) -> None:
    if now.not_checked:
        raise Failure(msg("The repair was reversed, because Python no longer started: {why}.", why=now.not_checked))
    for wheel in plan.installed_wheels:
        installed = now.distribution(wheel.name)
        if installed and installed.site != now.site:
            continue  # a copy on PYTHONPATH comes first, which the check reports by itself
        if not installed or canonicalize_version(installed.version) != canonicalize_version(wheel.version):
            text = msg("The repair was reversed, because Python did not find {package}.", package=wheel.requirement)
            raise Failure(text)


def require_no_new_error(plan: Plan, before: Diagnosis, after: Diagnosis) -> None:
    """Raise for a new error, except in what is being repaired or loads that first, where another may have hidden it."""
    if plan.removed_hooks and not (plan.hooks or plan.changed_packages):
        return  # removing hooks alone shows the environment as it is without them
    packages = (*plan.environment.packages, *after.environment(plan.environment.python).packages)
    built_on = (package.name for package in packages if set(package.loads_after) & set(plan.frameworks))
    repaired = (*plan.frameworks, *plan.removed_hooks, *built_on)
    known = {(error.framework, error.code) for error in _errors(before, plan.environment.python)}
    for error in _errors(after, plan.environment.python):
        if error.framework not in repaired and (error.framework, error.code) not in known:
            text = msg("The repair was reversed, because it caused a new problem: {problem}.", problem=error.title)
            raise Failure(text)


def _errors(diagnosis: Diagnosis, python: str) -> list[Finding]:
    return [finding for finding in diagnosis.findings if finding.python == python and finding.severity == "error"]
