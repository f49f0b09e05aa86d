"""Makes the clone that a plan describes, and keeps it only if it is better than the original."""

import os
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.clone import make_clone
from gpuenv_gui.install.imports import import_packages
from gpuenv_gui.knowledge.mirrors import CONDA_FORGE
from gpuenv_gui.model.conda import CondaChange, CondaClone
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.check import with_environment
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.replacement import needs_another_build
from gpuenv_gui.probe.environment import probe_environment


def carry_out_in_clone(
    host: Host, diagnosis: Diagnosis, plan: Plan, options: IndexOptions, on_progress: OnProgress
) -> Diagnosis:
    """Return the diagnosis with the clone in it. The original is only read, and if this raises there is no clone."""
    assert plan.clone is not None
    clone, original = _rerouted(plan.clone, plan.options, options), plan.environment

    def verify(folder: Path) -> None:
        on_progress(Progress("verify"))
        draft = probe_environment(host, str(folder / os.path.relpath(original.python, original.prefix)))
        if draft.not_checked:
            raise _discarded(msg("its Python does not start: {why}", why=draft.not_checked))
        _require_better(plan, diagnosis, with_environment(diagnosis, draft), draft)
        _require_imports(host, diagnosis, plan, draft, on_progress)

    with file_errors():
        make_clone(host, original, clone, options, on_progress, verify)
    # With a host of its own, since it is too late to cancel.
    return with_environment(diagnosis, probe_environment(host.without_cache(), clone.python))


def _require_better(plan: Plan, before: Diagnosis, after: Diagnosis, draft: Environment) -> None:
    """Raise if the build is still unfit, or something else has a new error. Another repair may fix what is left."""
    known = {(error.framework, error.code) for error in _errors(before, plan.environment)}
    built_on = {package.name for package in draft.packages if set(package.loads_after) & set(plan.frameworks)}
    left = [error for error in _errors(after, draft) if error.framework in plan.frameworks]
    targeted = {(framework, code) for framework, code in known if framework in plan.frameworks}
    if targeted and targeted <= {(error.framework, error.code) for error in left}:
        raise _discarded(msg("it has this problem: {problem}", problem=left[0].title))
    for error in _errors(after, draft):
        if error.framework in plan.frameworks:
            if needs_another_build(error):
                raise _discarded(msg("it has this problem: {problem}", problem=error.title))
        elif error.framework not in built_on and (error.framework, error.code) not in known:
            raise _discarded(msg("it has this problem: {problem}", problem=error.title))


def _require_imports(host: Host, diagnosis: Diagnosis, plan: Plan, draft: Environment, on_progress: OnProgress) -> None:
    driver = diagnosis.snapshot.machine.driver
    has_driver = driver.works and driver.source != "described"
    after = import_packages(host, draft, plan.imports, on_progress)
    broken = [item for item in after.values() if item.status == "failed" or (item.is_broken and has_driver)]
    # The original runs only what is needed to tell whether the change is to blame.
    before = import_packages(host, plan.environment, [item.name for item in broken], on_progress)
    for item in broken:
        if item.is_worse_than(before[item.name]):
            raise _discarded(msg("{package} no longer loads there: {cause}", package=item.name, cause=item.cause))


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
