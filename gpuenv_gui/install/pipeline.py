"""Runs a repair from start to end: check, download, stage, commit, verify. Any failure puts everything back."""

from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from pathlib import Path

from gpuenv_gui.download.downloader import download
from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import preflight, project_files, verification
from gpuenv_gui.install.changes import require_paths_changeable, work_out_changes
from gpuenv_gui.install.journals import Journals
from gpuenv_gui.install.managers import require_changeable
from gpuenv_gui.install.ownership import Ownership
from gpuenv_gui.install.python_files import python_files
from gpuenv_gui.install.stage import folder_for, stage, stage_hooks, staged_site
from gpuenv_gui.install.transaction import aside_folder, commit, reverse, stage_folder
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.hook import hook_files


def carry_out(
    host: Host,
    plan: Plan,
    on_progress: OnProgress,
    verify: Callable[[], None],
    files: Mapping[str, bytes] | None = None,
    *,
    before_commit: Callable[[Journal], None] | None = None,
) -> None:
    """Apply the plan. `verify` examines the changed environment, and raises to have the change reversed.

    `files` are put in besides, by their paths within site-packages. `before_commit` gets the journal once that
    lists every change, and raises to stop before any is made.
    """
    environment, files = plan.environment, files or {}
    journals = Journals(host, environment)
    with journals.locked():
        require_changeable(environment)
        _require_current(host, plan, journals)
        for leftover in journals.unfinished():
            reverse(journals, leftover)
        journals.sweep()
        _check_before_download(host, plan, journals.upcoming())
        files = {**files, **python_files(host, plan, on_progress)}
        wheels = []
        if plan.wheels:
            wheels = download(host, plan.wheels, sources_for(host, environment.prefix, plan.options), on_progress)
        entries = preflight.entries_of(zip(wheels, map(folder_for, plan.wheels), strict=True))
        preflight.require_room_to_unpack(Path(environment.prefix), entries)
        journal = journals.upcoming()
        site = staged_site(plan, stage_folder(journal))
        if preflight.limits_paths(host):
            hooks = [name for hook in plan.hooks for name in hook_files(hook.framework)]
            preflight.require_short(site / name for name in (*(entry.filename for entry in entries), *hooks, *files))
        try:
            journals.save(journal)
            on_progress(Progress("stage"))
            stage(host, plan, wheels, stage_folder(journal), files)
            verification.require_unpacked(site, entries)
            stage_hooks(host, plan, site)
            _require_current(host, plan, journals)  # again: a download can take an hour
            journal = work_out_changes(host, plan, journal)
            if before_commit:
                before_commit(journal)
                _require_current(host, plan, journals)  # and that can take minutes
            leaving = (*journal.set_aside, *(folder.path for folder in journal.removed_folders))
            preflight.require_unused(host, [Path(journal.prefix, name) for name in leaving])
            on_progress(Progress("commit"))
            host.cancel.check()
            journal = commit(journals, journal)
            on_progress(Progress("verify"))
            verification.require_in_place(journal)
            verify()
            host.cancel.check()
            journals.mark(journal, "done")
        except BaseException:
            _roll_back(journals, journal)
            raise


def _roll_back(journals: Journals, journal: Journal) -> None:
    try:
        reverse(journals, journals.as_saved(journal))
    except OSError as error:
        text = msg(
            "The repair failed and could not be fully reversed ({cause}): once that is fixed, run undo.", cause=error
        )
        raise Failure(text) from error


def _check_before_download(host: Host, plan: Plan, journal: Journal) -> None:
    """Raise for whatever can be known before gigabytes are downloaded."""
    preflight.require_room_to_download(host, plan)
    leaving: Collection[Path] = ()
    if any(map(plan.environment.distribution, plan.changed_packages)):
        owners = Ownership(plan.environment)
        leaving = owners.only_of(plan.changed_packages)
        require_paths_changeable(host, plan, leaving, owners)
        preflight.require_unused(host, leaving)
    if preflight.limits_paths(host):
        site = staged_site(plan, stage_folder(journal))
        records = (
            site / folder_for(wheel) / f"{wheel.name}-{wheel.version}.dist-info/METADATA" for wheel in plan.wheels
        )
        preflight.require_short(
            [*(aside_folder(journal) / path.relative_to(journal.prefix) for path in leaving), *records]
        )


def _require_current(host: Host, plan: Plan, journals: Journals) -> None:
    now = probe_packages(host, plan.environment.python)
    if now.not_checked:
        raise Failure(now.why_not_checked)
    contents = attrgetter("distributions", "hooks", "idle_hooks")
    if journals.half_applied() or contents(now) != contents(plan.environment):
        raise Failure(msg("The environment has changed since this plan was made, so nothing was changed: check again."))
    project_files.require_as_planned(plan)
