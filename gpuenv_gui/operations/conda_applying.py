"""Makes the clone that a plan describes, and keeps it only if it is better than the original."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.diagnose.worsening import new_faults, unfit_builds
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.clone import make_clone
from gpuenv_gui.install.imports import import_packages
from gpuenv_gui.install.proof import newly_broken, with_import_findings
from gpuenv_gui.knowledge.mirrors import CONDA_FORGE
from gpuenv_gui.model.conda import CondaChange, CondaClone
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.imports import Imported
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.check import with_environment
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.probe.environment import probe_environment


def carry_out_in_clone(
    host: Host, diagnosis: Diagnosis, plan: Plan, options: IndexOptions, on_progress: OnProgress
) -> Diagnosis:
    """Return the diagnosis with the clone in it. The original is only read, and if this raises there is no clone."""
    assert plan.clone is not None
    clone, original = _rerouted(plan.clone, plan.options, options), plan.environment

    before: dict[str, Imported] = {}
    after: dict[str, Imported] = {}

    def verify(folder: Path) -> None:
        on_progress(Progress("verify"))
        draft = probe_environment(host, str(folder / os.path.relpath(original.python, original.prefix)))
        if draft.not_checked:
            raise _discarded(msg("its Python does not start: {why}", why=draft.not_checked))
        _require_better(plan, diagnosis, with_environment(diagnosis, draft), draft)
        after.update(_not_loading(host, diagnosis, draft, plan.imports, on_progress))
        # The original runs only what is needed to tell whether the change is to blame.
        before.update(import_packages(host, original, after, on_progress))
        for item in newly_broken(before, after):
            raise _discarded(msg("{package} no longer loads there: {cause}", package=item.name, cause=item.cause))

    with file_errors():
        make_clone(host, original, clone, options, on_progress, verify)
    # With a host of its own, since it is too late to cancel.
    diagnosis = with_environment(diagnosis, probe_environment(host.without_cache(), clone.python))
    return with_import_findings(diagnosis, clone.python, before, after)


def _require_better(plan: Plan, before: Diagnosis, after: Diagnosis, draft: Environment) -> None:
    """Raise if nothing is gained, or something is lost. Another repair may fix what is left."""
    given = (before, after, plan.environment.python, plan.frameworks)
    faults = [*new_faults(*given, clone=draft.python), *unfit_builds(*given, clone=draft.python)]
    old, left = (
        {(error.framework, error.code): error for error in errors if error.framework in plan.frameworks}
        for errors in (_errors(before, plan.environment), _errors(after, draft))
    )
    if old.keys() <= left.keys() and not (plan.clone and plan.clone.is_partial):
        faults += [left[key] for key in old]
    if faults:
        raise _discarded(msg("it has this problem: {problem}", problem=faults[0].title))


def _not_loading(
    host: Host, diagnosis: Diagnosis, draft: Environment, names: Iterable[str], on_progress: OnProgress
) -> dict[str, Imported]:
    """Import the packages, and return the broken ones. Without a driver, no GPU code can be expected to load."""
    driver = diagnosis.snapshot.machine.driver
    has_driver = driver.works and driver.source != "described"
    imported = import_packages(host, draft, names, on_progress).items()
    return {name: item for name, item in imported if item.status == "failed" or (item.is_broken and has_driver)}


def _errors(diagnosis: Diagnosis, environment: Environment) -> list[Finding]:
    return [item for item in diagnosis.findings if item.python == environment.python and item.severity == "error"]


def _discarded(why: Text) -> Failure:
    text = msg(
        "The clone was not kept, because {why}. The original is as it was. To try another release, repair with "
        "--use NAME==VERSION.",
        why=why,
    )
    return Failure(text)


def _rerouted(clone: CondaClone, planned: IndexOptions, options: IndexOptions) -> CondaClone:
    """Return the clone with the same files from a mirror that has been chosen since it was planned."""
    if options.conda_mirror in (None, planned.conda_mirror):
        return clone
    old, new = (without_credentials(each.conda_mirror or CONDA_FORGE).rstrip("/") for each in (planned, options))

    def moved(change: CondaChange) -> CondaChange:
        if change.after is None or change.is_cached or not (url := change.after.url):
            return change
        channel, *file = url.rsplit("/", 2)
        is_conda_forge = channel == old or channel.endswith("/conda-forge")
        return replace(change, after=replace(change.after, url="/".join([new, *file]))) if is_conda_forge else change

    return replace(clone, changes=tuple(map(moved, clone.changes)))
