"""Compares what a repair did with what its plan said."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_version

from gpuenv_gui.diagnose.worsening import new_faults, subject_of, unfit_builds
from gpuenv_gui.install.proof import Imports, cause_text, names_text, newly_broken
from gpuenv_gui.install.transaction import is_as_added
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.imports import Imported, PlanRejected
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph

_MOST_CAUSES = 4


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
        # Some makers add the local version to the file's name after the build, so that the metadata lacks it.
        planned = map(canonicalize_version, (wheel.version, wheel.version.partition("+")[0]))
        if not installed or canonicalize_version(installed.version) not in planned:
            text = msg("The repair was reversed, because Python did not find {package}.", package=wheel.requirement)
            raise Failure(text)


def require_nothing_worse(plan: Plan, before: Diagnosis, after: Diagnosis, *, is_committed: bool) -> None:
    """Raise if a framework or GPU package is worse off, or a new build is as unfit for the GPU as the old."""
    if plan.removed_hooks and not (plan.hooks or plan.changed_packages):
        return  # removing hooks alone shows the environment as it is without them
    python = plan.environment.python
    faults = new_faults(before, after, python, plan.frameworks)
    faults = [fault for fault in faults if subject_of(fault) not in plan.removed_hooks]
    unfit = unfit_builds(before, after, python, plan.frameworks)
    if not (faults or unfit):
        return
    distributions = {user.name: user.distribution for user in after.environment(python).gpu_users}
    first = {distributions.get(subject_of(fault) or ""): fault for fault in (*faults, *unfit)[::-1]}
    if is_committed:
        outcome = msg("The repair was reversed, because it caused a new problem.")
    elif faults:
        outcome = msg("Nothing was changed, because the repair would cause a new problem.")
    else:
        outcome = msg("Nothing was changed, because the downloaded build does not fit this GPU either.")
    problems = [msg("{problem}.", problem=fault.title) for fault in reversed(first.values())]
    raise _rejection(plan, [outcome, *problems], sorted(filter(None, first)))


def require_still_loading(plan: Plan, before: Imports, after: Imports) -> None:
    if not (broken := newly_broken(before, after)):
        return
    # The cause is likeliest to show in a package that the others need.
    dependencies = Dependencies(plan.environment)
    broken.sort(key=lambda imported: len(dependencies.of(imported.name)))
    names = [imported.name for imported in broken]
    outcome = msg("The repair was reversed, because it kept {packages} from loading.", packages=names_text(names))
    by_cause: dict[str, Imported] = {}
    for imported in broken:
        by_cause.setdefault(str(imported.cause), imported)
    raise _rejection(plan, [outcome, *map(cause_text, list(by_cause.values())[:_MOST_CAUSES])], names)


def _rejection(plan: Plan, sentences: list[Text], packages: list[str]) -> PlanRejected:
    return PlanRejected(paragraph(sentences), packages, (wheel.requirement for wheel in plan.installed_wheels))
